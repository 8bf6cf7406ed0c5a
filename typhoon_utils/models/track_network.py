"""A network that reads the last nine steps and gives every lead at once, so that errors do not feed back."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from typhoon_utils import StudyError
from typhoon_utils.models.network_model import NetworkModel
from typhoon_utils.models.track_inputs import STEP_SCALE_KM, examples, recent_steps, table_from_offsets
from typhoon_utils.store import fingerprint
from typhoon_utils.storms import Storms
from typhoon_utils.tracks.basins import home_basin, mirrored
from typhoon_utils.tracks.forecasts import LEADS_H

OUTPUTS = 2 * len(LEADS_H)
BATCH_CASES = 256

Network = Callable[[Tensor], Tensor]


class TrackNetwork(NetworkModel):
    """A subclass's `build` returns a network from steps [case, 9, 10] to outputs [case, 40].

    The outputs are, for each lead, the change east and north to the last step's speed, in 100 km per six hours.
    """

    weight_decay: float = 0.3
    basin = "WP"  # where it learnt: `fit` sets it

    def fit(self, training: Storms, validation: Storms) -> Self:
        self.basin = home_basin(training.fixes)
        self.learn(self.new_network(self.build), TrackTask(training, validation, device=self.device))
        return self

    def forecast(self, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
        return table_from_offsets(self.name, storms.at(cases), self.predict(storms, cases))

    def predict(self, storms: Storms, cases: pd.DataFrame) -> np.ndarray:
        """Offsets [case, lead, 2] in km."""
        steps = torch.from_numpy(recent_steps(storms, cases, self.basin)).to(self.device)
        with torch.no_grad():
            mean_km = offsets_km(self.network(), steps).mean(dim=0)
        return mirrored(mean_km.cpu().numpy(), self.basin)


def offsets_km(network: Network, steps: Tensor) -> Tensor:
    """Offsets [member, case, lead, 2]. An ensemble puts its members on a first axis."""
    outputs = network(steps)
    if not isinstance(outputs, Tensor) or outputs.ndim > 3 or outputs.shape[-2:] != (len(steps), OUTPUTS):
        found = list(outputs.shape) if isinstance(outputs, Tensor) else f"a {type(outputs).__name__}"
        raise StudyError(f"For {len(steps)} cases a track network must return [{len(steps)}, {OUTPUTS}], not {found}.")
    change = outputs.float().reshape(-1, len(steps), len(LEADS_H), 2)
    return STEP_SCALE_KM * _step_counts(steps)[:, None] * (steps[:, -1:, :2] + change)


class TrackTask:
    """Mean position error in km per six hours of lead, so that short and long leads count alike."""

    def __init__(self, training: Storms, validation: Storms, *, device: torch.device) -> None:
        basin = home_basin(training.fixes)
        arrays = *examples(training, basin), *examples(validation, basin)
        self.key = fingerprint(*arrays)
        self.steps, self.true_km, self.held_steps, self.held_km = (
            torch.from_numpy(array).to(device) for array in arrays
        )

    def batches(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return torch.from_numpy(rng.permutation(len(self.steps))).to(self.steps.device).split(BATCH_CASES)

    def loss(self, model: nn.Module, batch: Tensor) -> Tensor:
        return _error_km(offsets_km(model, self.steps[batch]), self.true_km[batch])

    def validation_loss(self, model: Network) -> float:
        return float(_error_km(offsets_km(model, self.held_steps).mean(dim=0, keepdim=True), self.held_km))


def persistence_loss(storms: Storms) -> float:
    """The loss of leaving the last step unchanged."""
    steps, true_km = map(torch.from_numpy, examples(storms))
    return float(_error_km(offsets_km(lambda _: torch.zeros(len(steps), OUTPUTS), steps), true_km))


def _error_km(predicted_km: Tensor, true_km: Tensor) -> Tensor:
    known = true_km[..., 0].isfinite()
    error_km = (predicted_km - true_km.nan_to_num()).norm(dim=-1).mean(dim=0)
    return (error_km / _step_counts(true_km) * known).sum() / known.sum()


def _step_counts(like: Tensor) -> Tensor:
    return torch.arange(1, len(LEADS_H) + 1, device=like.device)
