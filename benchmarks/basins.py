"""The shipped SteerNet in each basin on 2021-2024: `python benchmarks/basins.py DATA` writes reports/basins.

DATA is the folder of docs/steernet.md. Starts are at 34 kt or more, in the storms that a study of the basin takes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures

from typhoon_utils import verify
from typhoon_utils.models.persistence import Persistence
from typhoon_utils.models.saved import load_model
from typhoon_utils.models.track_inputs import examples, recent_steps, table_from_offsets
from typhoon_utils.storms import CASE, Storms
from typhoon_utils.study.real_time import real_time_storms
from typhoon_utils.tracks.basins import BASINS, mirrored, storms_of
from typhoon_utils.tracks.fixes import STORM_STRENGTH_KT
from typhoon_utils.tracks.read import read_tracks
from typhoon_utils.tracks.samples import testing_begins
from typhoon_utils.tracks.table import embedded_tracks

SEASONS = (2021, 2024)
LEADS_H = [6, 12, 24, 48, 72, 96, 120]
REPORT = Path(__file__).resolve().parents[1] / "reports/basins"


def plain_cliper(learnt: Storms, storms: Storms, cases: pd.DataFrame, basin: str) -> pd.DataFrame:
    """For each lead, a regression of second order on the last two steps, the place, the date and the intensity."""

    def terms(steps: np.ndarray) -> np.ndarray:
        return PolynomialFeatures(2).fit_transform(np.hstack([steps[:, -1, :8], steps[:, -2, :2]], dtype=float))

    steps, true_km = examples(learnt, basin)
    past, now = terms(steps), terms(recent_steps(storms, cases, basin))
    offsets_km = []
    for target_km in true_km.swapaxes(0, 1):
        known = np.isfinite(target_km[:, 0])
        offsets_km.append(Ridge(100).fit(past[known], target_km[known]).predict(now))
    return table_from_offsets("plain-cliper", storms.at(cases), mirrored(np.stack(offsets_km, axis=1), basin))


def errors_in(basin: str, sample: str, storms: Storms, best: Storms) -> pd.DataFrame:
    """Errors against the `best` tracks, from the fixes of `storms`."""
    fixes = storms.fixes
    chosen = fixes["season"].between(*SEASONS) & (fixes["wind_kt"] >= STORM_STRENGTH_KT) & (fixes["history"] > 1)
    own = Storms(storms_of(best.fixes, basin))
    cases = fixes[chosen & fixes["storm_id"].isin(own.fixes["storm_id"])].rename(columns={"time": "init_time"})[CASE]
    learnt = own.where(own.fixes["time"] < testing_begins(own.fixes, SEASONS[0]))
    forecasts = [model.forecast(storms, cases) for model in (Persistence(), load_model("steernet"))]
    forecasts.append(plain_cliper(learnt, storms, cases, basin))
    return verify.position_errors(pd.concat(forecasts), best.fixes, cases.assign(sample=sample))


def coverage(errors: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for key, group in errors[errors["model"] == "steernet"].groupby(["sample", "lead_h"]):
        inside_pct, storms = 100.0 * (group["error_km"] <= group["radius70_km"]), group["storm_id"]
        sizes = len(group), storms.nunique(), group["radius70_km"].mean()
        rows.append([*key, *sizes, inside_pct.mean(), *verify.storm_interval(inside_pct, storms)])
    columns = ["sample", "lead_h", "cases", "storms", "radius_km", "inside_pct", "low_pct", "high_pct"]
    return pd.DataFrame(rows, columns=columns).round(1)


def main(data: Path) -> None:
    best = Storms.from_tracks(embedded_tracks())
    real_time = real_time_storms(read_tracks(data / "tracks/real-time-2011-2024.csv.gz"), best)
    by_basin = pd.concat(errors_in(basin, basin, best, best) for basin in BASINS)
    once_each = by_basin.drop_duplicates(["model", *CASE, "lead_h"])  # some storms are in two basins
    errors = pd.concat([by_basin, once_each.assign(sample="all"), errors_in("WP", "WP real-time", real_time, best)])
    shown = errors[errors["lead_h"].isin(LEADS_H)]
    REPORT.mkdir(exist_ok=True)
    verify.error_table(shown).drop(columns="seeds").to_csv(REPORT / "track_error.csv", index=False)
    verify.paired_differences(shown, [("steernet", "plain-cliper")]).to_csv(REPORT / "differences.csv", index=False)
    coverage(errors).to_csv(REPORT / "circles.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
