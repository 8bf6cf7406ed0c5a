"""The one training loop: seeded, resumable after any epoch, on the CPU or a GPU."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from typhoon_utils import StudyError
from typhoon_utils.models.checkpoints import Checkpoint, Model, Progress, load_weights, loss_and_gradient, weights_of
from typhoon_utils.models.devices import choose_device, device_of, repeatable
from typhoon_utils.store import fingerprint

__all__ = ["Recipe", "SgdRecipe", "Task", "choose_device", "device_of", "load_weights", "seeded", "train", "weights_of"]
log = logging.getLogger(__name__)
WARM_UP_SHARE = 0.03


class Task(Protocol):
    """What a model is to learn. `key` changes whenever the data does."""

    key: str

    def batches(self, rng: np.random.Generator) -> Sequence[Any]: ...

    def loss(self, model: Any, batch: Any) -> Tensor: ...

    def validation_loss(self, model: Any) -> float: ...


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """With `anneal` the learning rate warms up, then falls to zero along a cosine; without, it is constant."""

    epochs: int
    learning_rate: float
    anneal: bool = True
    weight_decay: float = 0.0
    seed: int = 0

    def optimiser(self, model: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.AdamW(model.parameters(), weight_decay=self.weight_decay, fused=True)

    def rate_at(self, share_done: float) -> float:
        if not self.anneal:
            return self.learning_rate
        return self.learning_rate * min(1, share_done / WARM_UP_SHARE) * (1 + math.cos(math.pi * share_done)) / 2


class SgdRecipe(Recipe):
    def optimiser(self, model: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=self.weight_decay)


def seeded(build: Callable[[], Model], seed: int, device: torch.device) -> Model:
    """A new model whose weights depend on the seed alone."""
    torch.manual_seed(seed)
    return build().to(device)


def train(
    model: nn.Module,
    task: Task,
    recipe: Recipe,
    *,
    name: str,
    checkpoints: str | Path | None = None,
    format1_weights: Path | None = None,
    reports: int = 10,
) -> pd.DataFrame:
    """Train in place, leave the weights of the best validation epoch, and return each epoch's losses.

    With a folder for `checkpoints`, a training that has run before goes on from its last whole epoch.
    """
    optimiser, progress = recipe.optimiser(model), Progress(losses=[], best=weights_of(model))
    validate = partial(_validation_loss, model, task, recipe.seed)
    checkpoint = None
    with repeatable(device_of(model)):
        steps = _steps(model, task, recipe, optimiser, epoch=0)
        if checkpoints and recipe.epochs:
            key = fingerprint(task.key, *_describe(recipe, optimiser), device_of(model).type, *progress.best.values())
            # The real first step tells which training this is, so nothing runs that would not have run anyway.
            first_loss = next(steps)
            steps, first_step = chain([first_loss], steps), loss_and_gradient(first_loss, model)
            checkpoint = Checkpoint(Path(checkpoints), name, key, first_step, model, optimiser, validate)
            progress = checkpoint.resume() or progress

        while (epoch := len(progress.losses)) < recipe.epochs:
            if epoch > 0:
                steps = _steps(model, task, recipe, optimiser, epoch=epoch)
            step_losses = list(steps)
            training_loss, validation_loss = float(sum(step_losses)) / len(step_losses), validate()
            if not math.isfinite(training_loss + validation_loss):
                raise StudyError(f"{name} diverged in epoch {epoch + 1}: lower its learning rate.")
            improved = all(validation_loss < earlier for _, earlier in progress.losses)
            losses = [*progress.losses, [training_loss, validation_loss]]
            progress = Progress(losses, weights_of(model) if improved else progress.best)
            if checkpoint:
                if epoch == 0:
                    progress = checkpoint.take_over(losses[0], recipe.epochs, format1_weights) or progress
                checkpoint.save(progress)
            if (epoch + 1) % math.ceil(recipe.epochs / reports) == 0:
                done = f"epoch {epoch + 1} of {recipe.epochs}, seed {recipe.seed}"
                log.info("%s: %s, validation loss %.4g", name, done, validation_loss)

    load_weights(model, progress.best)
    history = pd.DataFrame(progress.losses, columns=["training", "validation"])
    return history.assign(model=name, epoch=history.index + 1)[["model", "epoch", "training", "validation"]]


def _steps(
    model: nn.Module, task: Task, recipe: Recipe, optimiser: torch.optim.Optimizer, *, epoch: int
) -> Iterator[Tensor]:
    """Take an epoch's steps, yielding the loss of each. They depend on the seed and the epoch's number alone."""
    rng = np.random.default_rng([recipe.seed, epoch])
    torch.manual_seed(int(rng.integers(2**31)))
    batches = task.batches(rng)
    model.train()
    for done, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = recipe.rate_at((epoch + (done + 0.5) / len(batches)) / recipe.epochs)
        loss = _gradient(model, task, batch)
        optimiser.step()
        yield loss


def _gradient(model: nn.Module, task: Task, batch: Any) -> Tensor:
    """Set the model's gradients, and return the loss."""
    model.zero_grad()
    loss = task.loss(model, batch)
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    return loss.detach()


@torch.no_grad()
def _validation_loss(model: nn.Module, task: Task, seed: int) -> float:
    torch.manual_seed(seed)  # a task that validates on random draws gets the same ones each time
    return task.validation_loss(model.eval())


def _describe(recipe: Recipe, optimiser: torch.optim.Optimizer) -> list[object]:
    """The recipe's fields, and what its methods make of them, since a subclass may change those."""
    numbers = {name: value for name, value in optimiser.defaults.items() if isinstance(value, float | tuple)}
    rates = [f"{recipe.rate_at(percent / 100):.6g}" for percent in range(100)]
    return [recipe, type(optimiser).__name__, sorted(numbers.items()), rates]
