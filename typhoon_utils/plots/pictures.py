"""Storm-centred images."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, Patch

from typhoon_utils import geo
from typhoon_utils.fields.grid import HEIGHT_DEG, SIZE_PX, storm_map, width_deg
from typhoon_utils.fields.variables import Fields, describe
from typhoon_utils.images.marker import RADIUS_PX
from typhoon_utils.images.render import LAND_RGB, Scales, colour_map

MESH_POINTS = 129


def draw_field(
    axes: Axes, fields: Fields, fix: pd.DataFrame, variable: str, limits: tuple[float, float], *, coasts: bool = False
) -> QuadMesh:
    """One image drawn the paper's way, by Basemap. `fix` is a table of one row."""
    lat, lon, previous_lat, previous_lon = fix[["lat", "lon", "previous_lat", "previous_lon"]].to_numpy()[0]
    region = storm_map(lat, lon, resolution="l" if coasts else None)
    lons, lats = region.makegrid(MESH_POINTS, MESH_POINTS)
    values = fields.sample(fix, lats[None], lons[None] % 360, [variable])[0, 0]
    mesh = region.pcolormesh(lons, lats, values, cmap=colour_map(variable), vmin=limits[0], vmax=limits[1], ax=axes)
    mesh.set_rasterized(True)  # or a PDF would hold a shape for each cell
    size = 2 * RADIUS_PX / SIZE_PX
    centre = float(lon + geo.signed_deg(previous_lon - lon)), previous_lat
    axes.add_patch(Ellipse(centre, size * float(width_deg(lat)), size * HEIGHT_DEG, facecolor="black", lw=0))
    if coasts:
        region.drawcoastlines(linewidth=0.5, color="#555555", ax=axes)
        region.drawparallels(range(-80, 81, 5), labels=[1, 0, 0, 0], linewidth=0.3, fontsize=7, ax=axes)
        region.drawmeridians(range(0, 360, 5), labels=[0, 0, 0, 1], linewidth=0.3, fontsize=7, ax=axes)
    return mesh


def field_maps(fields: Fields, fix: pd.DataFrame, scales: Scales, title: str) -> Figure:
    columns = min(len(scales), 4)
    rows = -(-len(scales) // columns)
    figure, grid = plt.subplots(rows, columns, figsize=(max(2.8 * columns, 6), 3.2 * rows + 0.6), squeeze=False)
    for axes, (variable, limits) in zip(grid.flat, scales.items(), strict=False):
        axes.grid(False)
        mesh = draw_field(axes, fields, fix, variable, limits, coasts=True)
        axes.set_box_aspect(1)
        axes.set_title(variable)
        figure.colorbar(
            mesh, ax=axes, location="bottom", pad=0.1, shrink=0.9, label="{} ({})".format(*describe(variable))
        )
    for axes in grid.flat[len(scales) :]:
        axes.remove()
    figure.get_layout_engine().set(wspace=0.12)  # type: ignore[union-attr,call-arg]
    figure.suptitle(title, parse_math=False)
    _legend(figure)
    return figure


def image_grid(rows: Mapping[str, np.ndarray], variables: Sequence[str], title: str) -> Figure:
    """Byte images [variable, RGB, y, x] side by side: a row for each variable, a column for each label."""
    size = max(1.5 * len(rows) + 0.5, 6.5), 1.5 * len(variables) + 1.1
    figure, grid = plt.subplots(len(variables), len(rows), figsize=size, squeeze=False)
    for column, (label, images) in zip(grid.T, rows.items(), strict=True):
        column[0].set_title(label, fontsize=9)
        for axes, image in zip(column, images, strict=True):
            axes.imshow(np.moveaxis(image, 0, -1), interpolation="none")
            axes.set(xticks=[], yticks=[])
    for axes, variable in zip(grid[:, 0], variables, strict=True):
        axes.set_ylabel(variable)
    figure.suptitle(title, parse_math=False)
    _legend(figure)
    return figure


def _legend(figure: Figure) -> None:
    keys = {"previous centre": "black", "low": "#8080ff", "high": "#ff8080", "land or no data": to_hex(LAND_RGB)}
    handles = [Patch(facecolor=colour, edgecolor="grey", label=label) for label, colour in keys.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, title="1300 km square, north up", frameon=False)
