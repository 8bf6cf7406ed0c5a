# Real ERA5 for one season, cross-validated. $TYPHOON_SAMPLES is data/ unless that variable is set.
profile: era5-2016
seeds: 3
fields: $TYPHOON_SAMPLES/era5-2016
candidates: [u10, v10, z500]
test_seasons: [2016, 2016]
folds: 3
# The track models see nothing of the tested season, or of any later one.
track_training_seasons: [1980, 2013]
track_validation_seasons: [2014, 2015]
# One season is too little to learn the marker from, or to fit the polynomial to.
# More or faster training on it only unlearns the marker.
pretraining_seasons: [2009, 2015]
pretraining_epochs: 6
pretraining_learning_rate: 0.006
convlstm_truncation: 4
convlstm_epochs: 2
convlstm_learning_rate: 0.0001
controls: true
