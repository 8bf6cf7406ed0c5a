"""How much each source counts in the blend. An error *ratio* is a source's error over an agency's at the same lead."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from typhoon_utils.models.blend_members import HOUR, Members
from typhoon_utils.tracks.forecasts import LEADS_H
from typhoon_utils.tracks.sources import AGENCY, AI, NUMERICAL, UNKNOWN, kind_of

# Judged from published verification and not fitted: docs/blend.md gives the evidence.
RATIO_OF_KIND = {AGENCY: 1.0, AI: 1.0, NUMERICAL: 1.05, UNKNOWN: 1.2}
RATIO_OF_SOURCE = {"FNV3": 0.8, "AIFS": 0.9, "AIFS-ENS": 0.9, "IFS": 1.0, "IFS-ENS": 1.0}
RATIO_OF_SOURCE |= dict.fromkeys(["CMC", "GEPS", "NAVGEM", "NAVGEM-ENS", "GFDL"], 1.2)

SKILL_LEADS = np.isin(LEADS_H, [24, 48, 72])
PRIOR_ERRORS = 60  # the prior counts as this many verified errors: five days of forecasts
POWER = 6  # a source with 12% more error has half the weight
OUTLIER_ERRORS = 2.5  # a source that lies this many typical errors from the rest keeps a quarter of its weight


def typical_error_km(lead_h: np.ndarray) -> np.ndarray:
    """Roughly an agency's mean error around 2020: the unit in which leads are compared."""
    return 25 + 1.7 * lead_h + 0.012 * lead_h**2


TYPICAL_KM = typical_error_km(LEADS_H)


def prior_ratios(sources: pd.Series, learnt: Mapping[str, float]) -> np.ndarray:
    return sources.map(RATIO_OF_SOURCE | dict(learnt)).fillna(kind_of(sources).map(RATIO_OF_KIND)).to_numpy(float)


def running_ratios(
    members: Members,
    true: np.ndarray,
    times: pd.Series,
    priors: np.ndarray,
    *,
    half_life_days: float,
    delay_h: ArrayLike = 0,
) -> np.ndarray:
    """Error ratios [start, source], from the errors that had verified by each start's time, shrunk to the priors.

    `true` is where the storm went [start, lead], which is known `delay_h` after its time. A source is compared with the
    others that forecast the same case, so it is not blamed for a hard storm.
    """
    errors = np.abs(members.paths - true[:, None]) / typical_error_km(LEADS_H + members.age_h[..., None])
    errors = np.concatenate(np.moveaxis(errors[..., SKILL_LEADS], -1, 0))  # [lead and start, source]
    excess = pd.DataFrame(errors - np.log(priors))  # over what its prior leads one to expect
    excess = excess.sub(excess.mean(axis=1), axis=0).where(excess.count(axis=1) > 1, axis=0).clip(-1, 1)

    start_h = (times - times.min()).to_numpy() / HOUR
    verified_h = (LEADS_H[SKILL_LEADS, None] + start_h).ravel()
    known_h = verified_h + np.broadcast_to(delay_h, true.shape)[:, SKILL_LEADS].T.ravel()
    order = np.argsort(known_h, kind="stable")
    # An error's weight at a later time is 2^(verified - now), in half-lives. The two factors are applied apart.
    growth = 2 ** (verified_h[order, None] / (24 * half_life_days))
    decay = 2 ** (-start_h[:, None] / (24 * half_life_days))
    known = np.searchsorted(known_h[order], start_h, side="right")

    def remembered(values: pd.DataFrame) -> np.ndarray:
        totals = np.cumsum(growth * values.to_numpy(float)[order], axis=0)
        return decay * np.pad(totals, [(1, 0), (0, 0)])[known]

    return priors * np.exp(remembered(excess.fillna(0)) / (remembered(excess.notna()) + PRIOR_ERRORS))


def trust(members: Members, ratios: np.ndarray) -> np.ndarray:
    """[start, source, lead]: 1 for an agency's fresh forecast, and 0 where a source does not reach."""
    ageing = typical_error_km(LEADS_H + members.age_h[..., None]) / TYPICAL_KM
    return np.where(np.isfinite(members.paths), (ratios[..., None] * ageing) ** -POWER, 0)


def shares(members: Members, trusted: np.ndarray, first_guess: np.ndarray, guess_radii_km: np.ndarray) -> np.ndarray:
    """Each source's share of the mean [start, source, lead]. The first guess decides which of two sources is wild."""
    # Sources of one kind share many of their errors, so four of them count as two.
    kinds = kind_of(members.sources).to_numpy()
    alike = np.einsum("st,ctl->csl", kinds[:, None] == kinds, trusted > 0, dtype=float)
    weights, paths = trusted / np.sqrt(np.maximum(alike, 1)), np.nan_to_num(members.paths)

    centre, scale_km = first_guess, OUTLIER_ERRORS * guess_radii_km[:, None]
    for _ in range(4):
        found = normalised(weights / (1 + (np.abs(paths - centre[:, None]) / scale_km) ** 2) ** 2)
        centre, scale_km = (found * paths).sum(axis=1), OUTLIER_ERRORS * TYPICAL_KM
    return found


def normalised(weights: np.ndarray) -> np.ndarray:
    """Weights that add up to 1 over the sources, or else are all 0."""
    total = weights.sum(axis=1, keepdims=True)
    return weights / np.where(total > 0, total, 1)
