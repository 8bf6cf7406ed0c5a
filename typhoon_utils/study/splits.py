"""What a model learns from and is tested on, from the roles that notebook 01 gave the fixes."""

from typing import NamedTuple

import pandas as pd

from typhoon_utils import StudyError
from typhoon_utils.storms import Storms
from typhoon_utils.study.settings import Settings
from typhoon_utils.tracks.samples import image_roles, purged_roles

MOST_STEERING_FOLDS = 10


class Split(NamedTuple):
    name: str
    training: Storms
    validation: Storms
    cases: pd.DataFrame


def split_by(name: str, roles: pd.Series, storms: Storms, cases: pd.DataFrame) -> Split:
    """It tests those of the `cases` that start at a fix whose role is test."""
    tested = roles[storms.at(cases).index].to_numpy() == "test"
    return Split(name, storms.where(roles == "training"), storms.where(roles == "validation"), cases[tested])


def pretraining_roles(fixes: pd.DataFrame, settings: Settings) -> pd.Series:
    """The last of the `pretraining_seasons` validates."""
    if not settings.pretraining_seasons or not settings.pretrains:
        return pd.Series("unused", fixes.index)
    first, last = settings.pretraining_seasons
    roles = image_roles(fixes, training=(first, last - 1), validation=(last, last), test=settings.test_seasons, folds=1)
    if not {"training", "validation"} <= set(roles):
        raise StudyError(
            f"The pretraining_seasons need storms in {last} and in the seasons from {first} before it: "
            "choose seasons that the tracks have, or null for no pretraining."
        )
    return roles.replace("test", "unused")


def steering_splits(folds: pd.DataFrame, storms: Storms, cases: pd.DataFrame) -> list[Split]:
    """For a model that is fitted in a moment, and can forecast without fields. `folds` are the image models' roles.

    It is cross-validated over more folds than they are. The first split, whose model is kept, has the whole season.
    """
    if folds.shape[1] == 1:
        return [split_by("fold1", folds["fold1"], storms, cases)._replace(cases=cases)]
    with_fields = (folds == "test").any(axis=1)
    count = min(MOST_STEERING_FOLDS, storms.fixes.loc[with_fields, "storm_id"].nunique() // 2)
    roles = [
        with_fields.map({True: "training", False: "unused"}),
        *purged_roles(storms.fixes, with_fields, folds=count),
    ]
    return [split_by("", each, storms, cases) for each in roles]
