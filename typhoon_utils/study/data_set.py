"""Notebook 01's bookkeeping: the role of each fix, the test cases, and tables of both."""

import pandas as pd

from typhoon_utils import StudyError
from typhoon_utils.fields.grid import covered
from typhoon_utils.fields.variables import Fields, describe
from typhoon_utils.selection import track_variables
from typhoon_utils.selection.filling import filling_errors
from typhoon_utils.study.inputs import load_tracks
from typhoon_utils.study.papers import FILLING_RMSE
from typhoon_utils.study.settings import Settings
from typhoon_utils.tracks import samples
from typhoon_utils.tracks.table import TRACK_COLUMNS

SAMPLES = {
    "paper": "after ten fixes, in a storm that reached 34 kt",
    "paper-storms": "those of the paper sample at 34 kt or more",
    "operational": "at 34 kt or more, from as few as two fixes",
}


def track_rows(settings: Settings) -> pd.DataFrame:
    """Every row of the basin's storms, in the columns that some model reads."""
    rows = load_tracks(settings)
    return rows.loc[:, rows.columns.isin([*TRACK_COLUMNS, *track_variables.SOURCE_COLUMNS])]


def with_roles(fixes: pd.DataFrame, fields: Fields, settings: Settings) -> pd.DataFrame:
    """The fixes with a `role` for the track models, and `fold1`... for those that read fields."""
    seasons = {"training": settings.track_training_seasons, "validation": settings.track_validation_seasons}
    role = samples.season_roles(fixes, **seasons, test=settings.test_seasons)
    image_roles = samples.image_roles(fixes, **settings.image_split)
    usable = image_roles != "unused"
    usable[usable] = covered(fields, fixes[usable], fields.variables)
    if settings.folds > 1:
        folds = samples.purged_roles(fixes, usable, folds=settings.folds)
    else:
        folds = [image_roles.where(usable, "unused")]
        role = role.mask(fixes["season"].between(*settings.operational_seasons), "test")
    for part in ("training", "validation", "test"):
        if not all((roles == part).any() for roles in folds):
            raise StudyError(f"No {part} storm has fields: check `fields`, `tracks` and the seasons.")
    return fixes.assign(role=role, **{f"fold{number}": roles for number, roles in enumerate(folds, start=1)})


def cases_to_test(fixes: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    tested = (_folds(fixes) == "test").any(axis=1)
    if settings.folds > 1:
        chosen = {settings.main_sample: tested}
    else:
        chosen = samples.paper_samples(fixes, tested)
        chosen["operational"] = samples.operational_sample(fixes, settings.operational_seasons)
    cases = samples.case_table(fixes, chosen)
    if settings.main_sample not in set(cases["sample"]):
        raise StudyError("No test storm has enough unbroken fixes with fields to start a forecast from.")
    return cases


def sample_table(cases: pd.DataFrame) -> pd.DataFrame:
    sizes = cases.groupby("sample", as_index=False).agg(storms=("storm_id", "nunique"), cases=("storm_id", "size"))
    return sizes.assign(starts=sizes["sample"].map(SAMPLES).fillna("every start that has fields"))


def storms_in_use(fixes: pd.DataFrame, cases: pd.DataFrame) -> pd.DataFrame:
    """The fixes of the training and validation storms, and of those test storms that are scored."""
    scored = fixes["storm_id"].isin(cases["storm_id"])
    return fixes[fixes["role"].isin(["training", "validation"]) | (scored & (fixes["role"] == "test"))]


def season_table(fixes: pd.DataFrame) -> pd.DataFrame:
    seasons = {"first_season": ("season", "min"), "last_season": ("season", "max")}
    table = fixes.groupby("role").agg(**seasons, storms=("storm_id", "nunique"), fixes=("time", "size"))
    return table.sort_values("first_season").reset_index()


def fold_table(fixes: pd.DataFrame) -> pd.DataFrame:
    counts = _folds(fixes).apply(pd.Series.value_counts).loc[["training", "validation", "test"]]
    return counts.astype(int).rename_axis("role").reset_index()


def variable_table(fields: Fields) -> pd.DataFrame:
    return pd.DataFrame([(name, *describe(name)) for name in fields.variables], columns=["variable", "meaning", "unit"])


def left_out(rows: pd.DataFrame, fixes: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    used, wanted = fixes[fixes["role"] != "unused"], samples.image_roles(fixes, **settings.image_split)
    no_fields = (wanted != "unused") & (_folds(fixes) == "unused").all(axis=1)
    counts = {
        "rows of the track files that are not six-hourly fixes": len(rows) - len(fixes),
        "fixes outside the study's seasons": len(fixes) - len(used),
        "gaps inside a track": (fixes["history"] == 1).sum() - fixes["storm_id"].nunique(),
        "fixes without wind (kept)": used["wind_kt"].isna().sum(),
        "fixes without pressure (kept)": used["pressure_hpa"].isna().sum(),
        "fixes that lack the fields for an image": no_fields.sum(),
        "of those, in the test seasons": (no_fields & (wanted == "test")).sum(),
    }
    return pd.DataFrame(counts.items(), columns=["what", "count"])


def sea_rows(rows: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The C-LSTM paper's storms."""
    sea = track_variables.formed_in(rows, settings.clstm_area)
    if not sea["season"].between(*settings.clstm_training_seasons).any():
        raise StudyError("No storm of `clstm_training_seasons` forms in `clstm_box`.")
    return sea


def filling_table(sea: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The C-LSTM paper's Table 2, on the training years, under both protocols."""
    training, tables = sea[sea["season"].between(*settings.clstm_training_seasons)], []
    for look_aheads in track_variables.PROTOCOLS.values():
        rows = track_variables.variable_rows(training, look_aheads)
        errors = filling_errors(rows, list(FILLING_RMSE), seed=settings.seed)
        tables.append(errors.assign(step_h=track_variables.step_h(look_aheads), paper_rmse=list(FILLING_RMSE.values())))
    return pd.concat(tables).round(3)


def _folds(fixes: pd.DataFrame) -> pd.DataFrame:
    return fixes.filter(regex=r"^fold\d+$")
