"""Closer looks at the errors that `verify.position_errors` gives: skill, direction, circles and kinds of case."""

import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.resampling import interval, resampled_means
from typhoon_utils.verify import CASE, by_seed, storms_of

GROUP = ["sample", "model", "lead_h"]


def skill(errors: pd.DataFrame, baseline: str = "cliper") -> pd.DataFrame:
    """Percent by which a model's mean error is below the baseline's, on the cases that both have."""
    base = errors.loc[errors["model"] == baseline, ["sample", *CASE, "lead_h", "error_km"]]
    paired = errors.merge(base.rename(columns={"error_km": "baseline_km"})).dropna(subset=["error_km", "baseline_km"])
    means = paired.groupby(GROUP)[["error_km", "baseline_km"]].mean()
    return (100 * (1 - means["error_km"] / means["baseline_km"])).round(1).rename("skill_pct").reset_index()


def with_directions(errors: pd.DataFrame, fixes: pd.DataFrame) -> pd.DataFrame:
    """With `along_km` the storm's true heading (positive: too fast) and `cross_km` (positive: to its right)."""
    rows = errors.merge(fixes[["storm_id", "time", "heading_deg"]])
    east_km, north_km = geo.offset_km(rows["true_lat"], rows["true_lon"], rows["lat"], rows["lon"])
    heading = np.radians(rows["heading_deg"])
    return rows.assign(
        along_km=east_km * np.sin(heading) + north_km * np.cos(heading),
        cross_km=east_km * np.cos(heading) - north_km * np.sin(heading),
    )


def along_and_across(errors: pd.DataFrame, fixes: pd.DataFrame) -> pd.DataFrame:
    """The mean size and the mean of the errors along the storm's true heading and across it."""
    rows = with_directions(errors, fixes)
    along, across = rows["along_km"], rows["cross_km"]
    parts = rows[GROUP].assign(
        along_mae_km=along.abs(), cross_mae_km=across.abs(), along_bias_km=along, cross_bias_km=across
    )
    return parts.groupby(GROUP, as_index=False).mean().round(1)


def circle_coverage(errors: pd.DataFrame) -> pd.DataFrame:
    """The percentage of true positions inside the 70% circles, with its interval by storm, and the circles' sizes."""
    circled = errors.dropna(subset=["error_km", "radius70_km"])
    circled = circled.assign(inside_pct=100.0 * (circled["error_km"] <= circled["radius70_km"]))
    radii_km, rows = circled.groupby(GROUP)["radius70_km"], []
    for key, inside in by_seed(circled, "inside_pct"):
        sizes = radii_km.get_group(key).quantile([0.1, 0.5, 0.9])
        ends = interval(resampled_means(inside, storms_of(inside)))
        rows.append([*key, len(inside), inside.mean().mean(), *ends, *sizes])
    columns = ["cases", "inside_pct", "low_pct", "high_pct", "radius_p10_km", "radius_median_km", "radius_p90_km"]
    return pd.DataFrame(rows, columns=[*GROUP, *columns]).round(1)


def by_kind_of_case(errors: pd.DataFrame, fixes: pd.DataFrame) -> pd.DataFrame:
    """Mean error of each model by season, by intensity at the start, and by whether the storm then recurves.

    A storm recurves if it moves west at the start and east at the forecast time.
    """
    start = fixes[["storm_id", "time", "season", "wind_kt", "east_km"]].rename(columns={"time": "init_time"})
    rows = errors.merge(start).merge(
        fixes[["storm_id", "time", "east_km"]], on=["storm_id", "time"], suffixes=("", "_end")
    )
    strength = ["under 34 kt or unknown", "34-63 kt", "64 kt or more"]
    kinds = {
        "season": rows["season"].astype(str),
        "intensity": pd.cut(rows["wind_kt"].fillna(0), [0, 34, 64, np.inf], right=False, labels=strength).astype(str),
        "track": np.select(
            [rows["east_km"] > 0, rows["east_km_end"] > 0], ["already eastward", "recurves"], "stays westward"
        ),
    }
    long = pd.concat(rows.assign(by=by, kind=kind) for by, kind in kinds.items())
    table = long.pivot_table("error_km", ["by", "kind"], "model").round(1)
    table.insert(0, "cases", long.drop_duplicates(["by", *CASE]).groupby(["by", "kind"]).size())
    return table.reset_index()


def worst_cases(errors: pd.DataFrame, count: int) -> pd.DataFrame:
    """The largest errors, one a storm."""
    return errors.sort_values("error_km", ascending=False).drop_duplicates("storm_id").head(count)
