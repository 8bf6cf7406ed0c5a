"""The C-LSTM paper's data set: South China Sea storms in 18 variables, with or without each look-ahead."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.fields.land import distance_to_land_km
from typhoon_utils.selection.filling import spline_fill
from typhoon_utils.tracks.basins import Box, in_box
from typhoon_utils.tracks.fixes import STORM_STRENGTH_KT, unbroken_count

KM_PER_NMI = 1.852
# Each variable's columns in the track table. The first that has a value is used.
SOURCES = {
    "CAT": ["stage"],
    "LAT": ["lat"],
    "LON": ["lon"],
    "TRACK_TYPE": ["track_type"],
    "DIST2LAND": ["dist2land"],
    "LANDFALL": ["landfall"],
    "WIND": ["wind_kt", "tokyo_wind", "cma_wind", "hko_wind", "kma_wind", "usa_wind"],
    "PRES": ["pressure_hpa", "tokyo_pres", "cma_pres", "hko_pres", "kma_pres", "usa_pres"],
    "R_DIR": ["tokyo_r30_dir", "kma_r30_dir"],
    "R_LONG": ["tokyo_r30_long", "kma_r30_long"],
    "R_SHORT": ["tokyo_r30_short", "kma_r30_short"],
    "POCI": ["usa_poci", "bom_poci"],
    "ROCI": ["usa_roci", "bom_roci"],
    "RMW": ["usa_rmw", "bom_rmw", "reunion_rmw"],
    "EYE": ["usa_eye", "bom_eye"],
    "GUSTS": ["usa_gust", "bom_gust", "reunion_gust"],
    "SPEED": ["storm_speed"],
    "DIR": ["storm_dir"],
}
VARIABLES = list(SOURCES)
SOURCE_COLUMNS = [column for columns in SOURCES.values() for column in columns]
POSITION = ["LAT", "LON"]
CATEGORIES = ["CAT", "TRACK_TYPE", "R_DIR"]
MEASURED = ["WIND", "PRES", "R_LONG", "R_SHORT", "POCI", "ROCI", "RMW", "EYE", "GUSTS"]
# Text is numbered by these fixed lists, so that no storm's code depends on another storm.
CODES = {
    "CAT": ["DS", "WEAK", "TD", "TS", "STS", "TY", "STY", "SUPERTY", "SS", "ET", "MX"],
    "TRACK_TYPE": ["MAIN", "PROVISIONAL", "US-PROVISIONAL"],
}

LOOK_AHEADS = ("interpolated rows", "centred motion", "landfall ahead", "spline filling")
PROTOCOLS = {"as_published": LOOK_AHEADS, "causal": ()}


def formed_in(tracks: pd.DataFrame, box: Box) -> pd.DataFrame:
    """Storms that first reach 34 kt in the box (west, east, south, north), or with no known wind first appear in it."""
    wind_kt = _merged(tracks, "WIND")
    unknown = wind_kt.groupby(tracks["storm_id"]).transform("count") == 0
    first = tracks[(wind_kt >= STORM_STRENGTH_KT) | unknown].drop_duplicates("storm_id")
    inside = in_box(first, box)
    return tracks[tracks["storm_id"].isin(first.loc[inside, "storm_id"])].reset_index(drop=True)


def step_h(look_aheads: Collection[str]) -> int:
    return 3 if "interpolated rows" in look_aheads else 6


def variable_rows(tracks: pd.DataFrame, look_aheads: Collection[str], *, on_the_hour: bool = True) -> pd.DataFrame:
    """Rows of `VARIABLES`, with `history` counting unbroken ones. What can be neither read nor derived is NaN.

    With no `look_aheads`, a row depends on nothing later than its own time. `on_the_hour` keeps only the rows at
    00, 06, 12 and 18 UTC, and those half-way between where interpolated rows are allowed.
    """
    step = pd.Timedelta(hours=step_h(look_aheads))
    rows = tracks[["storm_id", "season", "time"]].assign(**{name: _merged(tracks, name) for name in VARIABLES})
    # The C-LSTM takes differences of longitude, so a storm that passes 0 goes on to 361, or to -1.
    turns = (rows.groupby("storm_id")["LON"].diff() / 360).round().fillna(0)
    rows["LON"] -= 360 * turns.groupby(rows["storm_id"]).cumsum()
    if on_the_hour:
        rows = rows[rows["time"] == rows["time"].dt.floor(step)].reset_index(drop=True)
    if "interpolated rows" in look_aheads:
        rows = _with_midpoints(rows, step)
    rows["history"] = unbroken_count(rows, step=step)
    rows["DIST2LAND"] = rows["DIST2LAND"].fillna(pd.Series(distance_to_land_km(*rows[POSITION].to_numpy().T).round()))

    # At either end of a run of rows, the row itself stands in for its missing neighbour.
    here = np.arange(len(rows))
    before, after = here - (rows["history"] > 1).to_numpy(), here + (rows["history"].shift(-1) > 1).to_numpy()
    position, land_km = rows[POSITION].to_numpy(), rows["DIST2LAND"].to_numpy()
    end = after if "centred motion" in look_aheads else here
    hours = np.where(end > before, (end - before) * step_h(look_aheads), np.nan)
    derived = motion(position[before], position[end], hours)
    derived["LANDFALL"] = np.minimum(land_km, land_km[after if "landfall ahead" in look_aheads else before])
    for name, look_ahead in {"SPEED": "centred motion", "DIR": "centred motion", "LANDFALL": "landfall ahead"}.items():
        # IBTrACS's own values have both look-aheads, so they serve only where both are allowed.
        allowed = {look_ahead, "interpolated rows"} <= set(look_aheads)
        rows[name] = np.where(allowed & rows[name].notna(), rows[name], derived[name])
    return rows


def filled(rows: pd.DataFrame, look_aheads: Collection[str]) -> pd.DataFrame:
    """Gaps filled by spline where that look-ahead is allowed, and otherwise by the storm's last known value."""
    if "spline filling" in look_aheads:
        rows = rows.assign(**{name: spline_fill(rows, rows[name]).clip(lower=0) for name in MEASURED})
    return rows.assign(**rows.groupby("storm_id")[[*CATEGORIES, *MEASURED]].ffill())


def rows_by_protocol(tracks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {name: filled(variable_rows(tracks, ahead), ahead) for name, ahead in PROTOCOLS.items()}


def motion(start: np.ndarray, end: np.ndarray, hours: np.ndarray | float) -> dict[str, np.ndarray]:
    """SPEED and DIR between positions [..., 2], in whole knots and degrees as IBTrACS has them."""
    ends = *np.moveaxis(start, -1, 0), *np.moveaxis(end, -1, 0)
    speed_kt = np.round(geo.distance_km(*ends) / KM_PER_NMI / hours)
    return {"SPEED": speed_kt, "DIR": np.where(np.isnan(speed_kt), np.nan, np.round(geo.bearing_deg(*ends)) % 360)}


def availability(tracks: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """For each variable: whether it was read, derived or is absent, and how much of it is missing."""
    origin = [
        "read" if _merged(tracks, name).notna().any() else "derived" if rows[name].notna().any() else "absent"
        for name in VARIABLES
    ]
    missing_pct = (100 * rows[VARIABLES].isna().mean()).round(1).to_numpy()
    return pd.DataFrame({"variable": VARIABLES, "origin": origin, "missing_pct": missing_pct})


def _merged(tracks: pd.DataFrame, name: str) -> pd.Series:
    columns = tracks.reindex(columns=SOURCES[name])
    if name in CODES:
        codes = {text: code for code, text in enumerate(CODES[name])}
        return columns.iloc[:, 0].astype(str).str.upper().map(codes).astype(float)
    return columns.astype(float).bfill(axis=1).iloc[:, 0]


def _with_midpoints(rows: pd.DataFrame, step: pd.Timedelta) -> pd.DataFrame:
    """A row added between fixes 6 h apart, as IBTrACS adds them: positions by spline, intensity linearly."""
    gap = rows.groupby("storm_id")["time"].diff(-1) == -2 * step
    middle = rows[["storm_id", "season", *CATEGORIES]].assign(time=rows["time"] + step)
    middle[MEASURED] = (rows[MEASURED] + rows[MEASURED].shift(-1)) / 2
    rows = pd.concat([rows, middle[gap]]).sort_values(["storm_id", "time"], ignore_index=True)
    return rows.assign(**{name: spline_fill(rows, rows[name]) for name in POSITION})
