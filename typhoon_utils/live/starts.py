"""From a file's fixes, however spaced, to the six-hourly storms that the models read."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd

from typhoon_utils import StudyError, geo
from typhoon_utils.models.forecaster import Forecaster, checked_forecast
from typhoon_utils.storms import CASE, SEEN_AHEAD, Storms
from typhoon_utils.tracks.basins import BASINS, in_box
from typhoon_utils.tracks.fixes import STEP, STEP_H, window_rows, with_motion
from typhoon_utils.tracks.samples import PAPER_HISTORY
from typhoon_utils.tracks.table import unreachable

log = logging.getLogger(__name__)
MAX_GAP = pd.Timedelta(hours=24)
MAX_SPEED_KMH = 150  # extratropical storms reach about 120
RELOCATION_KM = 100  # a centre may be placed anew by this much
MAX_LAT = 70
HISTORY = (PAPER_HISTORY - 1) * STEP  # the most that a model reads
JUMP = "its recent track jumps as no storm does, so check the positions and times"


def usable_starts(tracks: pd.DataFrame, *, every_fix: bool) -> pd.DataFrame:
    """The cases at each usable fix, or at the last fix of one storm, which must be usable."""
    problems = _problems(tracks)
    if not every_fix:
        recent = tracks[tracks["time"] > tracks["time"].iloc[-1] - HISTORY]
        suspects = recent[unreachable(tracks)[recent.index]]
        tracks, problems = tracks.tail(1), problems.tail(1)
        if problem := problems.item():
            if problem == JUMP and len(suspects) and suspects.index[0] != tracks.index[0]:
                problem += f", above all the fix of {_fix_text(suspects.iloc[0])}"
            last = tracks.iloc[0]
            raise StudyError(f"{last['storm_id']} cannot be forecast from {_fix_text(last)}: {problem}.")
    for problem, count in problems[problems != ""].value_counts().items():
        log.warning("Skipped %d of %d fixes: %s.", count, len(tracks), problem)
    if (problems != "").all():
        raise StudyError("No fix can be forecast from.")
    return tracks[problems == ""].rename(columns={"time": "init_time"})[CASE]


def forecast_from(model: Forecaster, inputs: Storms, cases: pd.DataFrame) -> pd.DataFrame:
    """A model's forecasts from fixes at any times. Starts that are whole steps apart share their six-hourly storms."""
    tables, known = [], _where_learnt(model, inputs, cases)
    for offset, some in known.groupby(known["init_time"] - known["init_time"].dt.floor(STEP)):
        storms = replace(inputs, fixes=regridded(inputs.fixes, offset))
        if count := getattr(model, "live_fixes", None):
            tables.append(_from_last_fixes(model, storms, some, count))
        else:
            tables.append(checked_forecast(model, storms, some))
    table = pd.concat(tables).sort_values([*CASE, "lead_h"])
    if table.empty:
        raise StudyError(f"{model.name} has no forecast from that start: does it need fields or guidance for it?")
    if lacking := len(cases) - len(table.drop_duplicates(CASE)):
        log.warning("%s has no forecast from %d of %d starts.", model.name, lacking, len(cases))
    return table


def regridded(tracks: pd.DataFrame, offset: pd.Timedelta) -> pd.DataFrame:
    """Fixes at `offset` past 00, 06, 12 and 18 UTC, between real ones.

    None depends on more than the next real fix, which comes `delay_h` after it.
    """
    follows = _gaps(tracks) <= MAX_GAP
    filled = tracks.drop(columns=SEEN_AHEAD, errors="ignore").assign(
        wind_kt=_wind_kt(tracks), pressure_hpa=tracks.groupby("storm_id")["pressure_hpa"].ffill()
    )
    # Each real fix gives the times from its own up to the next one's, and its values to all of them.
    following = tracks[["time", "lat", "lon"]].shift(-1).where(follows.shift(-1, fill_value=False))
    first = (tracks["time"] - offset).dt.ceil(STEP) + offset
    counts = np.ceil((following["time"] - first) / STEP).fillna((first == tracks["time"]).astype(float)).astype(int)
    rows = np.repeat(np.arange(len(tracks)), counts)
    fixes, following = filled.iloc[rows].reset_index(drop=True), following.iloc[rows].reset_index(drop=True)
    time = first.to_numpy()[rows] + STEP * fixes.groupby(rows).cumcount()
    share = ((time - fixes["time"]) / (following["time"] - fixes["time"])).fillna(0)
    lat = fixes["lat"] + (share * (following["lat"] - fixes["lat"])).fillna(0)
    lon = fixes["lon"] + (share * geo.signed_deg(following["lon"] - fixes["lon"])).fillna(0)
    delay_h = ((following["time"] - time) / pd.Timedelta(hours=1)).where(share > 0, 0)
    return with_motion(fixes.copy().assign(time=time.astype("datetime64[s]"), lat=lat, lon=lon % 360, delay_h=delay_h))


def _where_learnt(model: Forecaster, inputs: Storms, cases: pd.DataFrame) -> pd.DataFrame:
    """A model that was fitted in one basin forecasts only there."""
    if not (basin := BASINS.get(getattr(model, "basin", ""))):
        return cases
    known = cases[in_box(inputs.at(cases), basin.box).to_numpy()]
    if known.empty:
        raise StudyError(f"{model.name} has learnt only the {basin.title}: use the shipped SteerNet for this storm.")
    return known


def _problems(tracks: pd.DataFrame) -> pd.Series:
    """Why no forecast can start at each fix, or ""."""
    time, gaps = tracks["time"], _gaps(tracks)
    stretch = (~(gaps <= MAX_GAP)).cumsum()
    since = time.groupby(stretch).transform("first")
    moved_km = geo.distance_km(tracks["lat"].shift(), tracks["lon"].shift(), tracks["lat"], tracks["lon"])
    jumps = (time > since) & (moved_km > RELOCATION_KM + MAX_SPEED_KMH * (gaps / pd.Timedelta(hours=1)))
    jumps |= (time > since) & unreachable(tracks)
    last_jump = time.where(jumps).groupby(stretch).ffill()
    checks = {
        f"it needs an earlier fix {STEP_H} to 24 h before": time - since < STEP,
        JUMP: time - last_jump < HISTORY,
        f"it lies poleward of {MAX_LAT}°, where no model has learnt": tracks["lat"].abs() > MAX_LAT,
    }
    return pd.Series(np.select(list(checks.values()), list(checks), ""), tracks.index)


def _fix_text(fix: pd.Series) -> str:
    return f"{fix['time']:%Y-%m-%d %H:%M} ({fix['lat']:g}, {fix['lon']:g})"


def _gaps(tracks: pd.DataFrame) -> pd.Series:
    return tracks.groupby("storm_id")["time"].diff()


def _wind_kt(tracks: pd.DataFrame) -> pd.Series:
    """A blank wind usually means a weak storm, but not straight after a strong one."""
    last = tracks[["time", "wind_kt"]].where(tracks["wind_kt"].notna()).groupby(tracks["storm_id"]).ffill()
    carried = (last["wind_kt"] >= 50) & (tracks["time"] - last["time"] <= 2 * STEP)
    return tracks["wind_kt"].fillna(last["wind_kt"].where(carried))


def _from_last_fixes(model: Forecaster, storms: Storms, cases: pd.DataFrame, count: int) -> pd.DataFrame:
    """Each case as a storm of its own, of at most `count` fixes."""
    ids = cases["storm_id"].set_axis([f"{number:09}" for number in range(len(cases))])
    rows = window_rows(storms.fixes["history"].to_numpy(), storms.at(cases).index.to_numpy(), count)
    fixes = storms.fixes.iloc[rows.ravel()].assign(storm_id=ids.index.repeat(count))
    separate = replace(storms, fixes=with_motion(fixes.drop_duplicates(["storm_id", "time"], ignore_index=True)))
    table = checked_forecast(model, separate, cases.assign(storm_id=ids.index))
    return table.assign(storm_id=table["storm_id"].map(ids))
