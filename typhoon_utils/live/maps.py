"""The maps of one forecast: its track, the chance of a pass, and the guidance behind it."""

from collections.abc import Callable
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import shapely
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from typhoon_utils import StudyError, geo
from typhoon_utils.live.outlook import NOTICE, percent, rough_km
from typhoon_utils.live.places import position_text
from typhoon_utils.live.simulation import STRIKE_KM, circle
from typhoon_utils.models.registry import title_of
from typhoon_utils.plots.canvas import INK, Canvas, legible, map_style
from typhoon_utils.tracks.forecasts import member_mean

if TYPE_CHECKING:
    from typhoon_utils.live.forecast import Forecast

PRINT_IN, SCREEN_IN = (9.0, 7.0), (4.0, 4.5)  # the small one's words can be read on a phone
FORECAST, PAST, TRUTH, PLACE, LANDFALL = "#b3123b", "#7b8794", "#000000", "#0b57c2", "#ffd21f"
SOURCE_COLOURS = ["#0072b2", "#e08600", "#009e73", "#8e5fbf", "#8c564b", "#3fb4e8", "#e377c2", "#8a8f00", "#666666"]
CHANCE_COLOURS = {5: "#fff3b8", 10: "#fedf8a", 20: "#fdbf6f", 40: "#fb9a63", 60: "#ee7565", 80: "#cf6a94"}
RECENT = pd.Timedelta(hours=24)  # of the past track, kept in view
PAST_SHOWN = pd.Timedelta(days=5)
PLACE_IN_VIEW_KM = 2000
MAX_SOURCES = 18
CREDIT = "Coasts and borders: GSHHG."


def draw_map(forecast: "Forecast", kind: str, *, bare: bool = False) -> Figure:
    """One of `KINDS`. A `bare` map is small, and leaves its words to the page around it."""
    if kind not in (kinds := kinds_for(forecast)):
        raise StudyError(f"This forecast has no {kind!r} map: it has {', '.join(kinds)}.")
    outlook = forecast.outlook
    with map_style():
        canvas = Canvas(*_in_view(forecast, kind), SCREEN_IN if bare else PRINT_IN)
        _draw_tracks(canvas, forecast)
        KINDS[kind](canvas, forecast)
        _mark_and_label(canvas, forecast, kind)
        if bare:
            return canvas.finish()
        title = legible(outlook.title(), legible(outlook.title(named=False), "Storm"))
        notes = [*(outlook.landfall_sentences() if kind == "track" else []), caption(forecast, kind)]
        return canvas.finish(
            title=f"{title[:45]}: {HEADINGS[kind].lower()}",
            subtitle=outlook.issued(),
            notes="\n".join([*notes, *forecast.caveats, NOTICE]),
            small_print=f"Data: {''.join(legible(letter, '?') for letter in forecast.source)}. {CREDIT}",
        )


def kinds_for(forecast: "Forecast") -> list[str]:
    possible = {"track": True, "chance": forecast.outlook.simulated is not None, "guidance": len(forecast.others) > 0}
    return [kind for kind in KINDS if possible[kind]]


def caption(forecast: "Forecast", kind: str) -> str:
    if kind == "chance":
        return (
            f"The chance that the centre passes within {STRIKE_KM} km in the next {forecast.outlook.last_h} h. "
            "Wind, rain and surge reach much further."
        )
    if kind == "guidance":
        return "Each source's latest forecast that had arrived. Faint lines are an ensemble's members."
    if forecast.outlook.simulated is None:
        return "This model gives no circles: the centre may be hundreds of kilometres from the line."
    return "The centre is inside each day's circle 7 times in 10. The storm itself is much larger."


def _draw_circles(canvas: Canvas, forecast: "Forecast") -> None:
    """Each day's circle, on the area that all the circles sweep."""
    if forecast.outlook.simulated is None:
        return
    start, best = forecast.outlook.start, forecast.best
    rings = [circle(row.lat, row.lon, row.radius70_km) for row in best.itertuples()]
    outlines = [np.column_stack([canvas.x(lon), lat]) for lat, lon in [circle(start["lat"], start["lon"], 0), *rings]]
    steps = [shapely.multipoints(np.vstack(outlines[step : step + 2])).convex_hull for step in range(len(rings))]
    for part in shapely.get_parts(shapely.union_all(steps)):
        canvas.axes.fill(*part.exterior.xy, color=FORECAST, alpha=0.09, lw=0, zorder=1)
    for ring, lead_h in zip(rings, best["lead_h"], strict=True):
        if lead_h % 24 == 0:
            canvas.line(*ring, "70% circle for each day", color=FORECAST, lw=0.7, ls="--", alpha=0.7, zorder=3)


def _draw_chances(canvas: Canvas, forecast: "Forecast") -> None:
    lat, lon, chance = forecast.outlook.chance_grid
    levels, colours = [*CHANCE_COLOURS, 100], list(CHANCE_COLOURS.values())
    canvas.axes.contourf(canvas.x(lon), lat, 100 * chance, levels, colors=colours, alpha=0.85, zorder=1)
    for (low, colour), high in zip(CHANCE_COLOURS.items(), levels[1:], strict=True):
        canvas.legend[f"{low} to {high}%"] = Patch(color=colour, alpha=0.85)


def _draw_guidance(canvas: Canvas, forecast: "Forecast") -> None:
    sources = list(forecast.others.groupby("model", sort=False))[:MAX_SOURCES]
    for number, ((name, rows), colour) in enumerate(zip(sources, cycle(SOURCE_COLOURS))):
        members = rows.dropna(subset="member").groupby("member")
        for member, (_, path) in enumerate(members):
            style: dict[str, Any] = {"lw": 0.5, "alpha": 0.25, "zorder": 2.5, "gid": f"source{number}-{member}"}
            canvas.line(path["lat"], path["lon"], color=colour, **style)
        mean = member_mean(rows)
        label = f"{legible(str(name), f'Source {number + 1}')}, {rows['age_h'].iloc[0]:.0f} h old"
        dashes = "-" if number < len(SOURCE_COLOURS) else "--"
        style = {"lw": 1.5, "ls": dashes, "zorder": 4, "gid": f"source{number}-mean", "marker": "o", "ms": 3.5}
        daily = ((mean["lead_h"] - rows["age_h"].iloc[0]) % 24 == 0).to_list()
        canvas.line(mean["lat"], mean["lon"], label, color=colour, markevery=daily, **style)
        canvas.keep_clear(mean["lat"], mean["lon"])
    ours = forecast.table.drop(forecast.best.index).groupby("model", sort=False)
    for (model, rows), dashes in zip(ours, cycle([":", "-."])):
        path = pd.concat([forecast.past.tail(1), rows])
        canvas.line(path["lat"], path["lon"], title_of(str(model)), color=INK, lw=1, ls=dashes, zorder=3)


KINDS: dict[str, Callable[[Canvas, "Forecast"], None]] = {
    "track": _draw_circles,
    "chance": _draw_chances,
    "guidance": _draw_guidance,
}
PLACE_KEYS = {"track": "Your place, closest pass", "chance": "Your place", "guidance": "Your place"}
HEADINGS = {"track": "Forecast track", "chance": "Chance of a pass", "guidance": "Other forecasts"}


def _in_view(forecast: "Forecast", kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The latitudes and longitudes that a map must hold, the start's first."""
    past, best = forecast.past, forecast.best
    tables = [past[past["time"] >= past["time"].iloc[-1] - RECENT][::-1], best, forecast.happened]
    if kind == "guidance":
        others, start_lon = forecast.others, past["lon"].iloc[-1]
        others = others.assign(lon=start_lon + geo.signed_deg(others["lon"] - start_lon))
        tables += [member_mean(others), others[["lat", "lon"]].quantile([0.01, 0.99])]
    points = [(rows["lat"], rows["lon"]) for rows in tables]
    if forecast.outlook.simulated is not None and kind != "guidance":
        # Once the storm has probably ended, its huge circles would shrink the landfall to a dot.
        lasting = best[best["lead_h"] <= forecast.outlook.lasts_h + 24]
        points += [circle(row.lat, row.lon, row.radius70_km) for row in lasting.itertuples()]
    for approach in forecast.outlook.approaches:
        if approach.distance_km < PLACE_IN_VIEW_KM:
            points.append(([approach.place.lat], [approach.place.lon]))
    lat, lon = np.hstack(points)
    return lat, lon


def _draw_tracks(canvas: Canvas, forecast: "Forecast") -> None:
    past, track, happened = forecast.past, forecast.outlook.track, forecast.happened
    past = past[past["time"] >= past["time"].iloc[-1] - PAST_SHOWN]
    canvas.line(past["lat"], past["lon"], "Past track", color=PAST, lw=1.3, marker="o", ms=2.5, zorder=5)
    name = f"Forecast ({legible(forecast.model_title, 'model')})"
    lat, lon, lasts_h = track.lat[0], track.lon[0], forecast.outlook.lasts_h
    canvas.line(lat[: lasts_h + 1], lon[: lasts_h + 1], name, color=FORECAST, lw=2.2, zorder=6, gid="forecast-line")
    if lasts_h < forecast.outlook.last_h:
        canvas.line(lat[lasts_h:], lon[lasts_h:], "If it lasts", color=FORECAST, lw=1.6, ls=":", zorder=6)
    canvas.line(lat[24::24], lon[24::24], ls="", marker="o", ms=6, color=FORECAST, mfc="white", mew=1.6, zorder=6)
    canvas.keep_clear(lat, lon)
    canvas.keep_clear(past["lat"], past["lon"])
    if len(happened):
        daily = ((happened["time"] - past["time"].iloc[-1]) % pd.Timedelta(days=1) == pd.Timedelta(0)).to_list()
        dots = {"marker": "s", "ms": 4, "markevery": daily}
        canvas.line(happened["lat"], happened["lon"], "What happened", color=TRUTH, lw=1.2, zorder=5.5, **dots)
        canvas.keep_clear(happened["lat"], happened["lon"])


def _mark_and_label(canvas: Canvas, forecast: "Forecast", kind: str) -> None:
    """In order of importance, since the first labels get the best room."""
    outlook, track = forecast.outlook, forecast.outlook.track
    canvas.mark(track.lat[0, 0], track.lon[0, 0], "Latest position", marker="o", ms=9, color=INK, mec="white")
    places = [approach for approach in outlook.approaches if canvas.holds(approach.place.lat, approach.place.lon)]
    for landfall in outlook.landfalls if kind == "track" else []:
        name, fill = ("Landfall", LANDFALL) if landfall.on_track else ("Possible landfall", "white")
        canvas.mark(landfall.lat, landfall.lon, name, marker="X", ms=10, color=fill, mec=INK)
    marked = [(approach.place.lat, approach.place.lon) for approach in places]
    for lat, lon in marked:
        canvas.mark(lat, lon, PLACE_KEYS[kind], marker="*", ms=12, color=PLACE, mec="white")
    for (name, lat, lon), hour, distance_km, chance in places:
        lines = [legible(name[:30], position_text(lat, lon))]
        if kind == "track":
            lines.append(f"{rough_km(distance_km)}, {outlook.clock(hour, '%a %H:%M')}")
        if kind == "chance":
            lines.append(percent(chance))
        canvas.label(lat, lon, "\n".join(lines), color=PLACE, weight="bold", size=8.5)
    for hour in range(0, outlook.last_h + 1, 24):
        text = outlook.clock(hour, "%a %d %b\n%H:%M" if kind == "track" else "%a %d")
        canvas.label(track.lat[0, hour], track.lon[0, hour], text, color=FORECAST if hour else INK, size=8.5)
    canvas.add_cities(besides=marked)
