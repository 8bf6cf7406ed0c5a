"""The image models' steps that a run repeats for each fold, and what notebooks 02 to 06 show of them."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from typhoon_utils import verify
from typhoon_utils.fields.parametric import ParametricFields
from typhoon_utils.images.render import fit_scales
from typhoon_utils.selection import cca_gra
from typhoon_utils.storms import Storms
from typhoon_utils.study.comparison import beside_best_track, image_examples
from typhoon_utils.study.run import Run
from typhoon_utils.study.splits import pretraining_roles, split_by
from typhoon_utils.tracks.fixes import STEP_H

RECURSION_STEPS = 8  # that are drawn
PRETRAINING_VARIABLE = "u10"
PRETRAINING_CONTRAST = 0.5  # on a paler field more of the loss is about the marker


def sampled(storms: Storms, *, at_next_centre: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each variable's value before each step, and that step's heading and length."""
    assert storms.fields
    variables = storms.fields.variables
    return cca_gra.sample_before_steps(storms.fields, storms.fixes, variables, at_next_centre=at_next_centre)


def chosen_groups(run: Run) -> pd.DataFrame:
    """Table 5 for each fold, from its own training storms."""
    limits: dict[str, Any] = {"max_size": run.settings.max_variables, "pinned": run.settings.pinned_variables}
    rankings = {fold.name: cca_gra.rank_groups(*sampled(fold.training, at_next_centre=True)) for fold in run.folds}
    return pd.concat(cca_gra.choose_group(table, **limits).assign(fold=name) for name, table in rankings.items())


def variables_in_words(groups: pd.DataFrame) -> str:
    by_fold = groups.groupby("fold", sort=False)["variable"].agg(", ".join)
    if by_fold.nunique() == 1:
        return by_fold.iloc[0]
    return "; ".join(f"{variables} in fold {number}" for number, variables in enumerate(by_fold, start=1))


def colour_scales(run: Run) -> pd.DataFrame:
    rows = []
    for name, training, *_ in run.image_splits:
        scales = fit_scales(run.fields, training.fixes, getattr(training.fields, "variables", ()))
        rows += [(name, variable, *ends) for variable, ends in scales.items()]
    return pd.DataFrame(rows, columns=["fold", "variable", "low", "high"])


def pretraining_in_words(run: Run) -> str:
    from typhoon_utils.models.image_model import FEW_FRAMES  # notebooks 02 and 03 need not wait for torch

    earlier = run.fixes[pretraining_roles(run.fixes, run.settings) == "training"]
    return (
        f"With {len(run.folds[0].training.fixes):,} real training frames, a network would hardly learn the marker. So "
        f"each first learnt it from {len(earlier):,} frames of {earlier['season'].min()}-{earlier['season'].max()}, in "
        "a parametric wind field (made from the tracks; not reanalysis). The curves are for the real fields alone. "
        f"With under {FEW_FRAMES:,} real frames, the polynomial below is also the one that was fitted there."
    )


def pretrained(run: Run, designs: Sequence[Any]) -> Sequence[Any]:
    """The image models, each with a `base` that has learnt the marker in any `pretraining_seasons`."""
    if not run.settings.pretrains:
        return designs
    settings, roles = run.settings, pretraining_roles(run.fixes, run.settings)
    storms = Storms(run.storms.fixes, ParametricFields()).with_variables([PRETRAINING_VARIABLE])
    recipe = {"epochs": settings.pretraining_epochs, "learning_rate": settings.pretraining_learning_rate}
    recipe["contrast"] = PRETRAINING_CONTRAST
    pupils = [_changed(model, name=f"{model.name}-pretrained", **recipe) for model in designs]
    run.fit(*pupils, splits=[split_by("", roles, storms, run.cases)])
    return [_changed(model, base=run.model(pupil.name)) for model, pupil in zip(designs, pupils, strict=True)]


def example_images(run: Run, model: Any) -> dict[str, Any]:
    """The paper's Figure 9: two predicted steps of two test storms, and the true images."""
    examples, predicted, true = image_examples(run.storms, run.image_splits[0].cases), [], []
    for case in examples.values():
        predicted.append([step.images[0] for step in _steps_from(model, run.storms, case, 2)])
        following = run.fixes.index.isin(run.storms.at(case).index[0] + np.array([1, 2]))
        true.append(model.frames(run.storms.where(following)).images)
    return {"titles": list(examples), "variables": model.variables, "predicted": predicted, "true": true}


def read_so_far(model: Any, storms: Storms, case: pd.DataFrame) -> np.ndarray:
    """The images of the case's storm, from its first marker to its start."""
    fixes, (storm_id, time) = storms.fixes, case.iloc[0]
    return model.frames(storms.where((fixes["storm_id"] == storm_id) & (fixes["time"] <= time))).images[1:]


class Recursions(NamedTuple):
    images: dict[str, np.ndarray]  # by lead: each model's image of its first variable
    lines: dict[str, pd.DataFrame]


def recursions(models: Mapping[str, Any], storms: Storms, case: pd.DataFrame) -> Recursions:
    """Each model's forecast from one case, beside what happened."""
    steps = {name: _steps_from(model, storms, case, RECURSION_STEPS) for name, model in models.items()}
    ahead = {
        name: pd.DataFrame({"lat": step.lat[0], "lon": step.lon[0]} for step in own) for name, own in steps.items()
    }
    lines = beside_best_track(ahead, storms, case, steps=RECURSION_STEPS)
    images = np.array([[step.images[0, 0] for step in own] for own in steps.values()])
    return Recursions({f"+{STEP_H * (lead + 1)} h": images[:, lead] for lead in (0, 1, 2, 3, 5, 7)}, lines)


def sweep_table(errors: pd.DataFrame) -> pd.DataFrame:
    """From the errors of models named sweep-0.1 and so on."""
    table = verify.error_table(errors)
    table["last_memory_weight"] = table["model"].str.removeprefix("sweep-").astype(float)
    return table[["last_memory_weight", "cases", "mae_km", "mae_low_km", "mae_high_km"]]


def _steps_from(model: Any, storms: Storms, case: pd.DataFrame, steps: int) -> list[Any]:
    from typhoon_utils.models.image_model import steps_from  # notebooks 02 and 03 need not wait for torch

    return steps_from(model, storms, case, steps=steps)


def _changed(model: Any, **settings: Any) -> Any:
    model = copy.copy(model)
    vars(model).update(settings)
    return model
