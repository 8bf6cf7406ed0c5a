"""Fields to images [..., variable, RGB, y, x], as arrays.

Every field colour has full value (V = 1 in HSV), so only the black marker darkens an image.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap

from typhoon_utils.fields.grid import SIZE_PX, patches
from typhoon_utils.fields.variables import CIRCULAR, Fields
from typhoon_utils.images.marker import draw_marker, marker_positions

LAND_RGB = (1.0, 1.0, 0.85)
COLOURS = 255
SCALE_FIXES = 400

Scales = dict[str, tuple[float, float]]


@cache
def colour_map(variable: str) -> Colormap:
    """Blue-white-red, or a hue wheel for directions; pale, so that a blur of colours stays bright."""
    rgb = colormaps["hsv" if variable in CIRCULAR else "bwr"](np.linspace(0, 1, COLOURS))[:, :3]
    return ListedColormap((1 + rgb / rgb.max(axis=1, keepdims=True)) / 2).with_extremes(bad=LAND_RGB)


def fit_scales(fields: Fields, training: pd.DataFrame, variables: Sequence[str], *, contrast: float = 1.0) -> Scales:
    """Each variable's colour range: its 0.5th to 99.5th percentile around evenly spaced training fixes.

    A `contrast` of 0.5 makes the range twice as wide, and so the colours paler.
    """
    spaced = training.iloc[:: 1 + len(training) // SCALE_FIXES]
    values = np.concatenate(list(patches(fields, spaced, variables)))
    lows, highs = np.nanpercentile(values, [0.5, 99.5], axis=(0, 2, 3))
    margins = (highs - lows) * (1 / contrast - 1) / 2
    limits = zip((lows - margins).tolist(), (highs + margins).tolist(), strict=True)
    return {
        name: (0.0, 360.0) if name in CIRCULAR else (low, max(high, low + 1e-9))
        for name, (low, high) in zip(variables, limits, strict=True)
    }


def colour(values: np.ndarray, scales: Scales) -> np.ndarray:
    """Byte images [fix, variable, RGB, y, x] of patches [fix, variable, y, x]; NaN takes the land colour."""
    images = np.empty((*values.shape[:2], 3, *values.shape[2:]), np.uint8)
    for index, (name, (low, high)) in enumerate(scales.items()):
        palette = np.round(255 * np.vstack([colour_map(name)(np.arange(COLOURS))[:, :3], LAND_RGB])).astype(np.uint8)
        shade = np.clip((values[:, index] - low) * (COLOURS / (high - low)), 0, COLOURS - 1)
        shade = np.where(np.isnan(shade), COLOURS, shade).astype(np.intp)
        for channel in range(3):
            images[:, index, channel] = palette[:, channel].take(shade)
    return images


def render(fields: Fields, fixes: pd.DataFrame, scales: Scales) -> np.ndarray:
    """One marked byte image per fix and variable of `scales`."""
    images = np.empty((len(fixes), len(scales), 3, SIZE_PX, SIZE_PX), np.uint8)
    markers_px, done = marker_positions(fixes), 0
    for values in patches(fields, fixes, list(scales)):
        batch = slice(done, done + len(values))
        images[batch] = draw_marker(colour(values, scales), markers_px[batch, None])
        done = batch.stop
    return images


def render_blank(fixes: pd.DataFrame, variables: int) -> np.ndarray:
    """The same markers on white."""
    marked = draw_marker(np.full((1, 1, 1, SIZE_PX, SIZE_PX), 255, np.uint8), marker_positions(fixes)[:, None])
    return np.tile(marked, (1, variables, 3, 1, 1))
