"""Trainings as Dask tasks: in processes of this machine, and on a real scheduler."""

import logging
import os
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from distributed import LocalCluster
from torch import nn

from typhoon_utils import StudyError
from typhoon_utils.models.training import Recipe, seeded, train, weights_of
from typhoon_utils.study.workers import Workers

EPOCHS = 4


def trainer():
    """Made inside a function, so that it travels to the workers by value."""

    class Line:
        """Notes each epoch that it starts, and kills its process in the third if it finds a file named `fatal`."""

        key = "line"

        def __init__(self, folder, seed):
            self.folder, self.log = folder, folder / f"epochs-{seed}"
            self.inputs = torch.randn(600, 300, generator=torch.Generator().manual_seed(0))

        def batches(self, rng):
            with self.log.open("a") as file:
                print(os.getpid(), file=file)
            is_third = self.log.name == "epochs-0" and len(self.log.read_text().split()) == 3
            if is_third and (self.folder / "fatal").exists():
                os._exit(1)
            time.sleep(0.1)
            return torch.from_numpy(rng.permutation(600)).split(200)

        def loss(self, model, batch):
            return (model(self.inputs[batch]) - self.inputs[batch, :1]).square().mean()

        def validation_loss(self, model):
            return float(self.loss(model, torch.arange(600)))

    def fit(job):
        folder, seed = job
        model = seeded(lambda: nn.Sequential(nn.Linear(300, 200), nn.Dropout(), nn.Linear(200, 1)), seed, "cpu")
        recipe = Recipe(epochs=EPOCHS, learning_rate=0.01, seed=seed)
        train(model, Line(folder, seed), recipe, name="line", checkpoints=folder)
        return weights_of(model)["0.weight"]

    return fit


def trained(workers, folder, *, fatal=False):
    folder.mkdir()
    if fatal:
        (folder / "fatal").touch()
    try:
        return workers.map(trainer(), [(folder, seed) for seed in range(3)], "lines")
    finally:
        workers.close()


def processes(folder, seed=0):
    return (folder / f"epochs-{seed}").read_text().split()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    weights = trained(Workers(1), tmp_path_factory.mktemp("alone") / "run")
    assert not np.array_equal(weights[0], weights[1])
    return weights


def assert_resumed(folder):
    """The lost epoch is done again. Resuming also starts the first, for the one step that identifies the training."""
    assert len(processes(folder)) == EPOCHS + 2 and len(set(processes(folder))) == 2


def test_two_processes_give_the_same_weights_as_one_and_report_their_epochs(expected, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("typhoon_utils"), "propagate", True)
    with caplog.at_level(logging.INFO, "typhoon_utils"):
        np.testing.assert_array_equal(trained(Workers(2), tmp_path / "run"), expected)
    assert str(os.getpid()) not in processes(tmp_path / "run")
    assert "lines: 3 of 3 done" in caplog.text and "line: epoch 1 of 4, seed 2" in caplog.text


def test_a_lost_process_costs_at_most_an_epoch(expected, tmp_path):
    np.testing.assert_array_equal(trained(Workers(2), tmp_path / "run", fatal=True), expected)
    assert_resumed(tmp_path / "run")


def test_a_real_scheduler_with_two_workers_of_which_one_stops_midway(expected, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with LocalCluster(**options, local_directory=tmp_path) as cluster:
        weights = trained(Workers(scheduler=cluster.scheduler_address), tmp_path / "run", fatal=True)
    np.testing.assert_array_equal(weights, expected)
    assert_resumed(tmp_path / "run")


def test_a_task_s_error_is_the_caller_s_and_the_others_stop(tmp_path):
    def job(path):
        if path.name == "bad":
            time.sleep(1)
            raise StudyError("Put this right.")
        time.sleep(60)
        Path(path).touch()

    workers = Workers(2)
    with pytest.raises(StudyError, match="Put this right"):
        workers.map(job, [tmp_path / "bad", tmp_path / "slow"], "jobs")
    assert workers._pool is None and not (tmp_path / "slow").exists()


def test_workers_that_keep_dying_are_named(monkeypatch):
    monkeypatch.setattr("typhoon_utils.study.workers.ATTEMPTS", 1)
    with pytest.raises(StudyError, match="lower the setting `workers`"):
        Workers(2).map(os._exit, [1, 1], "jobs")


def test_jobs_start_in_order():
    started = []
    Workers(1).map(started.append, range(12), "jobs")
    assert started == list(range(12))


def test_there_is_a_worker_for_each_gpu_unless_the_setting_says_otherwise():
    assert Workers(gpus=3).count == 3 and Workers(5, gpus=3).count == 5
