"""95% intervals of a mean, from drawing storms and seeds again with replacement."""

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

    A plain bootstrap of three seeds would be wrong one time in four. So one fewer is drawn than there are, which gives
    the right variance, and the result is stretched as Student's t is beside the normal.
    """
    if (count := len(means)) == 1:
        return 0.0
    from scipy.special import ndtri, stdtrit

    drawn = np.random.default_rng([1, *map(int, means.index)]).choice(means, size=(RESAMPLES, count - 1))
    return (drawn.mean(axis=1) - means.mean()) * stdtrit(count - 1, 0.975) / ndtri(0.975)


@lru_cache(maxsize=64)
def _storm_draws(storms: int) -> np.ndarray:
    """How often each storm is drawn [resample, storm]."""
    drawn = np.random.default_rng(0).integers(storms, size=(RESAMPLES, storms))
    counts = np.zeros((RESAMPLES, storms))
    np.add.at(counts, (np.arange(RESAMPLES)[:, None], drawn), 1)
    return counts
