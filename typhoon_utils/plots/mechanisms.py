"""Pictures of one step of a method, for the notebooks that teach it."""

from collections.abc import Mapping
from typing import Any

import cv2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon

from typhoon_utils import geo
from typhoon_utils.fields import steering
from typhoon_utils.fields.variables import Fields
from typhoon_utils.images import fusion, marker

RED, BLUE = "#c62828", "#0072b2"


def marker_search(image: np.ndarray) -> Figure:
    """The steps from one byte image [RGB, y, x] to the storm's motion."""
    value, (figure, grid) = image.max(axis=0), _panels(1, 4, size=2.5)
    inner = value[marker.BORDER_PX : -marker.BORDER_PX, marker.BORDER_PX : -marker.BORDER_PX]
    level = (int(inner.min()) + int(inner.mean())) / 2
    _draw(grid[0, 0], image, "1. the image")
    _draw(grid[0, 1], value, "2. its V channel", cmap="gray", vmin=0, vmax=255)
    _draw(grid[0, 2], value, "3. contour and rectangle, enlarged", cmap="gray", vmin=0, vmax=255)
    _draw(grid[0, 3], image, "4. the step, by Eq. 17-18")
    if rectangle := marker.dark_rectangle(inner, level):
        corners = (cv2.boxPoints(rectangle) + 0.5) / marker.ZOOM + marker.BORDER_PX
        x, y = corners.mean(axis=0)
        grid[0, 2].contour(*[np.arange(len(value)) + 0.5] * 2, value, [level], colors=BLUE)
        grid[0, 2].add_patch(Polygon(corners, fill=False, edgecolor=RED, lw=1.5))
        grid[0, 2].plot(x, y, "+", color=RED, ms=10)
        grid[0, 2].set(xlim=(x - 8, x + 8), ylim=(y + 8, y - 8))
        arrow = {"arrowstyle": "-|>", "color": "#009e73", "lw": 2, "shrinkA": 0, "shrinkB": 0}
        grid[0, 3].annotate("", (marker.CENTRE_PX, marker.CENTRE_PX), (x, y), arrowprops=arrow)
    return figure


def network_maps(image: np.ndarray, maps: Mapping[str, np.ndarray]) -> Figure:
    """A byte image [RGB, y, x], and maps [y, x] from inside the network as it reads that image."""
    figure, [(first, *others)] = _panels(1, 1 + len(maps), size=2.5)
    figure.set_figheight(3.2)
    figure.colorbar(_draw(first, image, "the image"), ax=first, location="bottom").ax.set_visible(False)  # lines it up
    for axes, (title, values) in zip(others, maps.items(), strict=True):
        figure.colorbar(_draw(axes, values, title, cmap="viridis"), ax=axes, location="bottom", shrink=0.85)
    return figure


def pyramid_levels(images: Mapping[str, np.ndarray]) -> Figure:
    """A row for each byte image [RGB, y, x]: its smallest Gaussian level, and the energy that each level adds."""
    figure, grid = _panels(len(images), 2 + 2 * fusion.LEVELS, size=1.7)
    for row, (label, image) in zip(grid, images.items(), strict=True):
        top, levels = fusion.decompose(image)
        _draw(row[0], image, "image, 64 px")
        _draw(row[1], top.round().astype(np.uint8), f"top level, {top.shape[-1]} px")
        row[0].set_ylabel(label)
        for (left, right), level in zip(row[2:].reshape(-1, 2), levels, strict=True):
            detail, added = np.mean([*map(fusion.energy, level.details)], axis=0)[0], fusion.energy(level.laplacian)[0]
            _draw(left, detail, f"wavelet detail, {len(detail)} px", cmap="gray_r", vmin=0, vmax=50)
            _draw(right, added, f"Laplacian, {len(added)} px", cmap="gray_r", vmin=0, vmax=50)
    for axes in grid[1:].flat:
        axes.set_title("")
    return figure


def steering_rings(fields: Fields, fix: pd.DataFrame) -> Figure:
    """The 10 m wind around one fix, and what is left of it after averaging on each band of rings."""
    east_km, north_km = np.meshgrid(*[np.linspace(-1150, 1150, 24)] * 2)
    points = geo.displace(fix["lat"].item(), fix["lon"].item(), east_km[None], north_km[None])
    figure, (winds, means) = plt.subplots(1, 2, figsize=(9.5, 4.5))
    winds.quiver(east_km, north_km, *fields.sample(fix, *points, ["u10", "v10"])[0], color="#55626f", pivot="middle")
    arrows = {"the storm's last step": (complex(fix["east_km"].item(), fix["north_km"].item()), "black")}
    flows = steering.ring_flows(fields, fix, ["u10"])[0, 0, :, 0]
    for radii_km, flow, colour in zip(steering.BANDS_KM, flows, (RED, "#e67e00", BLUE), strict=True):
        for radius_km in radii_km:
            winds.add_patch(Circle((0, 0), radius_km, fill=False, edgecolor=colour, lw=0.8))
        arrows[f"mean wind at {radii_km[0]}-{radii_km[-1]} km"] = flow, colour
    for label, (flow, colour) in arrows.items():
        means.plot([0, flow.real], [0, flow.imag], "-o", markevery=[1], color=colour, label=label)
    winds.set(title="10 m wind, and the rings", xlabel="east (km)", ylabel="north (km)", aspect=1)
    means.set(title="over six hours", xlabel="east (km)", ylabel="north (km)")
    means.axis("equal")
    means.legend()
    return figure


def _panels(rows: int, columns: int, *, size: float) -> tuple[Figure, np.ndarray]:
    return plt.subplots(rows, columns, figsize=(size * columns, size * rows + 0.3), squeeze=False)


def _draw(axes: Axes, image: np.ndarray, title: str, **shades: Any) -> Any:
    height, width = image.shape[-2:]
    axes.set_title(title, fontsize=9)
    axes.set(xticks=[], yticks=[])
    pixels = np.moveaxis(image, 0, -1) if image.ndim == 3 else image
    return axes.imshow(pixels, extent=(0, width, height, 0), interpolation="none", **shades)
