# For the tests: every notebook on a few storms. Its errors mean nothing.
profile: smoke
workers: 1
storms_per_season: 1
track_training_seasons: [2008, 2018]
image_training_seasons: [2016, 2019]
max_variables: 2
recurrent_epochs: 2
steernet_epochs: 2
convlstm_truncation: 4
convlstm_epochs: 2
sweep_weights: [0.5, 1.0]
sweep_frames: 16
polynomial_frames: 60
controls: true
clstm_box: tropics
clstm_epochs: [1, 2]
