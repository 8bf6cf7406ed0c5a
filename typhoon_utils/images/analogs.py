"""The search for the most similar historical moment (ConvLSTM paper, 2.2.3), for many cases at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.images.frames import Frames
from typhoon_utils.images.marker import in_view, marker_positions

MIN_SIMILARITY = 0.8
MAX_HEADING_GAP_DEG = 30
MAX_STEP_GAP_KM = 30
MAX_MARKER_GAP_PX = 1.5
MAX_PLACE_GAP_DEG = 20
HISTOGRAM_BINS = 8
NO_ANALOG = -1


@dataclass(frozen=True)
class Moments:
    """What the search compares, one entry for each storm moment."""

    lat: np.ndarray
    lon: np.ndarray
    heading_deg: np.ndarray
    step_km: np.ndarray
    marker_px: np.ndarray
    histograms: np.ndarray


def histograms(images: Sequence[np.ndarray] | np.ndarray, *, centred: bool = True) -> np.ndarray:
    """A vector for each [variable, RGB, y, x]; dot products are the variables' mean histogram correlation.

    That holds if either vector is `centred`. The other then has zeros in its empty bins.
    """
    bins, ranges = [HISTOGRAM_BINS] * 3, [0, 256] * 3
    flat = (image for variables in images for image in variables)
    counts = np.stack([cv2.calcHist(list(image), [0, 1, 2], None, bins, ranges).ravel() for image in flat])
    deviations = counts - counts.mean(axis=1, keepdims=True)
    length = np.linalg.norm(deviations, axis=1, keepdims=True) * len(images[0]) ** 0.5
    return ((deviations if centred else counts) / length).reshape(len(images), -1)


def typical_motion(fixes: pd.DataFrame) -> np.ndarray:
    """False for the steps that Tables 1 and 2 show to be rare: equatorward above 15°, east below it."""
    lat = fixes["lat"].abs()
    equatorward = lat < fixes["previous_lat"].abs()
    east = geo.signed_deg(fixes["lon"] - fixes["previous_lon"]) > 0
    return ~(((lat > 15) & equatorward) | ((lat < 15) & east)).to_numpy()


class AnalogLibrary:
    """The typical moments among the `training` frames."""

    def __init__(self, frames: Frames, training: pd.Series | np.ndarray) -> None:
        markers_px = marker_positions(frames.fixes)
        self.frames = frames
        self.rows = np.flatnonzero(np.asarray(training) & typical_motion(frames.fixes) & in_view(markers_px))
        lat, lon, heading_deg, step_km = (
            frames.fixes.iloc[self.rows][["lat", "lon", "heading_deg", "step_km"]].to_numpy().T
        )
        counts = histograms([frames.images[row] for row in self.rows], centred=False)
        self.bins = counts.any(axis=0)  # a colour map reaches few of the bins
        self.moments = Moments(lat, lon, heading_deg, step_km, markers_px[self.rows], counts[:, self.bins])

    def search(self, wanted: Moments) -> np.ndarray:
        """The frame number of each moment's analog, or `NO_ANALOG`."""
        known = self.moments
        marker_gaps = np.hypot(*(wanted.marker_px[:, None, axis] - known.marker_px[:, axis] for axis in range(2)))
        case, entry = np.nonzero(marker_gaps < MAX_MARKER_GAP_PX)
        similarity = (wanted.histograms[:, self.bins] @ known.histograms.T)[case, entry]
        heading_gap = np.abs(geo.signed_deg(wanted.heading_deg[case] - known.heading_deg[entry]))  # Eq. 19-25
        step_gap = np.abs(wanted.step_km[case] - known.step_km[entry])
        lat_gap = np.abs(wanted.lat[case] - known.lat[entry])
        lon_gap = np.abs(geo.signed_deg(wanted.lon[case] - known.lon[entry]))
        passes = (
            (similarity > MIN_SIMILARITY)
            & (heading_gap < MAX_HEADING_GAP_DEG)
            & (step_gap < MAX_STEP_GAP_KM)
            & (np.hypot(lat_gap, lon_gap) < MAX_PLACE_GAP_DEG)
        )
        # The paper's markers lie on half pixels. Unrounded, the first key would never tie and would decide alone.
        half_pixels = np.round(2 * marker_gaps[case, entry])
        order = np.lexsort((lon_gap, lat_gap, step_gap, heading_gap, -similarity, half_pixels))
        order = order[passes[order]]
        matched, first = np.unique(case[order], return_index=True)
        analogs = np.full(len(wanted.lat), NO_ANALOG)
        analogs[matched] = self.rows[entry[order[first]]]
        return analogs
