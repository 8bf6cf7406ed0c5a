"""What the models that train one torch network share."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import nn

from typhoon_utils import StudyError
from typhoon_utils.models.forecaster import Model
from typhoon_utils.models.training import Recipe, Task, choose_device, load_weights, seeded, train, weights_of
from typhoon_utils.models.workshop import workshop


class NetworkModel(Model):
    epochs: int = 12
    learning_rate: float = 3e-3
    anneal: bool = True
    weight_decay: float = 0.0
    seed: int | None = None  # the run's, or 0 outside one

    weights: dict[str, np.ndarray]
    history: pd.DataFrame  # the losses of each epoch

    def build(self) -> nn.Module:
        """A new, untrained network."""
        raise StudyError(f"{type(self).__name__} needs a method `build` that returns its network.")

    @property
    def device(self) -> torch.device:
        return choose_device(workshop().device)

    def new_network(self, build: Callable[[], nn.Module]) -> nn.Module:
        return seeded(build, self.seed or 0, self.device)

    def learn(self, network: nn.Module, task: Task, *, label: str = "") -> None:
        """Train the network, and keep its best epoch's weights. `label` names the checkpoints."""
        rates = {name: getattr(self, name) for name in ("epochs", "learning_rate", "anneal", "weight_decay")}
        recipe = Recipe(**rates, seed=self.seed or 0)
        _, checkpoints, old = workshop()
        history = train(network, task, recipe, name=label or self.name, checkpoints=checkpoints, format1_weights=old)
        self.weights, self.history = weights_of(network), history.assign(model=self.name)

    def network(self) -> nn.Module:
        """The trained network."""
        weights = self.weights
        with torch.random.fork_rng(devices=[]):  # what it draws besides its weights must be as in training
            return load_weights(self.new_network(self.build), weights)
