"""The scorer in one call."""

from typing import Any

import pandas as pd

from typhoon_utils import StudyError, verify
from typhoon_utils.storms import CASE, Storms, as_guidance, as_list
from typhoon_utils.tracks.forecasts import member_mean
from typhoon_utils.tracks.read import read_tracks


def score(forecasts: Any, truth: Any, cases: pd.DataFrame | None = None) -> pd.DataFrame:
    """Mean and root mean square great-circle error in km by model and lead, with 95% intervals by storm.

    At each lead, the models that reach it are scored on the cases that they all have. With a column `seed`, each
    seed is scored on its own, and the intervals resample seeds too.
    """
    tracks = truth.fixes if isinstance(truth, Storms) else read_tracks(*as_list(truth))
    if isinstance(forecasts, pd.DataFrame) and "seed" in forecasts and len(forecasts):
        seeds = forecasts.groupby("seed", dropna=False, sort=False)
        matched = pd.concat(_matched(rows, tracks).assign(seed=seed) for seed, rows in seeds)
    else:
        matched = _matched(forecasts, tracks)
    if matched.empty:
        raise StudyError("No forecast is for a storm of the truth.")
    if cases is not None and "sample" not in cases:
        cases = cases[CASE].drop_duplicates().assign(sample="all")
    errors = verify.position_errors(matched.query("lead_h > 0"), tracks, cases)
    shared = errors["error_km"].notna().groupby([errors[name] for name in ("sample", *CASE, "lead_h")]).transform("all")
    if not shared.any():
        raise StudyError("No forecast that the models share is for a storm and time of the truth.")
    return verify.error_table(errors[shared])


def _matched(forecasts: Any, tracks: pd.DataFrame) -> pd.DataFrame:
    matched = as_guidance(forecasts, tracks)
    return pd.DataFrame() if matched is None or matched.empty else member_mean(matched)
