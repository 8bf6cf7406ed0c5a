"""The ConvLSTM paper's forecasters: draw the fields, predict the next images, and read the track from their marker."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import nn

from typhoon_utils import StudyError
from typhoon_utils.fields.grid import covered
from typhoon_utils.fields.parametric import ParametricFields
from typhoon_utils.images.analogs import AnalogLibrary
from typhoon_utils.images.frames import Frames
from typhoon_utils.images.fusion import Rule
from typhoon_utils.images.marker import Enhancement
from typhoon_utils.images.polynomial import MarkerPolynomial
from typhoon_utils.images.render import Scales, fit_scales, render, render_blank
from typhoon_utils.models import compiled
from typhoon_utils.models.convlstm import ConvLSTM, widened
from typhoon_utils.models.forecaster import Model
from typhoon_utils.models.marker_loss import NextFrameAndMarker
from typhoon_utils.models.network_model import NetworkModel
from typhoon_utils.models.next_frame import NextFrame
from typhoon_utils.models.rollout import Recursion, Step
from typhoon_utils.models.training import load_weights
from typhoon_utils.selection.cca_gra import rank_weights
from typhoon_utils.storms import Storms
from typhoon_utils.tracks.basins import home_basin
from typhoon_utils.tracks.forecasts import FORECAST_COLUMNS
from typhoon_utils.tracks.samples import rows_of

FRAMES_AT_ONCE = 4000  # 200 MB of images in four variables
FEW_FRAMES = 1000  # a polynomial fitted to fewer learns the drift of those few storms


class ImageModel(NetworkModel):
    """Model 2, or Model 1 with `last_memory_weight=None`. A subclass's `build` puts another network in its place.

    It starts from the variables, colours and weights of a fitted `base`. From one that was pretrained on parametric
    fields, a model of real ones takes only the weights. With few frames of its own it keeps the base's polynomial too.
    """

    variables: Sequence[str] = ()  # best first; by default, those that the training storms' fields offer
    last_memory_weight: float | None = 0.5
    epochs: int = 3
    batch: int = 2
    truncation: int = 1
    turns: int = 16
    window: int | None = None
    marker_loss: bool = False
    compile: bool = True  # a long training, where the machine can
    blank: bool = False  # a control, which sees the marker and no field
    contrast: float = 1.0  # below 1 the fields are drawn paler
    base: Any = None
    training_frames: int | None = None  # learn from only the latest so many
    polynomial_frames: int | None = 2500  # likewise for the polynomial; with 0 it has none
    steps: int = 8
    basin = "WP"  # where it learnt: `fit` sets it
    reads_fields = True

    scales: Scales
    parametric: bool
    polynomial: MarkerPolynomial

    def __init__(self, **settings: Any) -> None:
        if type(self) is ImageModel:
            settings.setdefault("name", "convlstm1" if settings.get("last_memory_weight", 0) is None else "convlstm2")
        super().__init__(**settings)

    @property
    def variable_weights(self) -> np.ndarray:
        return rank_weights(len(self.variables)).round(4)

    @property
    def channels(self) -> int:
        return 3 * len(self.variables)

    def build(self) -> nn.Module:
        return ConvLSTM(self.variable_weights, last_memory_weight=self.last_memory_weight)

    def fit(self, training: Storms, validation: Storms) -> Self:
        if not training.fields:
            raise StudyError(f"{self.name} needs storms with fields, such as ParametricFields().")
        self.basin = home_basin(training.fixes)
        self.parametric = training.fields.label == ParametricFields.label
        if self.base and self.base.parametric == self.parametric:
            self.variables, self.scales = self.base.variables, self.base.scales
        else:
            self.variables = list(self.variables or training.fields.variables)
            self.scales = fit_scales(training.fields, training.fixes, self.variables, contrast=self.contrast)
        network = self.new_network(self.build)
        widens = self.base and len(self.base.variables) == 1 < len(self.variables)
        if self.base:
            load_weights(network, widened(self.base.weights, self.variable_weights) if widens else self.base.weights)

        frames = self.frames(training, validation)
        validates = np.isin(np.arange(len(frames.fixes)), rows_of(frames.fixes, _every_fix(validation)))
        starts, held_out = frames.with_next(~validates), frames.with_next(validates)
        schedule: dict[str, Any] = {
            "lanes": self.batch,
            "truncation": self.truncation,
            "turns": self.turns,
            "window": self.window,
        }
        task, learnt = NextFrameAndMarker if self.marker_loss else NextFrame, _latest(starts, self.training_frames)
        if self.compile and type(network) is ConvLSTM and compiled.pays(self.device, self.epochs * len(learnt)):
            schedule["reader"] = compiled.CompiledReader(self.truncation)
        lesson = task(frames, learnt, held_out, **schedule, device=self.device)
        if not self.compile:  # or it would resume a compiled training's checkpoint
            lesson.key += " uncompiled"
        self.learn(network, lesson)

        self.polynomial = MarkerPolynomial.identity(self.variable_weights)
        if self.polynomial_frames != 0:
            if self.base and len(starts) < FEW_FRAMES:
                kept = self.base.polynomial
                self.polynomial = kept.widened(self.variable_weights) if widens else kept
            else:
                self.polynomial = self.recursion().fitted(frames, _latest(starts, self.polynomial_frames)).polynomial
        self.base = None  # it has given all that it had, and need not be saved
        return self

    def forecast(self, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
        """The table also says how each step's `marker` was found, and whether an analog was `fused`."""
        return _forecast(self, storms, cases)

    def recursion(self) -> Recursion:
        enhancement: Enhancement = "equalise_rgb" if self.last_memory_weight is None else "equalise_value"
        return Recursion(self.name, self.network(), self.polynomial, self.window, enhancement=enhancement)

    def frames(self, *parts: Storms) -> Frames:
        """The images of those fixes that have fields."""
        fields = parts[0].fields
        if self.parametric and not isinstance(fields, ParametricFields):
            fields = ParametricFields()
        if not fields or (fields.label == ParametricFields.label) != self.parametric:
            raise StudyError(f"{self.name} learnt from real fields, and needs {', '.join(self.variables)} (--fields).")
        fixes = pd.concat(part.fixes for part in parts).drop_duplicates(["storm_id", "time"])
        fixes = fixes.sort_values(["storm_id", "time"], ignore_index=True)
        if not self.parametric:
            fixes = fixes[covered(fields, fixes, self.variables)].reset_index(drop=True)
        images = render_blank(fixes, len(self.variables)) if self.blank else render(fields, fixes, self.scales)
        return Frames(fixes, images)


class OtherRecursion(Model):
    """The network of the fitted image model `base`, with another way from one step to the next."""

    base: Any = None
    reads_fields = True
    rollout_parts = 2  # it has nothing to train, so a run shares its cases between workers
    basin = "WP"  # where it learnt: `fit` sets it

    def fit(self, training: Storms, validation: Storms) -> Self:
        if not hasattr(self.base, "recursion"):
            raise StudyError(f"{self.name} needs a fitted image model as its `base`.")
        self.basin = home_basin(training.fixes)
        return self

    def forecast(self, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
        return _forecast(self, storms, cases)

    def recursion(self) -> Recursion:
        return replace(self.base.recursion(), name=self.name)

    def frames(self, *parts: Storms) -> Frames:
        return self.base.frames(*parts)

    @property
    def variables(self) -> Sequence[str]:
        return self.base.variables

    @property
    def steps(self) -> int:
        return self.base.steps


class AsPublished(OtherRecursion):
    """Model 1 or 2 as the paper has it: the network reads its own raw prediction, and no marker is redrawn."""

    def recursion(self) -> Recursion:
        return replace(super().recursion(), redraws=False)


class Fusion(OtherRecursion):
    """Model 3: the most similar training moment is fused into each prediction. The paper's `rule` is "smaller"."""

    name: str = "convlstm3"
    rule: Rule = "smaller"
    moves_marker: bool = True  # a control without it fuses only the background

    library: Frames

    def fit(self, training: Storms, validation: Storms) -> Self:
        if self.rule not in ("smaller", "larger"):
            raise StudyError(f"The `rule` of {self.name} must be smaller or larger, not {self.rule!r}.")
        frames = super().fit(training, validation).frames(training)
        motion = ["storm_id", "time", "lat", "lon", "previous_lat", "previous_lon", "heading_deg", "step_km"]
        self.library = Frames(frames.fixes[motion], frames.images)
        return self

    def recursion(self) -> Recursion:
        analogs = AnalogLibrary(self.library, np.ones(len(self.library.fixes), bool))
        return replace(super().recursion(), library=analogs, rule=self.rule, moves_marker=self.moves_marker)


def steps_from(model: ImageModel | OtherRecursion, storms: Storms, case: pd.DataFrame, *, steps: int) -> list[Step]:
    """The recursion from one case, with its images."""
    frames = model.frames(storms.where(storms.fixes["storm_id"].isin(storms.at(case)["storm_id"])))
    if not len(rows := rows_of(frames.fixes, case)):
        raise StudyError(f"{model.name} has no fields at that start.")
    return model.recursion().steps_from(frames, rows[0], steps=steps)


def _forecast(model: ImageModel | OtherRecursion, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
    """A case without fields is left out."""
    recursion, tables = model.recursion(), []
    for some in _a_few_storms_at_a_time(storms, cases):
        frames = model.frames(some)
        if len(starts := rows_of(frames.fixes, cases)):
            tables.append(recursion.forecast(frames, starts, steps=model.steps))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=FORECAST_COLUMNS)


def _a_few_storms_at_a_time(storms: Storms, cases: pd.DataFrame) -> Iterator[Storms]:
    last_start = storms.fixes["storm_id"].map(storms.at(cases).groupby("storm_id")["time"].max().to_dict())
    needed = storms.where(storms.fixes["time"] <= pd.to_datetime(last_start))
    parts = needed.fixes.groupby("storm_id").size().cumsum() // FRAMES_AT_ONCE
    for _, storm_ids in parts.groupby(parts):
        yield needed.where(needed.fixes["storm_id"].isin(storm_ids.index))


def _every_fix(storms: Storms) -> pd.DataFrame:
    return storms.fixes.rename(columns={"time": "init_time"})


def _latest(starts: np.ndarray, count: int | None) -> np.ndarray:
    return starts[-count:] if count else starts
