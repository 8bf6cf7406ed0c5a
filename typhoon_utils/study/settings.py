"""Every setting of the study, grouped by the first notebook that it affects."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from typhoon_utils import StudyError
from typhoon_utils.store import locate
from typhoon_utils.tracks.basins import BASINS, Box

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the notebooks inside the package; a checkout has them beside it.
NOTEBOOKS = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


def _as_list(value: Any) -> Any:
    """papermill's -p passes a list as text, and people leave the brackets off a list of one."""
    if isinstance(value, str) and value.startswith("["):
        return yaml.safe_load(value)
    return [_as_text(part) for part in (value if isinstance(value, list | tuple) else [value])]


def _as_count_or_list(value: Any) -> Any:
    return _as_list(value) if isinstance(value, str) and value.startswith("[") else value


def _as_basin(value: Any) -> str:
    if (code := str(value).strip().upper()) not in BASINS:
        raise ValueError("choose " + ", ".join(f"{code} ({basin.title})" for code, basin in BASINS.items()))
    return code


Listed = BeforeValidator(_as_list)
Names = Annotated[list[str], Listed]
Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Seasons = Annotated[tuple[int, int], Listed]
Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]


class Group(BaseModel):
    # Defaults are validated too, so that the runner and a notebook hash the same values.
    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True)


class DataSettings(Group):
    seed: Seed = 0
    seeds: Annotated[Count | Annotated[list[Seed], Field(min_length=1)], BeforeValidator(_as_count_or_list)] = 1
    device: Literal["auto", "cpu", "cuda"] = "auto"
    basin: Annotated[str, BeforeValidator(_as_basin)] = "WP"
    tracks: Names = []
    read_as: str = ""
    fields: Text = "parametric"
    candidates: Names = []
    storms_per_season: Count | None = None
    track_training_seasons: Seasons = (1980, 2018)
    track_validation_seasons: Seasons = (2019, 2020)
    image_training_seasons: Seasons = (2014, 2019)
    image_validation_seasons: Seasons = (2020, 2020)
    test_seasons: Seasons = (2021, 2022)
    operational_seasons: Seasons = (2023, 2024)
    folds: Count = 1
    clstm_box: Annotated[Box, Listed] | Literal["sea", "tropics"] = "sea"
    clstm_training_seasons: Seasons = (1949, 2006)
    clstm_test_seasons: Seasons = (2007, 2020)
    clstm_validation_seasons: Seasons = (2021, 2021)


class SelectionSettings(Group):
    max_variables: Count = 4
    pinned_variables: Names = []
    granger_lag: Count = 2
    pinned_features: Names = []


class TrackModelSettings(Group):
    recurrent_epochs: Count = 12
    clstm_epochs: Annotated[list[Count], Listed, Field(min_length=1)] = [6, 12, 25]


class ConvLstmSettings(Group):
    convlstm_window: Count | None = None
    convlstm_truncation: Count = 1
    convlstm_turns: Count = 16
    convlstm_epochs: Count = 3
    convlstm_batch: Count = 2
    convlstm_learning_rate: Annotated[float, Field(gt=0)] = 0.003
    convlstm_anneal: bool = True
    convlstm_compile: bool = True
    last_memory_weight: Share = 0.5
    sweep_weights: Annotated[list[Share], Listed, Field(min_length=1)] = [0.1, 0.3, 0.5, 0.7, 0.9]
    sweep_epochs: Count = 1
    sweep_frames: Count | None = 800
    sweep_warm_start: bool = True
    marker_loss_epochs: Count = 1
    polynomial_frames: Count | None = 2500
    controls: bool = False
    pretraining_seasons: Seasons | None = None
    pretraining_epochs: Count = 3
    pretraining_learning_rate: Annotated[float, Field(gt=0)] = 0.003


class SteerNetSettings(Group):
    steernet_epochs: Count = 12
    steernet_ablation: bool = False
    real_time_fixes: Names = []
    guidance: Names = []


class EvaluationSettings(Group):
    notebooks: Annotated[list[Annotated[int, Field(ge=1, le=8)]], Listed] = [1, 2, 3, 4, 5, 6, 7, 8]
    extra_forecasts: Names = []
    extra_models: Names = []


class Settings(
    DataSettings, SelectionSettings, TrackModelSettings, ConvLstmSettings, SteerNetSettings, EvaluationSettings
):
    profile: str = "quick"
    profile_file: str | None = None
    out: Text | None = None
    builds_on: Names | None = None
    workers: Count | None = None
    dask_scheduler: str | None = None

    @model_validator(mode="after")
    def _seasons_run_forwards(self) -> Self:
        for kind in ("track", "image") if self.folds == 1 else ("track",):
            for test in ("test", "operational"):
                names = [f"{kind}_training_seasons", f"{kind}_validation_seasons", f"{test}_seasons"]
                training, validation, tested = (getattr(self, name) for name in names)
                if not training[0] <= training[1] < validation[0] <= validation[1] < tested[0] <= tested[1]:
                    raise ValueError(f"{', '.join(names)} must follow one another without overlap")
        if self.clstm_training_seasons[1] >= min(
            self.clstm_test_seasons[0], self.clstm_validation_seasons[0], self.test_seasons[0]
        ):
            raise ValueError("clstm_training_seasons must end before any season that is tested")
        if self.pretraining_seasons and self.pretrains:
            first, last = self.pretraining_seasons
            if not first < last < min(self.test_seasons[0], self.operational_seasons[0]):
                raise ValueError("pretraining_seasons must be two or more, and end before any season that is tested")
            if self.folds == 1 and last > self.image_validation_seasons[0]:
                raise ValueError("pretraining_seasons must not train on the image_validation_seasons")
        return self

    @property
    def seed_values(self) -> list[int]:
        """`seeds` is their number, counted from `seed`, or a list of them."""
        if isinstance(self.seeds, int):
            return list(range(self.seed, self.seed + self.seeds))
        return list(dict.fromkeys(self.seeds))

    @property
    def pretrains(self) -> bool:
        """On parametric fields there is nothing to pretrain for."""
        return bool(self.pretraining_seasons) and self.fields != "parametric"

    @property
    def convlstm_recipe(self) -> dict[str, Any]:
        """The arguments of `ImageModel` that make Model 2."""
        names = [name for name in ConvLstmSettings.model_fields if name.startswith("convlstm_")]
        names += ["last_memory_weight", "polynomial_frames"]
        return {name.removeprefix("convlstm_"): getattr(self, name) for name in names}

    @property
    def main_sample(self) -> str:
        """The sample that every model forecasts."""
        source = "parametric" if self.fields == "parametric" else "era5"
        return "paper" if self.folds == 1 else "-".join([source, *map(str, sorted(set(self.test_seasons)))])

    @property
    def leaves_out_images(self) -> bool:
        """Whether the run goes to its evaluation without the notebooks of the ConvLSTM paper."""
        return 8 in self.notebooks and {3, 5, 6}.isdisjoint(self.notebooks)

    @property
    def clstm_area(self) -> Box:
        return getattr(BASINS[self.basin], self.clstm_box) if isinstance(self.clstm_box, str) else self.clstm_box

    @property
    def image_split(self) -> dict[str, Any]:
        seasons = {"training": self.image_training_seasons, "validation": self.image_validation_seasons}
        return seasons | {"test": self.test_seasons, "folds": self.folds}

    @property
    def folder(self) -> Path:
        return locate(self.out or f"runs/{self.profile}")

    @property
    def base_folders(self) -> list[Path]:
        """Other runs, whose finished notebooks serve where they were made in the same way."""
        folders = map(locate, [f"runs/{self.profile}"] if self.builds_on is None else self.builds_on)
        return [folder for folder in folders if folder.resolve() != self.folder.resolve()]


def load_settings(profile: str | Path = "quick", copies: Path | None = None, **overrides: Any) -> Settings:
    """The defaults, then a named profile or a YAML file, then the overrides. A file may build on a `profile`.

    A profile among the user's `copies` of the notebooks comes before the package's own of that name.
    """
    folders = [NOTEBOOKS, locate("notebooks"), *([Path.cwd()] if Path("01_data.ipynb").exists() else []), copies]
    named = {path.stem: path for folder in folders if folder for path in sorted(folder.glob("profiles/*.yml"))}
    return validated(_profile_values(str(profile), named) | overrides)


def validated(values: dict[str, Any]) -> Settings:
    for name in values.keys() - Settings.model_fields.keys():
        close = difflib.get_close_matches(str(name), list(Settings.model_fields), n=1)
        raise StudyError(f"There is no setting {name!r}" + (f": did you mean {close[0]!r}?" if close else "."))
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        subject = (
            f"The setting {first['loc'][0]} cannot be {first['input']!r}" if first["loc"] else "The settings conflict"
        )
        raise StudyError(f"{subject}: {first['msg'].removeprefix('Value error, ')}.") from None


def _profile_values(profile: str, named: dict[str, Path]) -> dict[str, Any]:
    path = named.get(profile, locate(profile))
    if not path.is_file():
        raise StudyError(f"{profile!r} is neither a YAML file nor one of the profiles {', '.join(named)}.")
    try:
        values = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise StudyError(f"{path.name} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise StudyError(f"{path.name} must hold lines of the form `name: value`.")
    is_its_own_name = path.parent.name == "profiles" and values.get("profile") == path.stem
    if "profile" in values and not is_its_own_name:
        if values["profile"] not in named:
            raise StudyError(f"`profile` in {path.name} must be one of {', '.join(named)}.")
        values = _profile_values(values["profile"], named) | values
    return values | {"profile": path.stem, "profile_file": str(path.resolve())}
