"""What one fusion does to a forecast and to its images, measured on validation storms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.fields.grid import pixel_positions
from typhoon_utils.fields.land import is_land
from typhoon_utils.images.analogs import NO_ANALOG
from typhoon_utils.images.fusion import Rule, mean_gradient
from typhoon_utils.images.marker import erase_marker, marker_positions, next_centre
from typhoon_utils.models.image_model import Fusion
from typhoon_utils.models.predictor import predictors
from typhoon_utils.models.rollout import Step
from typhoon_utils.storms import Storms

RULES: Sequence[Rule] = ("smaller", "larger")
MOST_STARTS = 300


class FirstSteps(NamedTuple):
    """One step from each start that found an analog: without fusion, and with it under each rule."""

    starts: pd.DataFrame
    ends: pd.DataFrame  # the true fixes six hours later
    analogs: pd.DataFrame
    analog_images: np.ndarray
    plain: Step
    fused: dict[Rule, Step]


def first_steps(model: Fusion, storms: Storms) -> FirstSteps | None:
    """None if no start has an analog, as in a very small library."""
    frames, recursion = model.frames(storms), model.recursion()
    variants = [replace(recursion, library=None), *(replace(recursion, rule=rule) for rule in RULES)]
    starts = frames.with_next(frames.history > 0)[:MOST_STARTS]
    rows, batches = [], []
    for cases, predictor in predictors(recursion.network, frames, starts, window=recursion.window):
        rows.append(starts[cases])
        batches.append([next(variant.rollout(predictor, frames.fixes.iloc[rows[-1]])) for variant in variants])
    steps = [Step(*map(np.concatenate, zip(*parts, strict=True))) for parts in zip(*batches, strict=True)]
    if not (matched := steps[1].analog != NO_ANALOG).any():
        return None
    plain, *fused = (Step(*(part[matched] for part in step)) for step in steps)
    start, analog = np.concatenate(rows)[matched], fused[0].analog
    fixes = frames.fixes.iloc[start], frames.fixes.iloc[start + 1], model.library.fixes.iloc[analog]
    return FirstSteps(*fixes, model.library.images[analog], plain, dict(zip(RULES, fused, strict=True)))


def effects(steps: FirstSteps) -> pd.DataFrame:
    """How far fusion moves the forecast, whether it moves it the right way, and how much coastline it leaves."""
    plain, (lat, lon) = steps.plain, steps.starts[["lat", "lon"]].to_numpy().T
    needed_km = np.array(geo.offset_km(plain.lat, plain.lon, steps.ends["lat"], steps.ends["lon"]))
    to_analog_km = np.array(
        geo.offset_km(plain.lat, plain.lon, *next_centre(lat, lon, marker_positions(steps.analogs)))
    )
    coast, rows = coasts(steps), []
    for rule, step in steps.fused.items():
        shift_km = np.array(geo.offset_km(plain.lat, plain.lon, step.lat, step.lon))
        before, after = ((mean_gradient(erase_marker(each.images) / 255) * coast).sum() for each in (plain, step))
        row = {
            "rule": rule,
            "cases": len(lat),
            "shift_km": np.hypot(*shift_km).mean(),
            "towards_analog_pct": 100 * (shift_km * to_analog_km).sum() / (to_analog_km**2).sum(),
            "towards_truth_pct": 100 * ((shift_km * needed_km).sum(axis=0) > 0).mean(),
            "error_before_km": np.hypot(*needed_km).mean(),
            "error_after_km": np.hypot(*(needed_km - shift_km)).mean(),
            "contrast_at_coasts_pct": 100 * after / before if before else np.nan,
        }
        rows.append(row)
    return pd.DataFrame(rows).round(1)


def in_words(table: pd.DataFrame) -> str:
    row = table.set_index("rule").loc["smaller"]
    return (
        f"By the paper's rule, one fusion moves the forecast {row['shift_km']:.1f} km on average, and towards the "
        f"truth in {row['towards_truth_pct']:.0f}% of cases. The 6 h error goes from {row['error_before_km']:.1f} to "
        f"{row['error_after_km']:.1f} km."
    )


def stages(steps: FirstSteps) -> dict[str, np.ndarray]:
    """The images of the step with the most coast in view."""
    case = coasts(steps).sum(axis=(1, 2, 3, 4)).argmax()
    fused = {f"fused, {rule}": step.images[case] for rule, step in steps.fused.items()}
    return {"predicted": steps.plain.images[case], "analog": steps.analog_images[case], **fused}


def coasts(steps: FirstSteps) -> np.ndarray:
    """Whether each pixel [case, 1, 1, y, x] of the predicted images lies on a true coast."""
    land = is_land(*pixel_positions(steps.ends)).astype(float)
    return (np.hypot(*np.gradient(land, axis=(1, 2))) > 0)[:, None, None]
