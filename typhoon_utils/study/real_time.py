"""Forecasts from the fixes that a forecaster had at the time, beside those from the best track."""

from collections.abc import Sequence

import pandas as pd

from typhoon_utils import StudyError, verify
from typhoon_utils.models.cliper import Cliper
from typhoon_utils.models.forecaster import Forecaster
from typhoon_utils.models.persistence import Persistence
from typhoon_utils.models.registry import title_of
from typhoon_utils.storms import Storms
from typhoon_utils.study.inputs import load_real_time_fixes
from typhoon_utils.study.run import Run
from typhoon_utils.tracks.fixes import STORM_STRENGTH_KT, six_hourly
from typhoon_utils.tracks.matching import same_storms


def real_time_storms(live_tracks: pd.DataFrame, best: Storms) -> Storms:
    """The real-time fixes of the storms in `best`, under their ids and seasons."""
    matched = live_tracks.assign(storm_id=live_tracks["storm_id"].map(same_storms(live_tracks, best.fixes)))
    matched["season"] = matched["storm_id"].map(best.fixes.groupby("storm_id")["season"].first())
    return Storms(six_hourly(matched.dropna(subset="storm_id").drop_duplicates(["storm_id", "time"])))


def real_time_table(models: Sequence[Forecaster], live_tracks: pd.DataFrame, best: Storms) -> pd.DataFrame:
    """Errors from both kinds of fix, as the samples "real time" and "best track", for starts at 34 kt or more."""
    live = real_time_storms(live_tracks, best)
    strong = best.fixes[best.fixes["wind_kt"] >= STORM_STRENGTH_KT]
    starts = [fixes.loc[fixes["history"] > 1, ["storm_id", "time"]] for fixes in (live.fixes, strong)]
    cases = starts[0].merge(starts[1]).rename(columns={"time": "init_time"})
    if cases.empty:
        raise StudyError("The `real_time_fixes` match no storm of the test seasons.")
    scored = []
    for name, storms in {"real time": live, "best track": best}.items():
        forecasts = pd.concat(model.forecast(storms, cases) for model in models)
        scored.append(verify.position_errors(forecasts, best.fixes, cases.assign(sample=name)))
    errors = pd.concat(scored).query("lead_h in (24, 48, 72)")
    inside = (100.0 * (errors["error_km"] <= errors["radius70_km"])).where(errors["radius70_km"].notna())
    inside_pct = errors.assign(inside_pct=inside).groupby(["sample", "model", "lead_h"])["inside_pct"].mean()
    return verify.error_table(errors).drop(columns=["seeds", "rmse_km"]).merge(inside_pct.round(1).reset_index())


def for_run(run: Run, model: Forecaster) -> pd.DataFrame:
    """That table for the run's test storms, with the baselines."""
    tested = run.storms.where(run.fixes["role"] == "test")
    return real_time_table([Persistence(), run.trial(Cliper()), model], load_real_time_fixes(run.settings), tested)


def in_words(table: pd.DataFrame, model: str) -> str:
    best, live = table[(table["model"] == model) & (table["lead_h"] == 24)].sort_values("sample")["mae_km"]
    return f"From real-time fixes, {title_of(model)}'s 24 h error goes from {best:.0f} to {live:.0f} km."
