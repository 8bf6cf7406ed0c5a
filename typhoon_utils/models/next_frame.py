"""Teaching an image network the next frame, through whole storms or on the paper's separate windows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from typhoon_utils import StudyError
from typhoon_utils.images.frames import Frames
from typhoon_utils.models.convlstm import as_input
from typhoon_utils.models.image_network import State, read_in_turn
from typhoon_utils.store import fingerprint

VALIDATION_LANES = 8
MIN_LANE_FRAMES = 20  # shorter lanes would seldom show the network a long history


class Batch(NamedTuple):
    """A few steps of a few lanes. The tensors are [step, lane]."""

    rows: Tensor  # the frame that is read
    fresh: Tensor  # 1 where the state is forgotten first
    scored: Tensor  # 1 where the prediction counts
    carried: dict[str, State]  # shared by the batches of these lanes: each leaves its "state" here for the next


class NextFrame:
    """Mean squared error of the next images.

    Without `window`, storms lie end to end in the lanes, the state is carried between batches of `truncation` steps
    and every step is scored. With it, each lane reads one window from a blank state and only the last step is scored,
    as in the paper.

    One storm's successive frames teach almost the same thing. So up to `turns` sets of lanes, each with its own
    state, take turns to give a batch.
    """

    def __init__(
        self,
        frames: Frames,
        training: np.ndarray,
        validation: np.ndarray,
        *,
        lanes: int,
        truncation: int = 1,
        turns: int = 1,
        window: int | None = None,
        reader: Callable = read_in_turn,
        device: torch.device,
    ) -> None:
        if not len(training) or not len(validation):
            raise StudyError("An image network needs storms with fields in both its training and validation seasons.")
        self.images = torch.from_numpy(frames.images).to(device)
        self.history, self.training, self.validation = frames.history, training, validation
        self.lanes, self.truncation, self.window, self.reader = lanes, truncation, window, reader
        self.turns = max(1, min(turns, len(training) // (lanes * MIN_LANE_FRAMES)))
        self.key = fingerprint(frames.images, self.history, training, validation, lanes, truncation, turns, window)

    def batches(self, rng: np.random.Generator) -> Sequence[Batch]:
        return self._batches(self.training, rng, self.lanes, self.turns)

    def loss(self, model: nn.Module, batch: Batch) -> Tensor:
        predictions, state = self.reader(model, self.images[batch.rows], batch.carried.get("state"), batch.fresh)
        steps = list(zip(predictions, batch.rows, batch.scored, strict=True))
        if self.window:
            steps = steps[-1:]
        else:
            batch.carried["state"] = state
        errors = [(self.frame_errors(predicted.float(), rows + 1) * scored).sum() for predicted, rows, scored in steps]
        return torch.stack(errors).sum() / batch.scored.sum().clamp(min=1)  # the last lanes may hold only padding

    def frame_errors(self, predicted: Tensor, true_rows: Tensor) -> Tensor:
        return (predicted - as_input(self.images[true_rows])).square().mean(dim=(1, 2, 3))

    def validation_loss(self, model: nn.Module) -> float:
        batches = self._batches(self.validation, np.random.default_rng(0), VALIDATION_LANES, turns=1)
        total = torch.stack([self.loss(model, batch) * batch.scored.sum() for batch in batches]).sum()
        return float(total / sum(batch.scored.sum() for batch in batches))

    def _batches(self, rows: np.ndarray, rng: np.random.Generator, lanes: int, turns: int) -> list[Batch]:
        if self.window:
            schedule = torch.from_numpy(window_schedule(self.history, rng.permutation(rows), self.window))
            return [Batch._make([*part, {}]) for part in schedule.to(self.images.device).split(lanes, dim=2)]
        schedule = torch.from_numpy(carried_schedule(rows, rng, lanes * turns))
        carried: list[dict[str, State]] = [{} for _ in range(turns)]
        return [
            Batch._make([*part, carried[turn]])
            for stretch in schedule.to(self.images.device).split(self.truncation, dim=1)
            for turn, part in enumerate(stretch.split(lanes, dim=2))
        ]


def window_schedule(history: np.ndarray, ends: np.ndarray, window: int) -> np.ndarray:
    """Rows, fresh and scored [step, lane], a lane for each window. A short history repeats its first frame."""
    back = np.arange(window)[::-1, None]
    rows = ends - np.minimum(back, history[ends] - 1)
    return np.stack([rows, rows == rows[0], np.broadcast_to(back == 0, rows.shape)])


def carried_schedule(rows: np.ndarray, rng: np.random.Generator, lanes: int) -> np.ndarray:
    """Rows, fresh and scored [step, lane]: unbroken runs of `rows`, shuffled, laid end to end and cut into lanes."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    order = np.concatenate([runs[index] for index in rng.permutation(len(runs))])
    steps = -(-len(order) // lanes)
    grid = np.resize(order, (lanes, steps)).T
    fresh = np.diff(grid, axis=0, prepend=-2) != 1
    scored = (np.arange(lanes * steps) < len(order)).reshape(lanes, steps).T
    return np.stack([grid, fresh, scored])
