"""A training's state after an epoch, in a file that only the same training takes up.

A training is known by what it does, never by its source text. The file's name holds a hash of the data, the recipe and
the first weights. Inside are the loss and gradient of the first step, and weights that must still give the stored
validation loss. Those are compared with a tolerance, because another number of threads rounds differently.
"""

import glob
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from typhoon_utils import StudyError
from typhoon_utils.store import fingerprint, load_arrays, save_arrays

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=nn.Module)
Arrays = dict[str, np.ndarray]
HASH = "[0-9a-f]" * 16
# Between 1 and 8 threads our losses differ by up to 4e-7 of their size, and our gradients by 3e-5.
LOSS_TOLERANCE = 1e-5
GRADIENT_TOLERANCE = 3e-4
FIRST_EPOCH_TOLERANCE = 1e-6  # tighter, since nothing else tells an unnamed recipe from a close one


class Progress(NamedTuple):
    losses: list[list[float]]  # training and validation, for each epoch so far
    best: Arrays  # the weights of the best validation epoch


def weights_of(model: nn.Module) -> Arrays:
    return {name: value.cpu().numpy().copy() for name, value in model.state_dict().items()}


def load_weights(model: Model, weights: Mapping[str, np.ndarray]) -> Model:
    model.load_state_dict({name: torch.from_numpy(weights[name]) for name in model.state_dict()})
    return model.eval()


def loss_and_gradient(loss: Tensor, model: nn.Module) -> np.ndarray:
    gradients = [parameter.grad.flatten() for parameter in model.parameters() if parameter.grad is not None]
    return torch.cat([loss.reshape(1), *gradients]).cpu().numpy()


@dataclass
class Checkpoint:
    folder: Path
    name: str
    key: str
    first_step: np.ndarray  # its `loss_and_gradient`
    model: nn.Module
    optimiser: torch.optim.Optimizer
    validation_loss: Callable[[], float]

    def __post_init__(self) -> None:
        self.path = self.folder / f"{self.name}-{self.key}-{fingerprint(self.first_step)}.npz"

    def save(self, progress: Progress) -> None:
        arrays = {"first_step": self.first_step, "losses": np.array(progress.losses)}
        arrays |= {f"last/{name}": value for name, value in weights_of(self.model).items()}
        arrays |= {f"best/{name}": value for name, value in progress.best.items()}
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= {f"optimiser/{index}/{name}": value.cpu().numpy() for name, value in moments.items()}
        save_arrays(self.path, arrays)

    def resume(self) -> Progress | None:
        """Put the model and optimiser where this training stopped, if it has run before."""
        for path in self._files(f"{self.key}-{HASH}"):
            arrays = load_arrays(path)
            if _same_step(arrays["first_step"], self.first_step) and self._reproduces(arrays):
                self.path, self.first_step = path, arrays["first_step"]
                return self._restore(arrays)
        return None

    def take_over(self, first_epoch: list[float], epochs: int, weights: Path | None = None) -> Progress | None:
        """The same from a file of format 1.

        That records no recipe, so its first epoch's losses must be ours. A long epoch never rounds alike twice, so it
        may instead hold the `weights` that its run is known to have made by this recipe.
        """
        for path in self._files(HASH):
            with suppress(StudyError, KeyError):  # a damaged file, or another network's, is not this training's
                arrays = load_arrays(path)
                same_start = np.allclose(arrays["losses"][0], first_epoch, rtol=FIRST_EPOCH_TOLERANCE, atol=0)
                if weights and not same_start:
                    best, known = _under("best/", arrays), load_arrays(weights)
                    same_start = all(np.array_equal(value, known[name]) for name, value in best.items())
                if same_start and len(arrays["losses"]) <= epochs and self._reproduces(arrays):
                    return self._restore(arrays)
        return None

    def _files(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(f"{glob.escape(self.name)}-{pattern}.npz"))

    def _reproduces(self, arrays: Arrays) -> bool:
        """Whether the stored weights still give their validation loss, which shows what a first step cannot."""
        own = weights_of(self.model)
        with torch.random.fork_rng():
            try:
                load_weights(self.model, _under("last/", arrays))
                return np.allclose(self.validation_loss(), arrays["losses"][-1, 1], rtol=LOSS_TOLERANCE, atol=0)
            finally:
                load_weights(self.model, own).train()

    def _restore(self, arrays: Arrays) -> Progress:
        load_weights(self.model, _under("last/", arrays))
        parameters = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        for index, parameter in enumerate(parameters):
            for name, value in _under(f"optimiser/{index}/", arrays).items():
                stored, moments = torch.from_numpy(value), self.optimiser.state[parameter]
                # A step has run, so most moments exist, on the device and in the layout that the optimiser needs.
                moments[name] = moments[name].copy_(stored) if name in moments else stored.to(parameter.device)
        log.info("%s: %d epochs are in its checkpoint", self.name, len(arrays["losses"]))
        return Progress(arrays["losses"].tolist(), _under("best/", arrays))


def _same_step(stored: np.ndarray, ours: np.ndarray) -> bool:
    if stored.shape != ours.shape:
        return False
    same_gradient = np.linalg.norm(stored[1:] - ours[1:]) <= GRADIENT_TOLERANCE * np.linalg.norm(ours[1:])
    return bool(same_gradient) and np.allclose(stored[0], ours[0], rtol=LOSS_TOLERANCE, atol=0)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}
