# The C-LSTM paper on its own years. $TYPHOON_SAMPLES is data/ unless that variable is set.
profile: south-china-sea
seeds: 3
tracks: $TYPHOON_SAMPLES/tracks/cma
notebooks: [1, 2, 4, 8]
clstm_epochs: [25, 50, 100]
# On these tracks the reverse test rejects every variable, so the networks read the paper's.
pinned_features: [CAT, DIST2LAND, LANDFALL, WIND, PRES, SPEED, DIR]
