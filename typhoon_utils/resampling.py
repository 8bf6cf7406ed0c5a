"""95% intervals of a mean, from resampling storms and seeds."""

from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

RESAMPLES = 2000


def resampled_means(by_seed: pd.DataFrame, storms: ArrayLike) -> np.ndarray:
    """The mean of values [case, seed] in each resample; NaN for a single storm.

    Whole storms are drawn, since a storm's cases are far from independent. The draws depend only on the number of
    storms and on the seeds, so two models' resamples are pairs.
    """
    by_storm = by_seed.groupby(np.asarray(storms))
    if by_storm.ngroups < 2:
        return np.full(RESAMPLES, np.nan)
    times_drawn = _storm_draws(by_storm.ngroups)
    totals = by_storm.sum().mean(axis=1).to_numpy(float)
    return times_drawn @ totals / (times_drawn @ by_storm.size().to_numpy()) + _luck_of_seeds(by_seed.mean())


def interval(resamples: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resamples, [2.5, 97.5])
    return low, high


def _luck_of_seeds(means: pd.Series) -> np.ndarray | float:
    """How far the mean over seeds moves in each resample.

    Drawing three seeds with replacement would give an interval that is wrong one time in four. So each seed's
    deviation gets a random weight instead, which makes their sum Student's t times the standard error.
    """
    if (count := len(means)) == 1:
        return 0.0
    rng = np.random.default_rng([1, *map(int, means.index)])
    weights = rng.standard_normal((RESAMPLES, count)) / np.sqrt(count * rng.chisquare(count - 1, (RESAMPLES, 1)))
    return weights @ (means - means.mean()).to_numpy(float)


@lru_cache(maxsize=64)
def _storm_draws(storms: int) -> np.ndarray:
    """How often each storm is drawn [resample, storm]."""
    drawn = np.random.default_rng(0).integers(storms, size=(RESAMPLES, storms))
    counts = np.zeros((RESAMPLES, storms))
    np.add.at(counts, (np.arange(RESAMPLES)[:, None], drawn), 1)
    return counts
