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
    means = times_drawn @ by_storm.sum().to_numpy(float) / (times_drawn @ by_storm.size().to_numpy())[:, None]
    seeds = [int(seed) for seed in by_seed.columns]
    # Drawing one fewer than there are undoes the bootstrap's understatement of the variance of a few (Rao and Wu).
    drawn = np.random.default_rng([1, *seeds]).integers(len(seeds), size=(RESAMPLES, max(len(seeds) - 1, 1)))
    return np.take_along_axis(means, drawn, axis=1).mean(axis=1)


def interval(resamples: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resamples, [2.5, 97.5])
    return low, high


@lru_cache(maxsize=64)
def _storm_draws(storms: int) -> np.ndarray:
    """How often each storm is drawn [resample, storm]."""
    drawn = np.random.default_rng(0).integers(storms, size=(RESAMPLES, storms))
    counts = np.zeros((RESAMPLES, storms))
    np.add.at(counts, (np.arange(RESAMPLES)[:, None], drawn), 1)
    return counts
