"""The jobs that `run.py` gives to workers: training and rolling out, ours and the plain way."""

import time
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import plain
import torch

from typhoon_utils import verify
from typhoon_utils.fields.parametric import ParametricFields
from typhoon_utils.images.analogs import AnalogLibrary
from typhoon_utils.images.frames import Frames
from typhoon_utils.images.polynomial import MarkerPolynomial
from typhoon_utils.images.render import Scales, fit_scales, render
from typhoon_utils.models import compiled
from typhoon_utils.models.convlstm import ConvLSTM
from typhoon_utils.models.image_network import read_in_turn
from typhoon_utils.models.next_frame import NextFrame
from typhoon_utils.models.rollout import Recursion
from typhoon_utils.models.training import Recipe, seeded, train
from typhoon_utils.selection.cca_gra import rank_weights
from typhoon_utils.study.settings import Settings
from typhoon_utils.tracks.fixes import reached_storm_strength, six_hourly
from typhoon_utils.tracks.table import embedded_tracks, in_basin

FIELDS, CPU = ParametricFields(), torch.device("cpu")
VARIABLES, WEIGHTS = ["mwd", "v10", "mwp", "swh"], rank_weights(4)
DEFAULTS = Settings()
BATCH, TURNS, RATE = DEFAULTS.convlstm_batch, DEFAULTS.convlstm_turns, DEFAULTS.convlstm_learning_rate


@cache
def data() -> tuple[Frames, Scales]:
    """Seasons that the study's image models neither learn from nor are tested on. 2013 validates."""
    fixes = six_hourly(in_basin(embedded_tracks()))
    fixes = fixes[reached_storm_strength(fixes) & fixes["season"].between(2007, 2013)].reset_index(drop=True)
    scales = fit_scales(FIELDS, fixes, VARIABLES)
    return Frames(fixes, render(FIELDS, fixes, scales)), scales


def training_starts(count: int | None = None) -> np.ndarray:
    frames, _ = data()
    return frames.with_next(frames.fixes["season"] < 2013)[:count]


def validation_starts() -> np.ndarray:
    frames, _ = data()
    return frames.with_next((frames.fixes["season"] == 2013) & (frames.history >= 10))


def new_network(seed: int = 0, device: torch.device = CPU) -> ConvLSTM:
    return seeded(lambda: ConvLSTM(WEIGHTS, last_memory_weight=0.5), seed, device)


def recursion(network: torch.nn.Module, window: int | None = None) -> Recursion:
    return Recursion("convlstm", network, MarkerPolynomial.identity(WEIGHTS), window)


def warm_up(seed: int) -> None:
    our_training((seed, 100, 1))
    plain_training((seed, 10))


def our_training(job: tuple[int, int | None, int]) -> ConvLSTM:
    """Model 2 by the default recipe, on so many frames for so many epochs."""
    seed, frames, epochs = job
    starts, network = training_starts(frames), new_network(seed)
    reader = compiled.CompiledReader(1) if compiled.pays(CPU, epochs * len(starts)) else read_in_turn
    task = NextFrame(data()[0], starts, starts[:1], lanes=BATCH, turns=TURNS, reader=reader, device=CPU)
    train(network, task, Recipe(epochs=epochs, learning_rate=RATE, seed=seed), name="ours")
    return network


def plain_training(job: tuple[int, int], *, batch: int = 10, limit_s: float = np.inf) -> tuple[torch.nn.Module, int]:
    """The plain network after so many windows, or seconds, and the windows that it has had.

    The paper's batch of ten gives the most windows a second. Ours of two gives more updates, and learns sooner.
    """
    seed, windows = job
    network, done, started = seeded(plain.PlainConvLSTM, seed, CPU), 0, time.perf_counter()
    steps = plain.window_training(network, data()[0], training_starts(), batch=batch, rate=RATE, seed=seed)
    while done < windows and time.perf_counter() - started < limit_s:
        done += next(steps)
    return network, done


def equal_time(seed: int) -> tuple[ConvLSTM, list[dict[str, Any]]]:
    """Ours trains for three epochs, and the plain network for as long. Both forecast one step of 2013."""
    frames, started = data()[0], time.perf_counter()
    ours = our_training((seed, None, 3))
    seconds = time.perf_counter() - started
    theirs, windows = plain_training((seed, 10**9), batch=BATCH, limit_s=seconds)
    sides = {"ours": (recursion(ours), 3 * len(training_starts())), "plain": (recursion(theirs, window=10), windows)}
    rows = []
    for side, (model, examples) in sides.items():
        forecasts = model.forecast(frames, validation_starts(), steps=1)
        error_km = verify.position_errors(forecasts, frames.fixes)["error_km"].mean()
        # A lost marker is a persistence forecast, which an untrained network would get for nothing.
        scores = {"mae_km": error_km, "lost_pct": 100 * (forecasts["marker"] == "lost").mean()}
        rows.append({"seed": seed, "network": side, "seconds": seconds, "examples": examples, **scores})
    return ours, rows


def our_rollout(job: tuple[ConvLSTM, np.ndarray]) -> pd.DataFrame:
    (network, starts), frames = job, data()[0]
    library = AnalogLibrary(frames, frames.fixes["season"] < 2013)
    return replace(recursion(network), library=library).forecast(frames, starts)
