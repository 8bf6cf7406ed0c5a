"""How SteerNet learns: on every basin first, and on tracks spoiled as live ones are."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from typhoon_utils import geo
from typhoon_utils.models.steernet import (
    CIRCLE_PROBABILITY,
    LAYERS,
    LEAD_SCALE_KM,
    STEP_COUNTS,
    SteerNet,
    by_basin,
    network_inputs,
    outputs,
)
from typhoon_utils.models.track_inputs import (
    FEATURES,
    STEP_SCALE_KM,
    STEPS_READ,
    history_feature,
    joined,
    recent_steps,
    verified_cases,
    wind_feature,
)
from typhoon_utils.models.training import Recipe, choose_device, seeded, train, weights_of
from typhoon_utils.models.workshop import workshop
from typhoon_utils.store import fingerprint
from typhoon_utils.storms import Storms
from typhoon_utils.tracks.basins import BASINS, like_west_pacific, mirrored
from typhoon_utils.tracks.fixes import six_hourly
from typhoon_utils.tracks.forecasts import LEADS_H
from typhoon_utils.tracks.samples import first_storms
from typhoon_utils.tracks.table import embedded_tracks

BATCH_CASES = 256
SPOILED_SHARE = 0.25
FIX_NOISE_KM = 20  # on each axis: real-time fixes lie a median 21 km from the best track
NOISE_MEMORY = 0.5
CIRCLE_LOSS_WEIGHT = 0.3
CONTINUED_WEIGHT = 0.15
CONTINUED_SLOWING = 0.85  # of the speed, at each step


class Members(nn.Module):
    def __init__(self, inputs: int, design: SteerNet) -> None:
        super().__init__()
        sizes = [inputs, *[design.width] * (LAYERS - 1), 3 * len(STEP_COUNTS)]
        for layer, (before, after) in enumerate(pairwise(sizes)):
            spread = (0.1 if layer == LAYERS - 1 else 1) / before**0.5  # it starts close to persistence
            setattr(self, f"weight{layer}", nn.Parameter(spread * torch.randn(design.members, before, after)))
            setattr(self, f"bias{layer}", nn.Parameter(torch.zeros(design.members, 1, after)))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        return outputs(dict(self.named_parameters()), inputs)


@dataclass(frozen=True)
class Examples:
    steps: np.ndarray
    history: np.ndarray  # the fixes that each case has
    true_km: np.ndarray
    weights: np.ndarray  # [case, lead]
    basin_flags: np.ndarray
    left_out_by: np.ndarray  # the member that does not learn from each case, or -1

    @classmethod
    def of(cls, design: SteerNet, *sets: Storms, continued_weight: float = CONTINUED_WEIGHT) -> "Examples":
        parts = []
        for storms in sets:
            cases, true_km = verified_cases(storms)
            guessed_km = Storms(continued(storms.fixes)).true_offsets_km(cases)
            weights = np.select([np.isfinite(true_km[..., 0]), np.isfinite(guessed_km[..., 0])], [1, continued_weight])
            for basin, own, flags in by_basin(storms, cases, design.basin):
                starts, steps = storms.at(cases[own]), recent_steps(storms, cases[own], basin)
                history, left_out_by = starts["history"].to_numpy(), design.member_leaving_out(starts["season"])
                parts.append((steps, history, mirrored(guessed_km[own], basin), weights[own], flags, left_out_by))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def spoiled(self, rng: np.random.Generator) -> "Examples":
        """Each fault of a live file in a share of the cases: noisy fixes, a short history, missing values."""
        steps, count = self.steps.copy(), len(self.steps)
        noisy, short, no_wind, no_pressure = rng.random((4, count)) < SPOILED_SHARE * np.array([[1, 0.4, 0.5, 0.5]]).T
        noise_km = rng.standard_normal((STEPS_READ + 1, count, 2), np.float32) * noisy[:, None]
        for fix in range(1, len(noise_km)):
            noise_km[fix] = NOISE_MEMORY * noise_km[fix - 1] + (1 - NOISE_MEMORY**2) ** 0.5 * noise_km[fix]
        noise_km *= FIX_NOISE_KM * rng.uniform(0.5, 1.5, (count, 1)).astype(np.float32)
        steps[..., :2] += np.diff(noise_km, axis=0).swapaxes(0, 1) / STEP_SCALE_KM
        pressure, wind, missing = map(FEATURES.index, ("pressure", "wind", "no_pressure"))
        history = np.minimum(self.history, 1 + np.where(short, rng.integers(1, STEPS_READ, count), STEPS_READ))
        steps[:, -1, FEATURES.index("history")] = history_feature(history)
        first = STEPS_READ + 1 - history  # steps before the start of a history repeat its first one, noise included
        steps = np.take_along_axis(steps, np.maximum(np.arange(STEPS_READ), first[:, None])[..., None], axis=1)
        steps[no_wind, :, wind] = wind_feature(np.nan)
        steps[no_pressure, :, pressure], steps[no_pressure, :, missing] = 0, 1
        return replace(self, steps=steps, history=history, true_km=self.true_km - noise_km[-1][:, None])


class SteerTask:
    """Distance per six hours of lead, plus the pinball loss that makes each circle a 70% one."""

    def __init__(
        self, training: Examples, validation: Examples, without: Collection[str], device: torch.device
    ) -> None:
        self.training, self.without, self.device = training, without, device
        self.validation = self._tensors(validation)
        self.key = fingerprint(*vars(training).values(), *vars(validation).values(), sorted(without))

    def batches(self, rng: np.random.Generator) -> Sequence[tuple[Tensor, ...]]:
        examples = self.training if "spoiled tracks" in self.without else self.training.spoiled(rng)
        order = torch.from_numpy(rng.permutation(len(examples.steps))).to(self.device)
        return list(zip(*(tensor[order].split(BATCH_CASES) for tensor in self._tensors(examples)), strict=True))

    def loss(self, model: Members, batch: tuple[Tensor, ...]) -> Tensor:
        inputs, true_steps, known, left_out_by = batch
        steps, log_radii = model(inputs)
        errors = ((steps.float() - true_steps).square().sum(-1) + 1e-6).sqrt()
        outside = errors.detach() - log_radii.float().exp()
        pinball = CIRCLE_PROBABILITY * outside - outside.clamp(max=0)
        learns = torch.arange(len(steps), device=self.device)[:, None] != left_out_by
        losses = (errors + CIRCLE_LOSS_WEIGHT * pinball) * learns[..., None]
        return STEP_SCALE_KM * (losses.mean(0) * known).sum() / known.sum()

    def validation_loss(self, model: Members) -> float:
        inputs, true_steps, known, left_out_by = self.validation
        steps = model(inputs)[0]
        unseen = steps.mean(0) if left_out_by[0] < 0 else steps[left_out_by.long(), torch.arange(len(inputs))]
        errors = (unseen - true_steps).norm(dim=-1)
        return float(STEP_SCALE_KM * (errors * known).sum() / known.sum())

    def _tensors(self, examples: Examples) -> list[Tensor]:
        inputs = np.hstack([network_inputs(examples.steps, without=self.without), examples.basin_flags])
        true_steps = examples.true_km / LEAD_SCALE_KM[:, None]
        arrays = inputs, np.nan_to_num(true_steps), examples.weights, examples.left_out_by
        return [torch.from_numpy(array.astype(np.float32)).to(self.device) for array in arrays]


def continued(fixes: pd.DataFrame) -> pd.DataFrame:
    """The fixes, followed by guessed ones for the tracks that end while running east in the westerlies.

    Agencies stop following such storms. The few that still have fixes days later are those that turned back, so a
    network that learnt from real fixes alone would forecast a U-turn for all of them.
    """
    last = fixes.groupby("storm_id").tail(1).query("abs(lat) >= 30 and east_km > 50")
    later = last.iloc[np.repeat(np.arange(len(last)), len(LEADS_H))]
    reach = np.tile(np.cumsum(CONTINUED_SLOWING**STEP_COUNTS), len(last))
    lat, lon = geo.displace(later["lat"], later["lon"], reach * later["east_km"], reach * later["north_km"])
    time = later["time"] + pd.to_timedelta(np.tile(LEADS_H, len(last)), unit="h")
    return pd.concat([fixes, later.assign(lat=lat, lon=lon, time=time)], ignore_index=True)


def other_basins(tracks: pd.DataFrame, home: str, *, before: pd.Timestamp) -> list[Storms]:
    """Each other basin's storms that never enter the `home` one, made to look like the West Pacific's."""
    tracks = tracks[(tracks["time"] < before) & ~(tracks["basin"] == home).groupby(tracks["storm_id"]).transform("any")]
    basins = tracks.groupby(tracks.groupby("storm_id")["basin"].transform("first"))
    return [Storms(six_hourly(like_west_pacific(storms, basin))) for basin, storms in basins if basin in BASINS]


def train_members(design: SteerNet, training: Storms, validation: Storms) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    """The weights and the losses of each epoch, after other basins and then the `training` storms."""
    device, seed = choose_device(workshop().device), design.seed or 0
    held_out = Examples.of(design, validation, continued_weight=0)
    inputs = network_inputs(held_out.steps).shape[1] + held_out.basin_flags.shape[1]
    members = seeded(lambda: Members(inputs, design), seed, device)
    lessons = []
    if design.every_basin:
        training = joined(training, validation)
    elif "other basins" not in design.without:
        limit = design.other_storms_per_season
        tracks = first_storms(embedded_tracks(), limit) if limit else embedded_tracks()
        if elsewhere := other_basins(tracks, design.basin, before=validation.fixes["time"].min()):
            as_moved = Examples.of(SteerNet(), *elsewhere)
            lessons.append((f"{design.name}-pretraining", as_moved, math.ceil(design.epochs / 3)))
    for name, examples, epochs in [*lessons, (design.name, Examples.of(design, training), design.epochs)]:
        recipe = Recipe(epochs=epochs, learning_rate=design.learning_rate, weight_decay=design.weight_decay, seed=seed)
        task = SteerTask(examples, held_out, design.without, device)
        history = train(members, task, recipe, name=name, checkpoints=workshop().checkpoints, reports=2)
    return weights_of(members), history
