"""What the two papers report, for comparison only. Nothing here is a result of this study."""

import pandas as pd

LEADS_H = [12, 18, 24, 48]
CASE_STORMS = {
    "Cempaka": "2021198N19117",
    "Kompasu": "2021280N14137",
    "In-fa": "2021197N17135",
    "Rai": "2021346N05145",
    "Lionrock": "2021276N07131",
}
# The starts whose next two images the ConvLSTM paper shows in its Figure 9.
IMAGE_STARTS = {"In-fa": pd.Timestamp("2021-07-22 12:00"), "Rai": pd.Timestamp("2021-12-19 00:00")}
TABLE5_VARIABLES = ["mwd", "v10", "mwp", "swh"]

# The ConvLSTM paper's Tables 6 and 7: mean and root mean square error in km, on its own 34 storms.
TRACK_ERRORS = pd.DataFrame(
    [
        ("convlstm1-literal", 12, 131.88, 186.59),
        ("convlstm2-literal", 12, 103.79, 130.80),
        ("convlstm2-literal", 18, 174.10, 225.32),
        ("convlstm2-literal", 24, 248.33, 314.62),
        ("convlstm2-literal", 48, 587.71, 705.22),
        ("convlstm3", 12, 102.14, 127.77),
        ("convlstm3", 18, 168.17, 209.19),
        ("convlstm3", 24, 243.73, 300.67),
        ("convlstm3", 48, 574.62, 694.99),
        ("lstm", 12, 245.78, 358.56),
        ("lstm", 18, 318.02, 433.79),
        ("lstm", 24, 488.36, 678.79),
        ("lstm", 48, 1128.14, 1555.05),
        ("gru", 12, 358.38, 511.23),
        ("gru", 18, 330.41, 450.35),
        ("gru", 24, 376.63, 759.32),
        ("gru", 48, 575.67, 704.55),
    ],
    columns=["model", "lead_h", "paper_mae_km", "paper_rmse_km"],
)

# The C-LSTM paper: the variables that its Granger tests select, its Table 2, and its Table 5 by Eq. 10.
CLSTM_FEATURES = ["CAT", "DIST2LAND", "LANDFALL", "WIND", "PRES", "SPEED", "DIR"]
CLSTM_EPOCHS = 100
CLSTM_HEADLINE = 14.3
LIONROCK_EQ10 = 0.832
FILLING_RMSE = {"WIND": 0.035081, "PRES": 0.03641, "ROCI": 0.03694, "EYE": 0.03589}
CLSTM_TEST_ERRORS = pd.DataFrame(
    [
        ("clstm", "mse", "adam", 20.651),
        ("clstm", "cross-entropy", "adam", 14.291),
        ("clstm", "cross-entropy", "sgd", 21.623),
        ("clstm-control", "mse", "adam", 24.15),
        ("clstm-control", "cross-entropy", "adam", 23.981),
        ("clstm-control", "cross-entropy", "sgd", 37.289),
    ],
    columns=["model", "loss", "optimizer", "paper_eq10"],
)
