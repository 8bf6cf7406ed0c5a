"""The black disc that marks the previous centre: where it goes, and how it is found again."""

from enum import IntEnum
from typing import Any, Literal

import cv2
import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.fields.grid import HEIGHT_DEG, SIZE_PX, width_deg

CENTRE_PX = SIZE_PX / 2
RADIUS_PX = 3.0
BORDER_PX = 4  # the paper searches [4:60, 4:60]
BLACK = 10
DARK = 150
MIN_CONTRAST = 25  # equalising makes a dark spot of any noise, so the raw image must hold one too
MAX_SIDE_PX = 24
ZOOM = 4  # contours follow whole pixels; zooming resolves 2.5 km rather than 10
MAX_LAT = 84.0  # keeps an image clear of the pole

Enhancement = Literal["equalise_rgb", "equalise_value", "clahe"]


class Found(IntEnum):
    NO = 0
    DIRECTLY = 1
    ENHANCED = 2


def marker_positions(fixes: pd.DataFrame) -> np.ndarray:
    """Pixel (x, y) of the previous centre in each fix's image; NaN where there is none."""
    lat, lon = fixes["lat"].to_numpy(), fixes["lon"].to_numpy()
    x = geo.signed_deg(fixes["previous_lon"].to_numpy() - lon) / width_deg(lat)
    y = (lat - fixes["previous_lat"].to_numpy()) / HEIGHT_DEG
    return CENTRE_PX + SIZE_PX * np.stack([x, y], axis=-1)


def next_centre(lat: np.ndarray, lon: np.ndarray, marker_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 17-18: the centre of an image whose marker, at `marker_px` [..., 2], stands for `lat`, `lon`."""
    x, y = np.moveaxis((marker_px - CENTRE_PX) / SIZE_PX, -1, 0)
    next_lat = np.clip(lat + y * HEIGHT_DEG, -MAX_LAT, MAX_LAT)
    return next_lat, (lon - x * width_deg(next_lat)) % 360


def in_view(marker_px: np.ndarray) -> np.ndarray:
    return np.all(np.abs(marker_px - CENTRE_PX) <= CENTRE_PX - BORDER_PX, axis=-1)


def draw_marker(images: np.ndarray, marker_px: np.ndarray) -> np.ndarray:
    """Byte images [..., RGB, y, x] with a smooth-edged disc at `marker_px` [..., 2]; none where it is NaN."""
    centres = np.arange(SIZE_PX, dtype=np.float32) + 0.5
    offset = centres - np.nan_to_num(marker_px, nan=-SIZE_PX).astype(np.float32)[..., None]
    distance = np.sqrt(offset[..., 0, None, :] ** 2 + offset[..., 1, :, None] ** 2)
    light = np.clip(distance - RADIUS_PX + 0.5, 0, 1)
    return (images * light[..., None, :, :] + np.float32(0.5)).astype(np.uint8)


def erase_marker(images: np.ndarray, *sources: np.ndarray) -> np.ndarray:
    """Byte images at full value again, which lifts the marker and its blur and keeps the colours beneath.

    Black pixels have no colour left. They take the mean of those `sources` that are not black there
    (section 2.2.4), or else white.
    """
    summed = sum(np.where(_value(source) < BLACK, np.float32(0), source) for source in sources)
    # Scaling to full value makes a mean of that sum, and white of the trace that is added to it.
    colours = np.where(_value(images) < BLACK, np.float32(1e-3) + summed, images)
    return (colours * (255 / _value(colours)) + np.float32(0.5)).astype(np.uint8)


def find_markers(images: np.ndarray, *, enhancement: Enhancement) -> tuple[np.ndarray, np.ndarray]:
    """Pixel positions [..., 2] of the markers in byte images [..., RGB, y, x], and how each was `Found`.

    The marker is the centre of the minimum rectangle round the dark contour on the V channel. An image
    with nothing dark is enhanced first. A position is NaN if there is no compact spot.
    """
    inner = images[..., BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]
    values = _value(inner)[..., 0, :, :]
    positions = np.full((*images.shape[:-3], 2), np.nan)
    found = np.full(images.shape[:-3], Found.NO)
    for index in np.ndindex(found.shape):
        value = values[index]
        darkest, typical = int(value.min()), int(value.mean())
        if typical - darkest < MIN_CONTRAST:
            continue
        if darkest < DARK and (centre := _spot_centre(value, (darkest + typical) / 2)):
            positions[index], found[index] = centre, Found.DIRECTLY
        elif centre := _spot_centre(*_enhance(inner[index], value, enhancement)):
            positions[index], found[index] = centre, Found.ENHANCED
    return positions + BORDER_PX, found


def dark_rectangle(value: np.ndarray, level: float) -> Any:
    """The smallest rectangle round the largest spot below the level: centre, sides and angle, in zoomed pixels."""
    zoomed = cv2.resize(value, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_LINEAR)
    _, dark = cv2.threshold(zoomed, level, 255, cv2.THRESH_BINARY_INV)
    contours, _ = cv2.findContours(dark, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.minAreaRect(max(contours, key=cv2.contourArea)) if contours else None


def _value(images: np.ndarray) -> np.ndarray:
    """HSV's V channel, which is the largest of R, G and B."""
    return images.max(axis=-3, keepdims=True)


def _enhance(image: np.ndarray, value: np.ndarray, enhancement: Enhancement) -> tuple[np.ndarray, float]:
    """An enhanced V channel, and the level below which lies about twice a marker's area."""
    if enhancement == "equalise_rgb":
        value = np.max([cv2.equalizeHist(np.ascontiguousarray(channel)) for channel in image], axis=0)
    elif enhancement == "equalise_value":
        value = cv2.equalizeHist(value)
    else:
        value = cv2.createCLAHE(clipLimit=2.0, tileGridSize=(2, 2)).apply(value)
    area_px = int(2 * np.pi * RADIUS_PX**2)
    return value, float(np.partition(value.ravel(), area_px)[area_px])


def _spot_centre(value: np.ndarray, level: float) -> tuple[float, float] | None:
    if not (rectangle := dark_rectangle(value, level)):
        return None
    (x, y), sides, _ = rectangle
    if min(sides) < ZOOM or max(sides) > MAX_SIDE_PX * ZOOM:
        return None
    return (x + 0.5) / ZOOM, (y + 0.5) / ZOOM
