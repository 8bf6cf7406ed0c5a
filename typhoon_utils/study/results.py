"""Reading a run's folder. Nothing here changes it."""

import io
import logging
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from typhoon_utils import StudyError
from typhoon_utils.fields.variables import Fields
from typhoon_utils.models.saved import load_model
from typhoon_utils.store import load_arrays, run_folder
from typhoon_utils.storms import SEEN_AHEAD, Storms, as_guidance
from typhoon_utils.study.inputs import load_fields
from typhoon_utils.study.records import Records
from typhoon_utils.study.settings import Settings, locate
from typhoon_utils.study.splits import Split, split_by
from typhoon_utils.study.stages import STAGES
from typhoon_utils.tracks.stored import read_stored

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)


def load_run(folder: str | Path) -> "Results":
    """The results in a run's folder."""
    records = Records(run_folder(folder))
    finished = [number for number in STAGES if records.record(number)]
    if not finished:
        raise StudyError(f"No notebook has finished in {folder}: make a run with `typhoon run`.")
    for number in finished:
        if why := records.stale(number):
            log.warning("The results of %s are outdated: %s.", STAGES[number].name, why)
    return Results(records, records.settings_of(finished), finished)


class Results:
    """`numbers` are the notebooks whose results it offers."""

    def __init__(self, records: Records, settings: Settings, numbers: list[int]) -> None:
        self.records, self.folder, self.settings, self.numbers = records, records.folder, settings, numbers

    @cached_property
    def fixes(self) -> pd.DataFrame:
        """The fixes with their roles: `role` for the track models, and `fold1`... for those that read fields."""
        return self.read("work/fixes")

    @cached_property
    def storms(self) -> Storms:
        """Every storm of the run, with its fields and, after notebook 07, its guidance."""
        fixes = self.fixes.drop(columns=["role", *self._roles, *SEEN_AHEAD], errors="ignore")
        return Storms(fixes, self._fields(), self._guidance(fixes) if 7 in self.numbers else None)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The test cases, by sample."""
        return self.read("tables/cases")

    @cached_property
    def split(self) -> Split:
        """The track models' `training` and `validation` storms, and their `cases`."""
        return split_by("", self.fixes["role"], self.storms, self.cases)._replace(cases=self.cases)

    @cached_property
    def folds(self) -> list[Split]:
        """The splits of the storms that have fields: one, unless they are cross-validated."""
        return [split_by(name, roles, self.storms, self.cases) for name, roles in self._roles.items()]

    @cached_property
    def image_splits(self) -> list[Split]:
        """The `folds`, whose fields offer the variables that notebook 02 chose, best first."""
        chosen = self.read("tables/table5_weights").groupby("fold")["variable"].agg(list)
        return [
            fold._replace(
                training=fold.training.with_variables(chosen[fold.name]),
                validation=fold.validation.with_variables(chosen[fold.name]),
            )
            for fold in self.folds
        ]

    @property
    def with_images(self) -> bool:
        """Whether the run includes the ConvLSTM paper's three models."""
        return 6 in self.settings.notebooks

    @property
    def models(self) -> list[str]:
        return [Path(name).stem for name in dict.fromkeys(self._names()) if name.startswith("forecasts/")]

    def forecasts(self, *models: str) -> pd.DataFrame:
        """The forecast table of these models, or of all. If any has several seeds, a column `seed` tells them apart."""
        if absent := set(models) - set(self.models):
            raise StudyError(f"This run has no model {min(absent)!r}: it has {', '.join(self.models) or 'none'}.")
        return pd.concat(map(self._forecasts_of, models or self.models), ignore_index=True)

    def model(self, name: str, *, code: str | Path | None = None) -> Any:
        """A fitted model: that of the first seed and fold."""
        return load_model(name, run=self.folder, code=code)

    def dataset(self, part: str, *, patches: bool = True, fold: int = 1) -> "xr.Dataset":
        """The "training", "validation" or "test" cases of the image models, or without `patches` the track models'."""
        from typhoon_utils.images.dataset import labelled_dataset

        if part not in ("training", "validation", "test") or not 1 <= fold <= len(self._roles.columns):
            raise StudyError(f"Choose training, validation or test, and a fold from 1 to {len(self._roles.columns)}.")
        split = self.image_splits[fold - 1] if patches else self.split
        storms = self.storms if part == "test" else getattr(split, part)
        cases = split.cases.drop_duplicates(["storm_id", "init_time"]) if part == "test" else storms.cases()
        if patches and not storms.fields:
            raise StudyError(f"The run's fields are no longer at {self.settings.fields}.")
        return labelled_dataset(Storms(storms.fixes, split.training.fields if patches else None), cases)

    def read(self, name: str) -> pd.DataFrame:
        """A table, as in "tables/track_error"."""
        return read_stored(self._open(f"{name}.csv"))

    def load(self, name: str) -> dict[str, np.ndarray]:
        return load_arrays(self._open(f"{name}.npz"))

    def __repr__(self) -> str:
        numbers = ", ".join(map(str, self.numbers))
        return f"<Run {self.folder.name}: notebooks {numbers or 'none'}; models {', '.join(self.models) or 'none'}>"

    @property
    def _roles(self) -> pd.DataFrame:
        return self.fixes.filter(regex=r"^fold\d+$")

    def _for_seed(self, seed: int, name: str) -> str:
        """Later seeds have folders of their own, laid out as the run's is."""
        return name if seed == self.settings.seed_values[0] else f"seeds/{seed}/{name}"

    def _forecasts_of(self, model: str) -> pd.DataFrame:
        names = {seed: self._for_seed(seed, f"forecasts/{model}") for seed in self.settings.seed_values}
        tables = [self.read(name).assign(seed=seed) for seed, name in names.items() if f"{name}.csv" in self._names()]
        return pd.concat(tables) if len(tables) > 1 else tables[0].drop(columns="seed")

    def _names(self) -> list[str]:
        return [name for number in self.numbers for name in self.records.names(number)]

    def _open(self, name: str) -> Path | io.BytesIO:
        if not (self.folder / name).is_file():
            raise StudyError(f"{self.folder} has no {name}: run the notebook that makes it.")
        return self.folder / name

    def _guidance(self, fixes: pd.DataFrame) -> pd.DataFrame | None:
        paths = [locate(path) for path in self.settings.guidance]
        if absent := [path for path in paths if not path.exists()]:
            log.warning("The run's guidance is no longer at %s, so its storms have none.", absent[0])
            return None
        return as_guidance(paths, fixes)

    def _fields(self) -> Fields | None:
        record = self.records.record(1)
        if self.settings.fields == "parametric":
            return load_fields(self.settings) if "parametric" in record["data"] else None
        for path in (record.get("fields_path"), locate(self.settings.fields)):  # the second, if the project has moved
            if path and Path(path).exists():
                return load_fields(self.settings.model_copy(update={"fields": str(path)}), cached=False)
        log.warning("The run's fields are no longer at %s, so its storms have none.", self.settings.fields)
        return None
