"""The C-LSTM paper's experiment: its networks trained side by side on its split, and their errors for one step."""

from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from typhoon_utils import StudyError, geo
from typhoon_utils.models.clstm import STEP_RATES, CLstm, NextPosition, Windows
from typhoon_utils.models.training import Recipe, SgdRecipe, choose_device, seeded, train
from typhoon_utils.models.workshop import Workshop
from typhoon_utils.selection.track_variables import LOOK_AHEADS, PROTOCOLS, filled, step_h, variable_rows
from typhoon_utils.study.comparison import case_storms
from typhoon_utils.study.papers import CLSTM_FEATURES
from typhoon_utils.study.run import Run
from typhoon_utils.tracks.basins import in_box
from typhoon_utils.verify import equation_10

# The leaderboard's `clstm` is another network, so readers are never shown these ids.
NETWORKS = {
    "clstm": "Paper's C-LSTM",
    "clstm-control": "Paper's LSTM",
    "clstm-step": "C-LSTM on steps",
    "clstm-control-step": "LSTM on steps",
}
PAIRS = (("mse", "adam"), ("cross-entropy", "adam"), ("cross-entropy", "sgd"))
REMOVALS = {"nothing": (), **{name: (name,) for name in LOOK_AHEADS}, "all four": LOOK_AHEADS}
BATCH_WINDOWS = 64
HELD_OUT_SHARE = 1 / 6


class Design(NamedTuple):
    protocol: str
    model: str
    loss: str
    optimizer: str
    epochs: int


class Trial(NamedTuple):
    design: Design
    seed: int
    network: CLstm
    history: pd.DataFrame


class Experiment:
    """`parts` are the windows by protocol and split. A name of `REMOVALS` is a protocol too, for the ablation."""

    def __init__(self, run: Run) -> None:
        self.run, self.sea, self.epochs = run, run.read("work/south_china_sea"), max(run.settings.clstm_epochs)
        self.look_aheads: dict[str, Collection[str]] = dict(PROTOCOLS)
        self.look_aheads |= {
            name: [each for each in LOOK_AHEADS if each not in gone] for name, gone in REMOVALS.items()
        }
        self.features = {name: chosen.tolist() for name, chosen in run.load("work/clstm_features").items()}
        self.parts = {name: self._splits(name) for name in self.look_aheads}

    def grid(self) -> list[Design]:
        """The paper's Table 5 under both protocols, and its best design for each shorter training."""
        table5 = [Design(way, name, *pair, self.epochs) for way, name, pair in product(PROTOCOLS, NETWORKS, PAIRS)]
        shorter = sorted(set(self.run.settings.clstm_epochs) - {self.epochs})
        return table5 + [Design("as_published", "clstm", *PAIRS[1], epochs) for epochs in shorter]

    def train(self, designs: Sequence[Design]) -> list[Trial]:
        """Each design for each seed."""
        trainings = product(designs, self.run.settings.seed_values)
        jobs = [(design, seed, self.parts[design.protocol]["train"], self.run.place) for design, seed in trainings]
        return self.run.workers.map(_trial, jobs, "The C-LSTM paper's networks")

    def errors(self, trials: Sequence[Trial]) -> pd.DataFrame:
        """The error of each window under each trial, and under persistence."""
        tables = []
        for protocol in dict.fromkeys(trial.design.protocol for trial in trials):
            for split, part in self.parts[protocol].items():
                plain = Design(protocol, "persistence", "none", "none", self.epochs)
                tables.append(self._errors(plain, split, part.persistence()))
                for design, seed, network, _ in (trial for trial in trials if trial.design.protocol == protocol):
                    tables.append(self._errors(design, split, network.predict(part.values)).assign(seed=seed))
        return pd.concat(tables, ignore_index=True)

    def ablation(self) -> pd.DataFrame:
        """The C-LSTM on steps, trained again after each removal: errors 3 h after the starts that all variants have."""
        designs = [Design(name, "clstm-step", *PAIRS[1], self.epochs) for name in REMOVALS]
        errors = pd.concat(map(self._after_three_hours, self.train(designs)))
        return errors[errors.groupby(["storm_id", "init_time"])["model"].transform("nunique") == len(designs)]

    def storm_lines(self, trials: Mapping[str, Trial]) -> tuple[str, dict[str, pd.DataFrame]]:
        """The name of the paper's case storm, or of a stand-in, with its track and each trial's steps."""
        windows = list(self.parts["as_published"].values())[-1]
        ends = windows.ends.merge(self.sea[["storm_id", "time", "name"]], how="left")
        [(name, storm)] = case_storms(ends, ["Lionrock"]).items()
        shown = windows.where(windows.ends["storm_id"] == storm)
        paths = {"best track": shown.next} | {
            label: each.network.predict(shown.values) for label, each in trials.items()
        }
        return name, {label: pd.DataFrame(path, columns=["lat", "lon"]) for label, path in paths.items()}

    def _splits(self, protocol: str) -> dict[str, Windows]:
        """The paper's three splits, less any that is empty. Its "validation" is a last test, and chooses nothing."""
        settings, ahead = self.run.settings, self.look_aheads[protocol]
        windows = Windows.of(filled(variable_rows(self.sea, ahead), ahead), self.features.get(protocol, CLSTM_FEATURES))
        seasons = {
            "train": settings.clstm_training_seasons,
            "test": settings.clstm_test_seasons,
            "validation": settings.clstm_validation_seasons,
        }
        parts = {name: windows.where(windows.ends["season"].between(*span)) for name, span in seasons.items()}
        if parts["train"].ends["storm_id"].nunique() < 2 or not len(parts["test"].ends):
            raise StudyError("The C-LSTM paper's experiment has too few storms: check `clstm_box` and its seasons.")
        return {name: part for name, part in parts.items() if len(part.ends)}

    def _errors(self, design: Design, split: str, predicted: np.ndarray) -> pd.DataFrame:
        part = self.parts[design.protocol][split]
        ends, starts = (*predicted.T, *part.next.T), part.ends.rename(columns={"LAT": "lat", "LON": "lon"})
        return _cases(part).assign(
            **design._asdict(),
            split=split,
            step_h=step_h(self.look_aheads[design.protocol]),
            in_sea=in_box(starts, self.run.settings.clstm_area).to_numpy(),
            error_km=geo.distance_km(*ends),
            eq10=equation_10(*ends),
        )

    def _after_three_hours(self, trial: Trial) -> pd.DataFrame:
        """A six-hour step is halved, so that protocols compare."""
        removed = trial.design.protocol
        test, truth = self.parts[removed]["test"], self.parts["as_published"]["test"]
        shared = _cases(test).reset_index(names="ours").merge(_cases(truth).reset_index(names="true"))
        last, share = test.values[:, -1, :2], 3 / step_h(self.look_aheads[removed])
        for name, position in {"error_km": trial.network.predict(test.values), "plain_km": test.persistence()}.items():
            moved = last + (position - last) * share
            shared[name] = geo.distance_km(*moved[shared["ours"]].T, *truth.next[shared["true"]].T)
        return shared.assign(sample="test", model=removed, lead_h=3, seed=trial.seed)


def _cases(windows: Windows) -> pd.DataFrame:
    return windows.ends[["storm_id", "time"]].rename(columns={"time": "init_time"}).reset_index(drop=True)


def _trial(job: tuple[Design, int, Windows, Workshop]) -> Trial:
    """The latest sixth of the training storms is held out to choose the epoch, so the test years choose nothing."""
    design, seed, windows, place = job
    storms = windows.ends.sort_values("time")["storm_id"].unique()
    held = windows.ends["storm_id"].isin(storms[-max(1, int(HELD_OUT_SHARE * len(storms))) :])
    training, device = windows.where(~held), choose_device(place.device)
    kind = {"convolutional": "control" not in design.model, "predicts_step": "step" in design.model}
    network = seeded(lambda: CLstm.scaled_to(training, **kind), seed, device)
    length: dict[str, Any] = {"epochs": design.epochs, "seed": seed}
    if design.optimizer == "sgd":
        recipe: Recipe = SgdRecipe(**length, learning_rate=0.5)
    elif network.predicts_step:
        recipe = Recipe(**length, **STEP_RATES)
    else:
        recipe = Recipe(**length, learning_rate=0.005)
    task = NextPosition(training, windows.where(held), loss=design.loss, batch=BATCH_WINDOWS, device=device)
    name = f"{design.model}-{design.loss}-{design.optimizer}"
    history = train(network, task, recipe, name=name, checkpoints=place.checkpoints, reports=1)
    return Trial(design, seed, network.cpu(), history)
