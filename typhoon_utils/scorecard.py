"""`typhoon verify`: anyone's forecasts against the tracks that happened, on the cases that they share."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from typhoon_utils import StudyError, diagnostics, geo, verify
from typhoon_utils.tracks import sources
from typhoon_utils.tracks.fixes import STEP, STEP_H
from typhoon_utils.tracks.forecasts import FORECAST, member_mean
from typhoon_utils.tracks.guidance import for_storms

log = logging.getLogger(__name__)

SHIFTS_H = (6, 12)  # a model that runs twice a day serves the cycles between at 12 h old
CASE_COLUMNS = ["model", *verify.CASE, "lead_h", "lat", "lon", "true_lat", "true_lon", "error_km"]
CASE_COLUMNS += ["along_km", "cross_km", "radius70_km"]


def scorecard(
    forecasts: pd.DataFrame,
    truth: pd.DataFrame,
    *,
    models: Sequence[str] = (),
    baseline: str | None = None,
    shift_late: Sequence[str] | None = None,
    each_case: bool = False,
) -> pd.DataFrame:
    """Errors by model and lead, or with `each_case` by model, start and lead. Whatever is left out is logged.

    `models` are scored on exactly the cases that they all have. `baseline` adds the skill against that model.
    Unless `shift_late` is None, the known late models and any that it names are scored from when they had arrived.
    """
    if not (forecasts["lead_h"] > 0).any():
        raise StudyError("The forecasts have no lead after 0 h, like a best track: give that as the truth.")
    matched = member_mean(for_storms(forecasts, truth))
    if not models:
        given = forecasts.loc[forecasts["lead_h"] > 0, "model"]
        _announce("matching no storm of the truth", set(given) - set(matched["model"]))
    matched = _as_asked(matched, [*models, *(shift_late or ()), *([baseline] if baseline else [])])
    chosen = matched[matched["lead_h"] > 0]
    if models:
        chosen = chosen[chosen["model"].isin([*models, baseline])]
    offered = set(chosen["model"])
    late = set() if shift_late is None else {*shift_late, *_late_models(chosen["model"])} & offered
    if late:
        moved = shifted(matched[matched["model"].isin(late)], _positions(matched, truth))
        chosen = pd.concat([chosen[~chosen["model"].isin(late)], moved])
    errors = verify.position_errors(chosen, truth).dropna(subset="error_km")
    _announce("having no forecast for a time of the truth", offered - set(errors["model"]))
    if models and offered != set(errors["model"]):
        errors = errors[:0]
    shared = _shared(errors, exactly=bool(models), baseline=baseline)
    table = _case_rows(shared, truth, baseline) if each_case else _summary(shared, truth, baseline)
    return table.assign(model=table["model"].mask(table["model"].isin(late), table["model"] + " (shifted)"))


def shifted(forecasts: pd.DataFrame, positions: pd.DataFrame) -> pd.DataFrame:
    """Late runs as forecasters use them, which is how ATCF's early aids are made.

    A run is given the stamp 6 h after its own, or 12 h where no newer run serves that. It is interpolated to
    six-hourly leads, and the whole track is moved so that it starts from the storm's position at the new stamp.
    """
    known = {(fix.storm_id, fix.time): (fix.lat, fix.lon) for fix in positions.itertuples()}
    rows = []
    for (storm_id, model, start), run in forecasts[forecasts["lead_h"] >= 0].sort_values("lead_h").groupby(FORECAST):
        path = run[["lead_h", "lat", "lon"]].to_numpy()
        if path[0, 0] > 0 and (storm_id, start) in known:  # it does not say where it began
            path = np.vstack([[0, *known[storm_id, start]], path])
        hours, lat, lon = path[:, 0], path[:, 1], np.unwrap(path[:, 2], period=360)
        for age_h in SHIFTS_H:
            now = start + pd.Timedelta(hours=age_h)
            if (storm_id, now) not in known or not hours[0] <= age_h < hours[-1]:
                continue
            leads_h = np.arange(0, int(hours[-1]) - age_h + 1, STEP_H)
            places = np.column_stack([np.interp(age_h + leads_h, hours, axis) for axis in (lat, lon)])
            places += known[storm_id, now] - places[0]
            for lead_h, (new_lat, new_lon) in zip(leads_h[1:], places[1:], strict=True):
                rows.append((storm_id, model, now, lead_h, new_lat, new_lon % 360, age_h))
    table = pd.DataFrame(rows, columns=[*FORECAST, "lead_h", "lat", "lon", "age_h"])
    table = table[table["age_h"] == table.groupby(FORECAST)["age_h"].transform("min")].drop(columns="age_h")
    return table.astype(forecasts.dtypes[table.columns].to_dict())


def _as_asked(forecasts: pd.DataFrame, asked: list[str]) -> pd.DataFrame:
    """With each model that was asked for under that spelling, so that AEMN finds GEFS and NHC finds OFCL."""
    models = forecasts["model"].drop_duplicates()
    renamed: dict[str, str] = {}
    for name in sorted(set(asked) - set(models)):
        spelling = pd.Series([name])
        source = sources.source_names(spelling).item()
        same = sources.source_names(models).str.upper() == source.upper()
        found = models[same & (sources.is_early(models) == sources.is_early(spelling).item())]
        is_member = source in sources.ENSEMBLES and name.upper() not in sources.NAMES
        if len(found) != 1 or is_member or found.item() in [*asked, *renamed]:
            there = ", ".join(sorted(models if found.empty else found)) or "none"
            raise StudyError(f"No forecast of {name} matches a storm of the truth (there are: {there}).")
        renamed[found.item()] = name
    return forecasts.assign(model=forecasts["model"].replace(renamed))


def _late_models(models: pd.Series) -> pd.Series:
    """An unknown source is left alone: it may be the user's own, and on time."""
    return models[sources.kind_of(models).isin([sources.NUMERICAL, sources.AI]) & ~sources.is_early(models)]


def _positions(forecasts: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    """Where forecasters had the storm (CARQ) if the files say so, since a best track is drawn with hindsight."""
    columns = ["storm_id", "time", "lat", "lon"]
    real_time = forecasts.query("model == 'CARQ' and lead_h == 0").rename(columns={"init_time": "time"})[columns]
    from_truth = truth.loc[~truth["storm_id"].isin(real_time["storm_id"]), columns]
    if from_truth["storm_id"].isin(forecasts["storm_id"]).any():
        log.warning("With no CARQ rows, late models are shifted to the truth's positions: a best track flatters them.")
    return pd.concat([real_time, from_truth])


def _shared(errors: pd.DataFrame, *, exactly: bool, baseline: str | None) -> pd.DataFrame:
    """The shared cases, after saying which models lose which leads, and how many other positions go."""
    models = errors["model"].drop_duplicates()
    official = models[(sources.kind_of(models) == sources.AGENCY) & ~sources.is_early(models)]
    shared = verify.shared_cases(errors, keep_all=exactly, first=[baseline] if baseline else list(official))
    if shared.empty:
        raise StudyError("No forecast that the models share is for a storm and time of the truth.")
    scored = errors.merge(shared[["model", "lead_h"]].drop_duplicates(), how="left", indicator="scored")
    lost = scored[scored["scored"] == "left_only"].groupby("model")["lead_h"].unique()
    where = lost.map(lambda leads_h: f" at {', '.join(map(str, sorted(leads_h)))} h").astype(str)
    where = where.where(lost.index.isin(shared["model"]), "")
    remedy = "" if exactly else " (choose with --models)"
    for leads, names in where.groupby(where).groups.items():
        log.warning("Left out%s, for sharing too few cases%s: %s.", leads, remedy, ", ".join(names))
    remaining = (scored["scored"] == "both").sum()
    if unshared := remaining - len(shared):
        log.warning("%d of the remaining %d positions are not scored, since they are not shared.", unshared, remaining)
    return shared


def _announce(reason: str, models: set[str]) -> None:
    if models:
        log.warning("Left out, for %s: %s.", reason, ", ".join(sorted(models)))


def _headings(truth: pd.DataFrame) -> pd.DataFrame:
    """The direction of the last 6 h of motion at each fix; missing where there is no such fix, or no motion."""
    fixes = truth[["storm_id", "time", "lat", "lon"]]
    steps = fixes.merge(fixes.assign(time=fixes["time"] + STEP), "left", ["storm_id", "time"], suffixes=("", "_before"))
    ends = steps["lat_before"], steps["lon_before"], steps["lat"], steps["lon"]
    return steps.assign(heading_deg=np.where(geo.distance_km(*ends) > 0, geo.bearing_deg(*ends), np.nan))


def _summary(errors: pd.DataFrame, truth: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    table = verify.error_table(errors).drop(columns="seeds")
    table = table.merge(diagnostics.along_and_across(errors, _headings(truth)), how="left")
    if errors["radius70_km"].notna().any():
        coverage = diagnostics.circle_coverage(errors)
        names = {"cases": "circles", "low_pct": "inside_low_pct", "high_pct": "inside_high_pct"}
        table = table.merge(coverage.drop(columns=["radius_p10_km", "radius_p90_km"]).rename(columns=names), how="left")
        table["circles"] = table["circles"].fillna(0).astype(int)
    if baseline:
        pairs = [(model, baseline) for model in errors["model"].unique() if model != baseline]
        names = {"low_km": "difference_low_km", "high_km": "difference_high_km"}
        gaps = verify.paired_differences(errors, pairs).drop(columns=["baseline", "cases"]).rename(columns=names)
        for scores in (diagnostics.skill(errors, baseline), gaps):
            table = table.merge(scores.astype(table.dtypes[diagnostics.GROUP].to_dict()), how="left")
    return table


def _case_rows(errors: pd.DataFrame, truth: pd.DataFrame, baseline: str | None) -> pd.DataFrame:
    rows = diagnostics.with_directions(errors, _headings(truth))[CASE_COLUMNS]
    if baseline:
        theirs = rows.loc[rows["model"] == baseline, [*verify.CASE, "lead_h", "error_km"]]
        rows = rows.merge(theirs.rename(columns={"error_km": "baseline_km"}), how="left")
    rows = rows.round({"lat": 4, "lon": 4} | dict.fromkeys(rows.filter(like="_km"), 1))
    return rows.sort_values([*verify.CASE, "lead_h", "model"], ignore_index=True)
