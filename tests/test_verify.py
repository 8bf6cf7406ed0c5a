import numpy as np
import pandas as pd
import pytest
from scipy import stats
from storms import storm

from typhoon_utils import verify
from typhoon_utils.resampling import interval, resampled_means

KM_PER_DEG = 111.195
TRUTH = pd.concat([storm("A", fixes=3), storm("B", fixes=3)], ignore_index=True)


def off_by(model, north_deg):
    """6 h forecasts from the first two fixes of both storms, that miss to the north."""
    rows = TRUTH.iloc[[1, 2, 4, 5]][: len(north_deg)]
    start = rows["time"] - pd.Timedelta(hours=6)
    table = rows.assign(model=model, init_time=start, lead_h=6, lat=rows["lat"] + north_deg)
    return table[["storm_id", "model", "init_time", "lead_h", "lat", "lon"]]


def test_hand_worked_errors():
    [row] = verify.error_table(verify.position_errors(off_by("m", [1, 1, 3, 3]), TRUTH)).to_dict("records")
    assert (row["cases"], row["storms"]) == (4, 2)
    scores = [row[name] for name in ("mae_km", "rmse_km", "mae_low_km", "mae_high_km")]
    assert scores == pytest.approx(KM_PER_DEG * np.array([2, 5**0.5, 1, 3]), abs=0.01)


def test_a_lead_counts_only_where_the_track_has_a_fix():
    errors = verify.position_errors(off_by("m", [1, 1, 1, 1]).assign(lead_h=12), TRUTH)
    assert len(errors) == 2


def test_a_model_that_lacks_cases_is_counted_and_shrinks_no_other():
    errors = verify.position_errors(pd.concat([off_by("whole", [1, 1, 3, 3]), off_by("part", [0.5])]), TRUTH)
    table = verify.error_table(errors)
    assert dict(zip(table["model"], table["cases"], strict=True)) == {"part": 1, "whole": 4}
    assert verify.missing_cases(errors)[["model", "missing"]].to_numpy().tolist() == [["part", 3]]
    assert verify.leaderboard(table, "all", [6])["model"].tolist() == ["whole", "part (lacks cases; not comparable)"]
    paired = verify.paired_differences(errors, [("part", "whole")])
    assert paired["difference_km"].item() == pytest.approx(-KM_PER_DEG / 2, abs=0.01)


def test_each_seed_is_scored_on_its_own_and_not_their_mean_forecast():
    seeds = [off_by("m", [north_deg] * 4).assign(seed=seed) for seed, north_deg in enumerate([1, -3])]
    errors = verify.position_errors(pd.concat([*seeds, off_by("plain", [1, 1, 1, 1])]), TRUTH)
    table = verify.error_table(errors).set_index("model")
    assert table["seeds"].to_dict() == {"m": 2, "plain": 1} and set(table["cases"]) == {4}
    assert table.loc["m", ["mae_km", "rmse_km"]].tolist() == pytest.approx([2 * KM_PER_DEG] * 2, abs=0.01)
    [spread] = verify.seed_spread(errors).itertuples()
    assert (spread.mae_km_sd, spread.best_km) == pytest.approx((KM_PER_DEG * 2**0.5, KM_PER_DEG), abs=0.01)
    assert verify.paired_differences(errors, [("m", "plain")])["verdict"].item() == "no clear difference"


def test_two_models_of_the_same_seeds_are_compared_seed_by_seed():
    tables = [
        off_by(model, [seed + added_deg] * 4).assign(seed=seed)
        for model, added_deg in {"m": 1.0, "worse": 1.1}.items()
        for seed in range(3)
    ]
    [gap] = verify.paired_differences(verify.position_errors(pd.concat(tables), TRUTH), [("worse", "m")]).itertuples()
    assert (gap.low_km, gap.high_km) == pytest.approx((KM_PER_DEG / 10,) * 2, abs=0.01)


def test_an_interval_over_three_seeds_covers_about_as_often_as_student_s():
    trials = np.random.default_rng(0).normal(size=(300, 3))
    ends = np.array([interval(resampled_means(pd.DataFrame([seeds] * 2), range(2))) for seeds in trials])
    students = stats.ttest_1samp(trials, 0, axis=1).pvalue > 0.05
    assert ((ends[:, 0] < 0) & (ends[:, 1] > 0)).mean() == pytest.approx(students.mean(), abs=0.03)


def test_the_interval_is_by_storm():
    means = np.random.default_rng(1).normal(100, 20, 60)
    values, storms = pd.Series(np.repeat(means, 30)), pd.Series(np.repeat(range(60), 30))
    expected = stats.bootstrap([means], np.mean, method="percentile", rng=0).confidence_interval
    assert verify.storm_interval(values, storms) == pytest.approx(tuple(expected), abs=0.5)
