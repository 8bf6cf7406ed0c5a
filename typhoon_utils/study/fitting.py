"""One fit of one model, for one fold and seed: what a worker is given, and what it gives back."""

import copy
import io
import logging
import random
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from typhoon_utils import StudyError
from typhoon_utils.models.forecaster import Forecaster, checked_forecast, own_copy
from typhoon_utils.models.leaks import check_no_future, fresh, same_forecasts
from typhoon_utils.models.registry import is_ours
from typhoon_utils.models.saved import model_bytes, model_from
from typhoon_utils.models.workshop import Workshop, working_in
from typhoon_utils.storms import CASE, Storms
from typhoon_utils.study.splits import Split
from typhoon_utils.tracks.forecasts import FORECAST_COLUMNS

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Job:
    model: Any
    split: Split
    seed: int
    place: Workshop
    storms: Storms  # those that the split's cases start in
    file: str | None  # where the fitted model is saved, if it is
    first: bool  # of this model's jobs


class Outcome(NamedTuple):
    forecasts: pd.DataFrame | None = None
    saved: bytes | None = None
    model: Any = None  # only the first job's, since a model can be large


def in_parts(job: Job) -> list[Job]:
    """For a model of ours with `rollout_parts`, a job for each run of whole storms. Only the first saves the model."""
    cases, parts = job.split.cases, getattr(job.model, "rollout_parts", 1) if is_packaged(job.model) else 1
    if parts == 1 or cases.empty:
        return [job]
    cases_before = cases["storm_id"].rank(method="min") - 1
    first, *others = (job.split._replace(cases=some) for _, some in cases.groupby(cases_before * parts // len(cases)))
    return [replace(job, split=first), *(replace(job, split=split, file=None, first=False) for split in others)]


def seeded_workshop(place: Workshop, seed: int) -> AbstractContextManager[None]:
    import torch  # here, since a notebook that fits nothing should not wait for it

    for seed_library in (random.seed, np.random.seed, torch.manual_seed):
        seed_library(seed)
    return working_in(place)


def fitted_copy(job: Job) -> Any:
    model = copy.deepcopy(job.model)
    if getattr(model, "seed", 0) is None:
        object.__setattr__(model, "seed", job.seed)  # a frozen dataclass too
    with seeded_workshop(job.place, job.seed):
        fitted = model.fit(own_copy(job.split.training), own_copy(job.split.validation))
    return fitted if hasattr(fitted, "forecast") else model


def fit_and_test(job: Job) -> Outcome:
    model, cases = fitted_copy(job), job.split.cases
    forecast = checked_forecast if is_ours(model) else _users_forecast
    with seeded_workshop(job.place, job.seed):
        table = forecast(model, job.storms, cases) if len(cases) else None
        saved = _saved(model, job.storms, cases) if job.file else None
    return Outcome(table, saved, model if job.first else None)


def fit_and_validate(job: Job) -> Outcome:
    model, validation = fitted_copy(job), job.split.validation
    with seeded_workshop(job.place, job.seed):
        return Outcome(checked_forecast(model, validation, validation.cases()))


def is_packaged(model: Any) -> bool:
    """Whether it holds no class of the user's, which a worker could not import."""
    base = getattr(model, "base", None)
    return type(model).__module__.startswith("typhoon_utils.") and (base is None or is_packaged(base))


def same_model(model: Forecaster, opened: Forecaster) -> bool:
    """Saving changes some types, so the model is saved and opened too before they are compared."""
    return model_bytes(model_from(io.BytesIO(model_bytes(model)))) == model_bytes(opened)


def _users_forecast(model: Forecaster, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
    """Checked for leaks on the cases that it answers. Other columns than these could be taken for the scorer's."""
    table = checked_forecast(fresh(model), storms, cases)
    check_no_future(model, storms, table[CASE])
    return table.filter([*FORECAST_COLUMNS, "radius70_km", "marker", "fused"])


def _saved(model: Forecaster, storms: Storms, cases: pd.DataFrame) -> bytes | None:
    try:
        content = model_bytes(model)
        if not is_ours(model) and len(cases):
            _check_opened(model, content, storms, cases[:: len(cases) // 3 + 1])
    except StudyError as error:
        log.warning("%s It is scored all the same.", error)
        return None
    return content


def _check_opened(model: Forecaster, content: bytes, storms: Storms, cases: pd.DataFrame) -> None:
    """Opened again, the model must forecast as it does now."""
    problem = f"{model.name} cannot be saved, since once opened again it"
    try:
        table = checked_forecast(model_from(io.BytesIO(content)), storms, cases)
    except Exception as error:  # the user's code may fail in any way
        raise StudyError(f"{problem} fails ({type(error).__name__}: {error}).") from error
    if not same_forecasts(table, checked_forecast(fresh(model), storms, cases)):
        raise StudyError(f"{problem} forecasts otherwise: keep all that it learns in its own attributes.")
