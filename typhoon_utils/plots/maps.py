"""Tracks on Basemap maps."""

from collections.abc import Sequence
from itertools import cycle

import folium
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.basemap import Basemap

from typhoon_utils import geo
from typhoon_utils.models.registry import title_of
from typhoon_utils.tracks.basins import BASINS, home_basin

MARGIN_DEG = 2.0
ASPECT = 1.5
LINE_COLOURS = ("#0072b2", "#e67e00", "#009e73", "#c62828", "#8e5fbf", "#7f7f7f", "#56b4e9", "#8c564b")


def draw_region(axes: Axes, lat: pd.Series, lon: pd.Series) -> Basemap:
    """A plate carrée map around the points, `ASPECT` times as wide as it is high. Plot in degrees east."""
    half_height = min(max(lat.max() - lat.min(), (lon.max() - lon.min()) / ASPECT) / 2 + MARGIN_DEG, 85)
    middle_lat = np.clip((lat.min() + lat.max()) / 2, half_height - 85, 85 - half_height)
    middle_lon, half_width = (lon.min() + lon.max()) / 2, ASPECT * half_height
    west, east = middle_lon - half_width, middle_lon + half_width
    south, north = middle_lat - half_height, middle_lat + half_height
    region = Basemap(west, south, east, north, resolution="l" if half_width < 25 else "c", ax=axes)
    region.drawmapboundary(fill_color="#eef5fb", linewidth=0.5)
    region.fillcontinents(color="#e4dfd0", lake_color="#eef5fb")
    lines = {"color": "#b5c0cb", "linewidth": 0.5, "fontsize": 8}
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10])
    region.drawparallels(ticks.tick_values(south, north), labels=[1, 0, 0, 0], **lines)
    region.drawmeridians(ticks.tick_values(west, east), labels=[0, 0, 0, 1], **lines)
    return region


def near(lon: pd.Series, reference_lon: float) -> np.ndarray:
    """Longitudes within 180° of the reference, so that no line jumps across the map."""
    return reference_lon + geo.signed_deg(lon - reference_lon)


def tracks_map(fixes: pd.DataFrame, group: str, title: str) -> Figure:
    """Every storm, coloured by the column `group`."""
    figure, axes = plt.subplots(figsize=(9, 6.2))
    west, east, south, north = BASINS[home_basin(fixes)].box
    fixes = fixes.assign(lon=near(fixes["lon"], (west + east) / 2))
    draw_region(axes, fixes["lat"].clip(south, north), fixes["lon"].clip(west, east))
    for (name, rows), colour in zip(fixes.groupby(group), sns.color_palette("colorblind"), strict=False):
        lines = [storm[["lon", "lat"]].to_numpy() for _, storm in rows.groupby("storm_id")]
        label = f"{name} ({len(lines)} storms)"
        axes.add_collection(
            LineCollection(lines, colors=colour, linewidths=0.8, alpha=0.8, label=label, zorder=3 + 1 / len(lines))
        )
    axes.legend(loc="lower right")
    axes.set_title(title)
    return figure


def lead_maps(errors: pd.DataFrame, track: pd.DataFrame, leads_h: Sequence[int], title: str) -> Figure:
    """For each lead, one model's forecasts of one storm joined in time order (the paper's Figures 10 and 11)."""
    figure, grid = plt.subplots(2, 2, figsize=(9.5, 7.2))
    origin_lon = track["lon"].iloc[0]
    track, shown = (
        rows.assign(lon=near(rows["lon"], origin_lon)) for rows in (track, errors[errors["lead_h"].isin(leads_h)])
    )
    points = pd.concat([track, shown])
    for axes, lead_h in zip(grid.flat, leads_h, strict=True):
        draw_region(axes, points["lat"], points["lon"])
        rows = shown[shown["lead_h"] == lead_h]
        verified = track[track["time"].isin(rows["time"])]
        axes.plot(track["lon"], track["lat"], ".-", color="#0072b2", ms=4, lw=1, label="best track")
        axes.plot(
            verified["lon"], verified["lat"], ".-", color="#e0a800", ms=5, label="best track at the forecast times"
        )
        axes.plot(rows["lon"], rows["lat"], ".-", color="#c62828", ms=5, lw=1, label="forecast")
        axes.set_title(
            f"{lead_h} h: mean error {rows['error_km'].mean():.0f} km" if len(rows) else f"{lead_h} h: no cases"
        )
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(title, parse_math=False)
    figure.get_layout_engine().set(wspace=0.1, hspace=0.08)  # type: ignore[union-attr,call-arg]
    return figure


def lines_map(lines: dict[str, pd.DataFrame], title: str) -> Figure:
    """Named tracks, each with `lat` and `lon`, on one map."""
    figure, axes = plt.subplots(figsize=(8.5, 6.1))
    lines = _side_by_side(lines)
    draw_region(axes, *(pd.concat(lines.values())[name] for name in ("lat", "lon")))
    for (name, line), colour in zip(lines.items(), cycle(LINE_COLOURS)):
        axes.plot(line["lon"], line["lat"], ".-", color=colour, ms=5, lw=1, label=name)
    figure.legend(loc="outside lower center", ncols=min(len(lines), 4))
    axes.set_title(title, parse_math=False)
    return figure


def interactive_map(lines: dict[str, pd.DataFrame], title: str) -> folium.Map:
    """The same as `lines_map`, in folium. Its tiles and scripts come from the internet when it is opened."""
    chart, lines = folium.Map(control_scale=True), _side_by_side(lines)
    for (name, line), colour in zip(lines.items(), cycle(LINE_COLOURS)):
        layer = folium.FeatureGroup(f'<span style="color:{colour}">●</span> {as_text(name)}').add_to(chart)
        folium.PolyLine(line[["lat", "lon"]].to_numpy(), color=colour, weight=3, tooltip=as_text(name)).add_to(layer)
    folium.LayerControl(collapsed=False).add_to(chart)
    points = pd.concat(lines.values())[["lat", "lon"]]
    chart.fit_bounds([(points.min() - 1).tolist(), (points.max() + 1).tolist()])
    style = (
        "position:fixed;bottom:2em;left:10%;right:10%;z-index:1000;background:#fffe;padding:.5em;font:14px sans-serif"
    )
    chart.get_root().html.add_child(folium.Element(f'<div style="{style}">{as_text(title)}</div>'))  # type: ignore[attr-defined]
    return chart


def as_text(text: str) -> str:
    """Character references, which stay text in HTML, in JavaScript's strings and in folium's templates alike."""
    return "".join(
        character if character.isalnum() or character == " " else f"&#{ord(character)};" for character in text
    )


def _side_by_side(lines: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    origin_lon = next(iter(lines.values()))["lon"].iloc[0]
    return {name: line.assign(lon=near(line["lon"], origin_lon)) for name, line in lines.items()}


def forecast_panels(forecasts: pd.DataFrame, fixes: pd.DataFrame, cases: pd.DataFrame, title: str) -> Figure:
    """One panel a case: the track, and a forecast with its circles as far as the case's `lead_h`."""
    figure, grid = plt.subplots(2, 2, figsize=(9.5, 7.2))
    for axes, case in zip(grid.flat, cases.itertuples(), strict=False):
        track = fixes[
            (fixes["storm_id"] == case.storm_id)
            & fixes["time"].between(case.init_time - pd.Timedelta(days=2), case.time)
        ]
        ahead = forecasts[(forecasts["storm_id"] == case.storm_id) & (forecasts["init_time"] == case.init_time)]
        draw_forecast(
            axes,
            track[track["time"] <= case.init_time],
            ahead[ahead["lead_h"] <= case.lead_h],
            {"what happened": track[track["time"] >= case.init_time]},
        )
        axes.set_title(f"{case.storm_id}, {case.init_time:%Y-%m-%d %H} UTC: {case.error_km:.0f} km", parse_math=False)
    for axes in grid.flat[len(cases) :]:
        axes.remove()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(title)
    figure.get_layout_engine().set(wspace=0.1, hspace=0.08)  # type: ignore[union-attr,call-arg]
    return figure


def draw_forecast(axes: Axes, past: pd.DataFrame, forecast: pd.DataFrame, others: dict[str, pd.DataFrame]) -> None:
    """The past track, one forecast with a circle for each day, and other lines for comparison."""
    lines = _side_by_side(
        {"past track": past, f"{title_of(forecast['model'].iloc[0])} forecast": pd.concat([past.tail(1), forecast])}
        | others
    )
    daily = list(lines.values())[1].query("lead_h % 24 == 0")
    circles = [circle(*row) for row in daily.reindex(columns=["lat", "lon", "radius70_km"]).dropna().to_numpy()]
    draw_region(axes, *(pd.concat([*lines.values(), *circles])[name] for name in ("lat", "lon")))
    for index, ((name, line), colour) in enumerate(zip(lines.items(), cycle(LINE_COLOURS))):
        style = {"ms": 5, "lw": 1.8, "zorder": 5} if index < 2 else {"ms": 3, "lw": 1}
        axes.plot(line["lon"], line["lat"], ".-", color=colour, label=name, **style)
    for index, ring in enumerate(circles):
        axes.plot(ring["lon"], ring["lat"], "--", color=LINE_COLOURS[1], lw=0.8, label=None if index else "70% circles")
    for row in daily.itertuples():
        axes.annotate(
            f"{row.lead_h:.0f} h", (row.lon, row.lat), (4, 4), textcoords="offset points", fontsize=8, zorder=6
        )


def circle(lat: float, lon: float, radius_km: float) -> pd.DataFrame:
    bearing = np.linspace(0, 2 * np.pi, 73)
    ring_lat, ring_lon = geo.displace(lat, lon, radius_km * np.sin(bearing), radius_km * np.cos(bearing))
    return pd.DataFrame({"lat": ring_lat, "lon": near(pd.Series(ring_lon), lon)})
