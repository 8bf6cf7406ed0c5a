"""Recursive forecasts from predicted images: the ConvLSTM paper's Models 1, 2 and 3."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from torch import nn

from typhoon_utils import geo
from typhoon_utils.images.analogs import NO_ANALOG, AnalogLibrary, Moments, histograms
from typhoon_utils.images.frames import Frames
from typhoon_utils.images.fusion import Rule, fuse
from typhoon_utils.images.marker import (
    Enhancement,
    Found,
    draw_marker,
    erase_marker,
    find_markers,
    in_view,
    marker_positions,
    next_centre,
)
from typhoon_utils.images.polynomial import MarkerPolynomial
from typhoon_utils.models.predictor import Predictor, predictors
from typhoon_utils.tracks.forecasts import forecast_table

log = logging.getLogger(__name__)
STEPS = 8


class Step(NamedTuple):
    """Six hours of a batch of forecasts."""

    lat: np.ndarray
    lon: np.ndarray
    found: np.ndarray  # the best that any variable's marker was `Found`
    analog: np.ndarray  # the frame that was fused in, or NO_ANALOG
    predicted: np.ndarray  # the network's images
    images: np.ndarray  # what it reads next


@dataclass(frozen=True)
class Recursion:
    """A network, its polynomial and, for Model 3, a library of analogs."""

    name: str
    network: nn.Module
    polynomial: MarkerPolynomial
    window: int | None = None
    library: AnalogLibrary | None = None
    enhancement: Enhancement = "equalise_value"
    redraws: bool = True  # or else the network reads its raw prediction
    rule: Rule = "smaller"
    moves_marker: bool = True  # or else a fusion changes only the background

    def fitted(self, frames: Frames, training: np.ndarray) -> "Recursion":
        """A copy whose polynomial is fitted to one-step predictions from the `training` frames."""
        weights = self.polynomial.weights
        estimates_px = np.empty((len(training), len(weights), 2))
        for cases, predictor in predictors(self.network, frames, training, window=self.window):
            estimates_px[cases], _ = find_markers(predictor.predict(), enhancement=self.enhancement)
        true_px = marker_positions(frames.fixes)[training + 1]
        return replace(self, polynomial=MarkerPolynomial.fit(estimates_px, true_px, weights))

    def rollout(self, predictor: Predictor, starts: pd.DataFrame) -> Iterator[Step]:
        """Endless steps from the fixes `starts`, which the predictor has just read."""
        lat, lon, marker_px = starts["lat"].to_numpy(), starts["lon"].to_numpy(), marker_positions(starts)
        while True:
            predicted = predictor.predict()
            estimates_px, found = find_markers(predicted, enhancement=self.enhancement)
            # With no marker, or after a step too long to have shown one, the last motion continues.
            found = np.where(in_view(marker_px), found.max(axis=1), Found.NO)
            marker_px = np.where(found[:, None] > Found.NO, self.polynomial(estimates_px), marker_px)
            images = draw_marker(erase_marker(predicted), marker_px[:, None]) if self.redraws else predicted
            analog = np.full(len(lat), NO_ANALOG)
            if self.library:
                analog = self.library.search(_moments(lat, lon, marker_px, images))
                analog[found == Found.NO] = NO_ANALOG
                if (matched := analog != NO_ANALOG).any():
                    past = self.library.frames.images[analog[matched]]
                    images[matched], marker_px[matched] = self._fuse(past, images[matched], marker_px[matched])
            lat, lon = next_centre(lat, lon, marker_px)
            yield Step(lat, lon, found, analog, predicted, images)
            predictor.feed(images)

    def steps_from(self, frames: Frames, start: int, *, steps: int) -> list[Step]:
        """One case's steps, images included."""
        [(_, predictor)] = predictors(self.network, frames, np.array([start]), window=self.window)
        return list(islice(self.rollout(predictor, frames.fixes.iloc[[start]]), steps))

    @threadpool_limits.wrap(limits=1, user_api="blas")  # NumPy's idle threads would spin on the network's cores
    def forecast(self, frames: Frames, starts: np.ndarray, *, steps: int = STEPS) -> pd.DataFrame:
        """The forecast table from the frames `starts`, with each step's `marker` status and whether it `fused`."""
        lat, lon, found, analog = np.empty((4, len(starts), steps))
        done = 0
        for cases, predictor in predictors(self.network, frames, starts, window=self.window):
            for lead, step in enumerate(islice(self.rollout(predictor, frames.fixes.iloc[starts[cases]]), steps)):
                lat[cases, lead], lon[cases, lead] = step.lat, step.lon
                found[cases, lead], analog[cases, lead] = step.found, step.analog
            if (done + len(cases)) * steps // 2500 > done * steps // 2500:
                log.info("%s: %d of %d forecasts", self.name, done + len(cases), len(starts))
            done += len(cases)
        table = forecast_table(self.name, frames.fixes.iloc[starts], lat, lon)
        status = np.array(["lost", "direct", "enhanced"])[found.astype(int).ravel()]
        return table.assign(marker=status, fused=analog.ravel() != NO_ANALOG)

    def _fuse(self, past: np.ndarray, marked: np.ndarray, marker_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fused images with their marker drawn afresh, and where it is."""
        fused = fuse(past, marked, self.rule)
        estimates_px, _ = find_markers(fused, enhancement="clahe")
        # The marker was drawn after the polynomial had corrected it; a second pass would correct it twice.
        fused_px = MarkerPolynomial.identity(self.polynomial.weights)(estimates_px)
        fused_px = np.where(np.isnan(fused_px), marker_px, fused_px) if self.moves_marker else marker_px
        return draw_marker(erase_marker(fused, marked, past), fused_px[:, None]), fused_px


def _moments(lat: np.ndarray, lon: np.ndarray, marker_px: np.ndarray, images: np.ndarray) -> Moments:
    next_lat, next_lon = next_centre(lat, lon, marker_px)
    ends = lat, lon, next_lat, next_lon
    return Moments(next_lat, next_lon, geo.bearing_deg(*ends), geo.distance_km(*ends), marker_px, histograms(images))
