"""Ours beside a plain implementation, checked to agree: `python benchmarks/run.py [NAME...]`.

Rows replace those of the same name in reports/benchmarks.csv. `convlstm_train_gpu` runs only when it is named.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import matplotlib
import networks
import numpy as np
import pandas as pd
import plain
import psutil
import torch
from networks import BATCH, FIELDS, RATE, TURNS, VARIABLES, data

from typhoon_utils import geo
from typhoon_utils.fields.grid import patches
from typhoon_utils.images.render import render
from typhoon_utils.models.next_frame import NextFrame
from typhoon_utils.models.training import Recipe, choose_device, train
from typhoon_utils.selection import cca_gra
from typhoon_utils.study.workers import Workers

SEEDS = range(4)
TABLE, EQUAL_TIME = Path("reports/benchmarks.csv"), Path("reports/equal_time.csv")
Row = tuple[str, str, float, float, float]  # size, baseline, its seconds, ours, and our peak MB


def memory_mb() -> float:
    """Of this process and all that it has started."""
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 2**20


def timed(action: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the seconds, and the peak memory in MB meanwhile."""
    done, sizes = threading.Event(), [memory_mb()]

    def watch() -> None:
        while not done.wait(0.2):
            sizes.append(memory_mb())

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    result = action()
    seconds = time.perf_counter() - started
    done.set()
    return result, seconds, max(*sizes, memory_mb())


@cache
def workers() -> Workers:
    """Neither side is timed while it imports, draws its images or takes its first steps."""
    networks.warm_up(0)
    pool = Workers()
    pool.map(networks.warm_up, range(pool.count), "warming up")
    return pool


class Sampled:
    """Fields that are already cut, so that only the drawing is timed."""

    def __init__(self, fixes: pd.DataFrame) -> None:
        self.values = np.concatenate(list(patches(FIELDS, fixes, VARIABLES)))

    def sample(self, fixes: pd.DataFrame, *_: Any) -> np.ndarray:
        return self.values[fixes.index[0] : fixes.index[-1] + 1]


def bench_render(count: int) -> Row:
    frames, scales = data()
    fixes = frames.fixes[frames.history > 1][:count].reset_index(drop=True)
    fields: Any = Sampled(fixes)
    theirs, baseline_s, _ = timed(lambda: plain.render(fields.values, fixes, scales))
    ours, *cost = timed(lambda: render(fields, fixes, scales))
    assert np.abs(ours.astype(int) - theirs).mean() < 1
    return f"{4 * count} images", "a Basemap figure per image", baseline_s, *cost


def bench_selection(count: int) -> Row:
    values, motion = cca_gra.sample_before_steps(FIELDS, data()[0].fixes, FIELDS.variables, at_next_centre=True)
    # Some parametric variables are exact functions of others, which leaves CCA's answer undefined.
    values = (values + 0.1 * values.std().to_numpy() * np.random.default_rng(0).normal(size=values.shape))[:count]
    theirs, baseline_s, _ = timed(lambda: plain.selection(values, motion[:count]))
    ours, *cost = timed(lambda: cca_gra.rank_groups(values, motion[:count]))
    np.testing.assert_allclose(ours["grade"], theirs[ours["group"]], atol=2e-3)
    return f"{len(values)} steps, 2047 groups", "scikit-learn's CCA for each group", baseline_s, *cost


def bench_convlstm_train(count: int) -> Row:
    """So many examples on the whole machine: one training on every thread, against ours on each core."""
    jobs = [(seed, count // workers().count, 1) for seed in range(workers().count)]
    _, baseline_s, _ = timed(lambda: networks.plain_training((0, count)))
    _, *cost = timed(lambda: workers().map(networks.our_training, jobs, "ours"))
    return f"{count} examples", "a plain ConvLSTM on ten-frame windows", baseline_s, *cost


def bench_convlstm_train_per_core(count: int) -> Row:
    """The same, with the baseline given a training on each core too."""
    jobs = [(seed, count // workers().count) for seed in range(workers().count)]
    _, baseline_s, _ = timed(lambda: workers().map(networks.plain_training, jobs, "plain"))
    _, *cost = timed(lambda: workers().map(networks.our_training, [(*job, 1) for job in jobs], "ours"))
    return f"{count} examples", "a plain ConvLSTM on each core", baseline_s, *cost


@cache
def trained_network() -> torch.nn.Module:
    """Also checks that our examples are worth having: in equal time, the error must be no worse."""
    trained, rows = zip(*workers().map(networks.equal_time, SEEDS, "equal time"), strict=True)
    table = pd.concat(map(pd.DataFrame, rows)).round(1)
    table.to_csv(EQUAL_TIME, index=False)
    print(table.to_string(index=False))
    mean_km = table.groupby("network")["mae_km"].mean()
    assert mean_km["ours"] <= mean_km["plain"]
    return trained[0]


def bench_rollout(count: int) -> Row:
    frames, network = data()[0], trained_network()
    training = (frames.fixes["season"] < 2013).to_numpy()
    starts = np.flatnonzero(~training & (frames.history >= 10))[:count]
    jobs = [(network, part) for part in np.array_split(starts, workers().count)]
    theirs, baseline_s, _ = timed(lambda: plain.rollout(networks.recursion(network), frames, training, starts))
    ours, *cost = timed(lambda: pd.concat(workers().map(networks.our_rollout, jobs, "ours")))
    # Rounding can tip a choice of analog, after which two forecasts part by a few km.
    assert np.median(geo.distance_km(*theirs.reshape(-1, 2).T, ours["lat"], ours["lon"])) < 1
    return f"{count} cases to 48 h", "one case at a time, with a loop over the library", baseline_s, *cost


def bench_convlstm_train_gpu(size: tuple[str, int]) -> Row:
    """The same first weights and recipe on both sides. Only ours also validates, and repeats itself exactly."""
    (kind, epochs), frames, device = size, data()[0], choose_device("cuda")
    starts, held_out = networks.training_starts(), networks.validation_starts()
    ours, theirs, spare = (networks.new_network(device=device) for _ in range(3))
    if kind == "windows":  # the paper's recipe
        starts = starts[frames.history[starts] >= 10][:2685]
        task = NextFrame(frames, starts, held_out[:40], lanes=10, window=10, device=device)
        recipe = Recipe(epochs=epochs, learning_rate=1e-3, anneal=False)
        eager = partial(plain.window_training, frames=frames, starts=starts, batch=10, rate=1e-3)
    else:  # the default one
        task = NextFrame(frames, starts, held_out[:40], lanes=BATCH, turns=TURNS, device=device)
        recipe = Recipe(epochs=epochs, learning_rate=RATE)
        eager = partial(plain.task_training, task=task, recipe=recipe)
    steps = epochs * len(task.batches(np.random.default_rng(0)))
    list(islice(eager(spare), 20))  # neither side pays for starting CUDA
    baseline_s = timed(lambda: (list(islice(eager(theirs), steps)), torch.cuda.synchronize()))[1]
    _, *cost = timed(lambda: train(ours, task, recipe, name="ours"))
    with torch.no_grad():
        losses = [task.validation_loss(network) for network in (ours, theirs, spare)]
    print("Validation loss: ours {:.5f}, eager {:.5f}, after 20 steps {:.5f}".format(*losses), file=sys.stderr)
    np.testing.assert_allclose(losses[0], losses[1], rtol=0.1)
    return f"{epochs} epochs of {len(starts)} {kind}", "eager PyTorch", baseline_s, *cost


BENCHMARKS = {
    "render": (bench_render, (25, 400)),
    "selection": (bench_selection, (500, 5000)),
    "convlstm_train": (bench_convlstm_train, (1000, 4000)),
    "convlstm_train_per_core": (bench_convlstm_train_per_core, (1000,)),
    "rollout": (bench_rollout, (16, 160)),
    "convlstm_train_gpu": (bench_convlstm_train_gpu, (("windows", 2), ("windows", 8), ("carried frames", 3))),
}


def record(name: str, rows: Iterable[Row]) -> None:
    table = pd.DataFrame(rows, columns=["size", "baseline", "baseline_s", "ours_s", "peak_mb"])
    table.insert(0, "name", name)
    table.insert(5, "ratio", table["baseline_s"] / table["ours_s"])
    table["device"] = torch.cuda.get_device_name() if "gpu" in name else f"cpu, {torch.get_num_threads()} thread(s)"
    table = table.round({"baseline_s": 3, "ours_s": 4, "ratio": 2, "peak_mb": 0})
    print(table.to_string(index=False), flush=True)
    kept = [pd.read_csv(TABLE).query(f"name != {name!r}")] if TABLE.exists() else []
    pd.concat([*kept, table]).to_csv(TABLE, index=False)


if __name__ == "__main__":
    matplotlib.use("Agg")
    for name in sys.argv[1:] or [name for name in BENCHMARKS if "gpu" not in name]:
        bench, sizes = BENCHMARKS[name]
        record(name, map(bench, sizes))
