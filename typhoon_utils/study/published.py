"""A run's forecasts as they are published, and comparisons between runs, whether published or not."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from typhoon_utils import StudyError, verify
from typhoon_utils.store import locate, run_folder
from typhoon_utils.study.results import load_run
from typhoon_utils.tracks.stored import read_stored
from typhoon_utils.verify import CASE

FORECASTS = "forecasts.parquet"
DECIMALS = {"lat": 2, "lon": 2, "radius70_km": 0, "error_km": 1}  # a kilometre; best tracks are given to ten
CHANGE_NO_RESULT = {"profile", "device", "workers"}


def packed_forecasts(folder: Path, models: Sequence[str]) -> bytes:
    """Every seed's forecasts for the times at which the track has a fix, with their errors."""
    key = ["model", "seed", *CASE, "lead_h"]
    errors = errors_of(folder)
    table = (
        errors[errors["model"].isin(models)]
        .reindex(columns=[*key, *DECIMALS])
        .dropna(subset="error_km")
        .drop_duplicates(key)
    )
    table = table.round(DECIMALS).astype({"seed": "Int64"}).sort_values(key)
    table.to_parquet(file := io.BytesIO(), index=False, compression="zstd", compression_level=12)
    return file.getvalue()


def errors_of(folder: Path) -> pd.DataFrame:
    """The `position_errors` of a run, or of a published one."""
    if (folder / FORECASTS).is_file():
        cases = read_stored(folder / "tables/cases.csv")[["sample", *CASE]]
        return cases.merge(pd.read_parquet(folder / FORECASTS).astype({"init_time": "datetime64[s]", "seed": float}))
    if (folder / "tables").is_dir() and not (folder / "state").is_dir():
        raise StudyError(f"{folder} was published without its forecasts: name the run's own folder.")
    run = load_run(folder)
    if not run.models:
        raise StudyError(f"{folder} has no forecasts: run a notebook that fits a model.")
    return verify.position_errors(run.forecasts(), run.fixes, run.cases)


def compare(folders: Sequence[str | Path]) -> pd.DataFrame:
    """Each later run's errors less the first run's, model by model, on the cases that both have."""
    if len(folders) < 2:
        raise StudyError("Name two runs or more: the first is the baseline.")
    first, tables = errors_of(run_folder(folders[0])), []
    for folder in folders[1:]:
        errors = errors_of(run_folder(folder))
        both = pd.concat([errors, first.assign(model="first " + first["model"])]).round(DECIMALS)  # as when published
        table = verify.paired_differences(both, [(model, f"first {model}") for model in errors["model"].unique()])
        if table.empty:
            raise StudyError(f"{folder} and {folders[0]} have no model that forecasts the same cases in both.")
        seeds = [verify.seed_counts(each).reindex(table["model"]).to_numpy() for each in (errors, first)]
        tables.append(table.assign(run=str(folder), baseline=str(folders[0]), seeds=seeds[0], baseline_seeds=seeds[1]))
    columns = ["run", "baseline", "sample", "model", "lead_h", "cases", "seeds", "baseline_seeds"]
    return pd.concat(tables)[[*columns, "difference_km", "low_km", "high_km", "verdict"]]


def likeness(folder: Path, profile: str) -> str | None:
    """How closely a run matches the published one of its profile, if it has that one's settings."""
    folders = folder, locate("reports") / profile
    if not all((each / name).is_file() for each in folders for name in ("manifest.json", "tables/track_error.csv")):
        return None
    ours, theirs = (json.loads((each / "manifest.json").read_bytes())["settings"] for each in folders)
    if any(ours.get(name) != value for name, value in theirs.items() if name not in CHANGE_NO_RESULT):
        return None
    tables = (read_stored(each / "tables/track_error.csv").set_index(["model", "sample", "lead_h"]) for each in folders)
    mine, published = (table["mae_km"] for table in tables)
    gaps_pct = (100 * (mine / published - 1)).abs().groupby("model").max().dropna()
    same, start = (gaps_pct < 0.01).sum(), f"Beside reports/{profile}:"
    if same == len(gaps_pct):
        return f"{start} all {same} models have the published errors."
    return (
        f"{start} {same} of {len(gaps_pct)} models have the published errors, and the others differ by at most "
        f"{gaps_pct.max():.2f}% ({gaps_pct.idxmax()}). Another processor rounds differently, which moves a network's "
        "error about as much as another seed does."
    )
