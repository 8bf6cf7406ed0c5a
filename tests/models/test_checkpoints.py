import random
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from lessons import RECIPE, assert_resumes_to_the_same_weights, lesson
from torch import nn

from typhoon_utils import StudyError
from typhoon_utils.models.training import Recipe, SgdRecipe, seeded, train, weights_of
from typhoon_utils.store import load_arrays, save_arrays

# Written by release 0.1.0: `Line` under the recipes below.
FORMAT_1 = Path(__file__).parent / "format1"
ANNEALED, CONSTANT = Recipe(epochs=4, learning_rate=0.05), Recipe(epochs=4, learning_rate=0.05, anneal=False)


def penalty(miss):
    return miss.square().mean()


class Line:
    key = "a line"

    def __init__(self):
        self.x, self.steps = torch.linspace(-1, 1, 32)[:, None], 0

    def batches(self, rng):
        return self.x[rng.permutation(32)].split(8)

    def loss(self, model, batch):
        self.steps += 1
        return penalty(model(batch) - 3 * batch)

    def validation_loss(self, model):
        return float((model(self.x) - 3 * self.x).abs().mean())


def line_network(*layers):
    return seeded(lambda: nn.Sequential(nn.Linear(1, 4), *layers, nn.Linear(4, 1)), 0, torch.device("cpu"))


def steps_taken(folder, recipe=ANNEALED, task=Line, layers=(), name="line"):
    """How many steps a training needed, having checked that it ends as it would with no checkpoints."""
    fresh, stored, counted = line_network(*layers), line_network(*layers), task()
    expected = train(fresh, task(), recipe, name=name)
    history = train(stored, counted, recipe, name=name, checkpoints=folder)
    np.testing.assert_allclose(history[["training", "validation"]], expected[["training", "validation"]], rtol=1e-5)
    torch.testing.assert_close(stored.state_dict(), fresh.state_dict())
    return counted.steps


@pytest.mark.parametrize(
    ("kind", "recipe"),
    [("gru", RECIPE), ("convlstm", replace(RECIPE, epochs=2)), ("clstm", SgdRecipe(epochs=3, learning_rate=0.1))],
)
def test_an_interrupted_training_resumes_to_the_same_weights(kind, recipe, tmp_path):
    assert_resumes_to_the_same_weights(partial(lesson, kind, storms=1), tmp_path, recipe)


def test_other_text_that_does_the_same_is_the_same_training(tmp_path):
    typed = {"Line": Line}  # as at a prompt, where there is no source to read
    exec("class Typed(Line):\n def loss(self, *step):\n  # a comment\n  return super().loss(*step)", typed)
    assert steps_taken(tmp_path, name="line[1]") == 16
    assert steps_taken(str(tmp_path), task=typed["Typed"], name="line[1]") == 1


@pytest.mark.parametrize(
    "changed",
    [
        lambda miss: miss.abs().mean(),
        lambda miss: 1.001 * miss.square().mean(),
        lambda miss: miss.square().mean() + (miss - miss.detach()).mean(),  # the same loss with another gradient
    ],
)
def test_a_changed_helper_of_the_loss_trains_again_and_both_are_kept(changed, tmp_path, monkeypatch):
    steps_taken(tmp_path)
    with monkeypatch.context() as patch:
        patch.setitem(globals(), "penalty", changed)
        assert [steps_taken(tmp_path), steps_taken(tmp_path)] == [16, 1]
    assert steps_taken(tmp_path) == 1


class OtherData(Line):
    key = "another line"


class OtherValidation(Line):
    def validation_loss(self, model):
        return -super().validation_loss(model)


@pytest.mark.parametrize(
    "change",
    [
        {"task": OtherData},
        {"task": OtherValidation},
        {"layers": [nn.Dropout(0.5)]},
        {"recipe": replace(ANNEALED, learning_rate=0.051)},
        {"recipe": replace(ANNEALED, weight_decay=0.01)},
        {"recipe": replace(ANNEALED, seed=1)},
    ],
)
def test_another_training_never_reuses_a_checkpoint(change, tmp_path):
    assert [steps_taken(tmp_path), steps_taken(tmp_path, **change)] == [16, 16]


def test_a_changed_schedule_of_rates_trains_again(tmp_path, monkeypatch):
    steps_taken(tmp_path)
    monkeypatch.setattr("typhoon_utils.models.training.WARM_UP_SHARE", 0.5)
    assert steps_taken(tmp_path) == 16


def test_a_change_that_the_first_step_cannot_show_trains_again(tmp_path):
    (model, task), (other, _) = lesson("turns"), lesson("turns")
    # The first step starts from an empty memory, so it does not show how memory is used.
    other.cells[0].register_forward_pre_hook(lambda _, inputs: (*inputs[:2], inputs[2] / 2))
    task.validation, recipe = task.training, replace(RECIPE, epochs=1)
    first, second = (train(each, task, recipe, name="m", checkpoints=tmp_path) for each in (model, other))
    assert not first.equals(second)


def test_another_number_of_threads_resumes(tmp_path):
    threads, histories = torch.get_num_threads(), []
    try:
        for count in (2, 1):
            torch.set_num_threads(count)
            model, task = lesson("turns", storms=1)
            histories.append(train(model, task, replace(RECIPE, epochs=1), name="m", checkpoints=tmp_path))
    finally:
        torch.set_num_threads(threads)
    assert histories[0].equals(histories[1]) and len(list(tmp_path.iterdir())) == 1


def test_checkpoints_disturb_no_state_of_the_task_or_the_network(tmp_path):
    class Restless(Line):
        def __init__(self):
            super().__init__()
            self.own = random.Random(0)

        def loss(self, model, batch):
            return super().loss(model, batch + self.own.random() + self.steps / 10 + torch.rand(1))

    results = []
    for folder in (None, tmp_path):
        network = line_network(nn.BatchNorm1d(4), nn.Dropout())
        train(network, Restless(), ANNEALED, name="line", checkpoints=folder)
        results.append(weights_of(network))
    np.testing.assert_equal(*results)


def test_a_damaged_checkpoint_is_named(tmp_path):
    steps_taken(tmp_path)
    [path] = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(StudyError, match="damaged"):
        steps_taken(tmp_path)


@pytest.fixture
def old_folder(tmp_path):
    """Checkpoints of format 1, one of them damaged, which must all stay as they are."""
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    (tmp_path / f"line-{'0' * 16}.npz").write_text("damaged")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    yield tmp_path
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("recipe", [ANNEALED, CONSTANT])
def test_format_1_is_taken_over_after_one_epoch(recipe, old_folder):
    assert [steps_taken(old_folder, recipe), steps_taken(old_folder, recipe)] == [4, 1]


def test_an_unfinished_training_of_format_1_goes_on(old_folder):
    # At a constant rate, four epochs are the first four of six.
    assert steps_taken(old_folder, replace(CONSTANT, epochs=6)) == 4 + 2 * 4


@pytest.mark.parametrize(
    "recipe",
    [
        replace(ANNEALED, learning_rate=0.0501),
        replace(ANNEALED, seed=1),
        replace(ANNEALED, weight_decay=0.01),
        replace(ANNEALED, epochs=5),
        replace(ANNEALED, epochs=3),
        replace(CONSTANT, epochs=3),
    ],
)
def test_format_1_of_another_recipe_is_never_taken(recipe, old_folder):
    assert steps_taken(old_folder, recipe) == 4 * recipe.epochs


def test_format_1_whose_weights_do_not_give_its_loss_is_never_taken(tmp_path):
    for path in FORMAT_1.iterdir():
        arrays = load_arrays(path)
        save_arrays(tmp_path / path.name, arrays | {"last/0.weight": 1.01 * arrays["last/0.weight"]})
    assert steps_taken(tmp_path) == 16


def test_format_1_that_rounded_otherwise_is_taken_over_if_it_holds_the_run_s_weights(tmp_path):
    for path in FORMAT_1.iterdir():
        arrays = load_arrays(path)
        arrays["losses"][0] *= 1.01
        save_arrays(tmp_path / "old" / path.name, arrays)
    best = {name.removeprefix("best/"): value for name, value in arrays.items() if name.startswith("best/")}
    for factor, steps in {1: 4, 1.01: 16}.items():
        save_arrays(weights := tmp_path / "weights.npz", {name: factor * value for name, value in best.items()})
        folder, task = shutil.copytree(tmp_path / "old", tmp_path / str(factor)), Line()
        train(line_network(), task, ANNEALED, name="line", checkpoints=folder, format1_weights=weights)
        assert task.steps == steps
