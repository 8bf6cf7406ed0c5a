"""Each stage as a competent reader of the ConvLSTM paper would write it: the baselines of `run.py`.

They share the fields and the per-image helpers with the package, and the rollout its network too.
"""

from collections.abc import Iterator
from itertools import combinations

import cv2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.patches import Ellipse
from sklearn.cross_decomposition import CCA

from typhoon_utils import geo
from typhoon_utils.fields.grid import HEIGHT_DEG, storm_map, width_deg
from typhoon_utils.images import marker
from typhoon_utils.images.analogs import typical_motion
from typhoon_utils.images.frames import Frames
from typhoon_utils.images.fusion import fuse
from typhoon_utils.images.polynomial import MarkerPolynomial
from typhoon_utils.images.render import Scales, colour_map
from typhoon_utils.models.convlstm import ConvLSTM, as_bytes, as_input
from typhoon_utils.models.rollout import Recursion
from typhoon_utils.models.training import Recipe, Task, device_of


def render(patches: np.ndarray, fixes: pd.DataFrame, scales: Scales) -> np.ndarray:
    """A figure for each image. A fix's variables share its map, which is all that can be shared."""
    images = []
    for values, fix in zip(patches, fixes.itertuples(), strict=True):
        region, size = storm_map(fix.lat, fix.lon), 2 * marker.RADIUS_PX / 64
        for field, (name, (low, high)) in zip(values, scales.items(), strict=True):
            figure = plt.figure(figsize=(1, 1), dpi=64)
            axes = figure.add_axes((0, 0, 1, 1))
            options = {"cmap": colour_map(name), "vmin": low, "vmax": high, "interpolation": "nearest"}
            region.imshow(field[::-1], ax=axes, **options)
            centre = fix.previous_lon, fix.previous_lat
            axes.add_patch(Ellipse(centre, size * width_deg(fix.lat), size * HEIGHT_DEG, facecolor="black", lw=0))
            axes.set_axis_off()
            figure.canvas.draw()
            images.append(np.moveaxis(np.array(figure.canvas.buffer_rgba())[..., :3], -1, 0))
            plt.close(figure)
    return np.reshape(images, (len(fixes), len(scales), 3, 64, 64))


def selection(values: pd.DataFrame, motion: pd.DataFrame) -> pd.Series:
    grades = {}
    for size in range(1, values.shape[1] + 1):
        for group in combinations(values, size):
            x, y = CCA(1, tol=1e-10).fit_transform(values[list(group)].to_numpy(), motion.to_numpy())
            gap = np.abs(x / x.std() - y / y.std())
            grades[" ".join(group)] = np.mean((gap.min() + gap.max() / 2) / (gap + gap.max() / 2))
    return pd.Series(grades)


class PlainConvLSTM(torch.nn.Module):
    """Three textbook layers of twelve channels, and a convolution to the output."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = torch.nn.ModuleList(torch.nn.Conv2d(24, 48, 3, padding=1) for _ in range(3))
        self.head = torch.nn.Conv2d(12, 12, 3, padding=1)

    def forward(self, images: torch.Tensor, state: list | None) -> tuple[torch.Tensor, list]:
        features, state, next_state = images, state or [(torch.zeros_like(images),) * 2] * 3, []
        for gates, (hidden, memory) in zip(self.gates, state, strict=True):
            admit, keep, show, candidate = gates(torch.cat([features, hidden], 1)).chunk(4, 1)
            memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            features = show.sigmoid() * memory.tanh()
            next_state.append((features, memory))
        return self.head(features), next_state


def window_training(
    network: torch.nn.Module, frames: Frames, starts: np.ndarray, *, batch: int, rate: float, seed: int = 0
) -> Iterator[int]:
    """Eager Adam steps on ten-frame windows from a zero state, without end. Yields each step's number of windows."""
    device, rng = device_of(network), np.random.default_rng(seed)
    optimiser, starts = torch.optim.Adam(network.parameters(), rate), starts[frames.history[starts] >= 10]
    while True:
        for ends in np.array_split(rng.permutation(starts), -(-len(starts) // batch)):
            *window, target = torch.from_numpy(frames.images[ends + np.arange(-9, 2)[:, None]]).to(device)
            state = None
            for images in window:
                predicted, state = network(images.flatten(1, 2) / 255, state)
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(predicted, target.flatten(1, 2) / 255).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            yield len(ends)


def task_training(network: ConvLSTM, task: Task, recipe: Recipe) -> Iterator[None]:
    """Eager steps on a task's own batches. Yields after each."""
    optimiser = recipe.optimiser(network)
    for epoch in range(recipe.epochs):
        batches = task.batches(np.random.default_rng([recipe.seed, epoch]))
        for done, batch in enumerate(batches):
            optimiser.param_groups[0]["lr"] = recipe.rate_at((epoch + (done + 0.5) / len(batches)) / recipe.epochs)
            optimiser.zero_grad()
            task.loss(network, batch).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            yield


@torch.no_grad()
def rollout(model: Recursion, frames: Frames, training: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Model 3's positions [case, step, 2], one case at a time, with a loop over the library at each step."""
    fixes, markers_px, paths = frames.fixes, marker.marker_positions(frames.fixes), []
    rows = np.flatnonzero(training & typical_motion(fixes) & marker.in_view(markers_px))
    places = fixes[["lat", "lon", "heading_deg", "step_km"]].to_numpy().tolist()
    library = [(row, *markers_px[row].tolist(), *places[row], _histograms(frames.images[row])) for row in rows]
    for start in starts:
        state, (lat, lon), marker_px = None, places[start][:2], markers_px[start]
        for images in frames.images[start - frames.history[start] + 2 : start]:
            _, state = model.network(as_input(torch.from_numpy(images[None])), state)
        images = frames.images[start]
        for _ in range(8):
            output, state = model.network(as_input(torch.from_numpy(images[None])), state)
            predicted = as_bytes(output).numpy()[0]
            estimates_px, found = marker.find_markers(predicted, enhancement="equalise_value")
            background = marker.erase_marker(predicted)
            if found.any() and marker.in_view(marker_px):
                marker_px = model.polynomial(estimates_px[None])[0]
                marked = marker.draw_marker(background, marker_px)
                if (row := _analog(library, lat, lon, marker_px, _histograms(marked))) is not None:
                    fused = fuse(frames.images[row], marked)
                    estimates_px, found = marker.find_markers(fused, enhancement="clahe")
                    if found.any():
                        marker_px = MarkerPolynomial.identity(model.polynomial.weights)(estimates_px[None])[0]
                    background = marker.erase_marker(fused, marked, frames.images[row])
            lat, lon = marker.next_centre(lat, lon, marker_px)
            images = marker.draw_marker(background, marker_px)
            paths.append((lat, lon))
    return np.reshape(paths, (len(starts), 8, 2))


def _histograms(images: np.ndarray) -> list[np.ndarray]:
    return [cv2.calcHist(list(image), [0, 1, 2], None, [8] * 3, [0, 256] * 3).ravel() for image in images]


def _analog(library: list[tuple], lat: float, lon: float, marker_px: np.ndarray, histograms: list) -> int | None:
    ends = lat, lon, *marker.next_centre(lat, lon, marker_px)
    wanted = *marker_px.tolist(), *map(float, (*ends[2:], geo.bearing_deg(*ends), geo.distance_km(*ends)))
    passed = []
    for row, *known, theirs in library:
        x, y, lat_gap, lon_gap, turn, step_gap = (abs(ours - other) for ours, other in zip(wanted, known, strict=True))
        marker_gap, turn = (x * x + y * y) ** 0.5, min(turn, 360 - turn)
        if marker_gap < 1.5 and turn < 30 and step_gap < 30 and lat_gap**2 + lon_gap**2 < 400:
            pairs = zip(histograms, theirs, strict=True)
            similarity = sum(cv2.compareHist(*pair, cv2.HISTCMP_CORREL) for pair in pairs) / len(theirs)
            if similarity > 0.8:
                passed.append((round(2 * marker_gap), -similarity, turn, step_gap, lat_gap, lon_gap, row))
    return min(passed)[-1] if passed else None
