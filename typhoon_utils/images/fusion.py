"""Fusion by a Laplacian pyramid that keeps wavelet detail (ConvLSTM paper, Eq. 10-12 and 26-30).

Images are [..., RGB, y, x], so one call fuses a whole batch.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import cv2
import numpy as np
import pywt

LEVELS = 2
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)[:, None, None]

Rule = Literal["smaller", "larger"]


class Level(NamedTuple):
    laplacian: np.ndarray
    details: tuple[np.ndarray, ...]  # the three high-frequency Haar bands, at half the size


def decompose(images: np.ndarray) -> tuple[np.ndarray, list[Level]]:
    """The smallest Gaussian image, and the levels from small to large (Eq. 10)."""
    gaussian, levels = images.astype(np.float32), []
    for _ in range(LEVELS):
        _, details = pywt.dwt2(gaussian, "haar")
        smaller = _each_plane(cv2.pyrDown, gaussian)
        levels.append(Level(gaussian - expand(smaller, details), details))
        gaussian = smaller
    return gaussian, levels[::-1]


def expand(smaller: np.ndarray, details: tuple[np.ndarray, ...]) -> np.ndarray:
    """Upsample by wavelet reconstruction. Haar's low band is twice the local mean."""
    return pywt.idwt2((2 * smaller, details), "haar")


def mean_gradient(images: np.ndarray) -> np.ndarray:
    """Eq. 26: the mean of sqrt((dx² + dy²) / 2) over 5 × 5 pixels and the three colours."""
    dy, dx = np.gradient(images, axis=(-2, -1))
    return _local_mean(np.sqrt((dx**2 + dy**2) / 2), 5)


def energy(images: np.ndarray) -> np.ndarray:
    """Eq. 28-29, up to a constant: absolute values over 3 × 3 pixels and the three colours."""
    return _local_mean(np.abs(images), 3)


def fuse(analog: np.ndarray, predicted: np.ndarray, rule: Rule = "smaller") -> np.ndarray:
    """Byte images that take, at each level and place, the smaller gradient or energy (Eq. 27 and 30), or the larger."""
    wins = np.less if rule == "smaller" else np.greater

    def choose(theirs: np.ndarray, ours: np.ndarray, measure: Callable = energy) -> np.ndarray:
        return np.where(wins(measure(theirs), measure(ours)), theirs, ours)

    (analog_top, analog_levels), (predicted_top, predicted_levels) = decompose(analog), decompose(predicted)
    fused = choose(analog_top, predicted_top, mean_gradient)
    for theirs, ours in zip(analog_levels, predicted_levels, strict=True):
        upsampled = expand(fused, tuple(map(choose, theirs.details, ours.details)))
        fused = _darker(upsampled, upsampled + choose(theirs.laplacian, ours.laplacian))
    return np.clip(np.round(fused), 0, 255).astype(np.uint8)


def _darker(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """The paper's contrast adjustment: the darker of two levels' pixels, or their mean if equally grey."""
    lighter_by = (GREY_WEIGHTS * (upper - lower)).sum(axis=-3, keepdims=True)
    return upper + (lower - upper) * (1 + np.sign(lighter_by)) / 2


def _local_mean(images: np.ndarray, size_px: int) -> np.ndarray:
    grey = images.sum(axis=-3, keepdims=True) / 3
    return _each_plane(lambda plane: cv2.blur(plane, (size_px, size_px), borderType=cv2.BORDER_REFLECT), grey)


def _each_plane(change: Callable[[np.ndarray], np.ndarray], images: np.ndarray) -> np.ndarray:
    planes = np.array([change(plane) for plane in images.reshape(-1, *images.shape[-2:])])
    return planes.reshape(*images.shape[:-2], *planes.shape[1:])
