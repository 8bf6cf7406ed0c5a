"""The six-degree polynomial that turns each variable's marker into one step."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from sklearn.linear_model import Ridge

from typhoon_utils.images.marker import in_view

DEGREE = 6
MIN_STEPS = 30


@dataclass(frozen=True)
class MarkerPolynomial:
    """On each axis: the weighted mean of the variables' estimates, plus a polynomial in each estimate.

    The polynomials keep their end values outside the range that they were fitted on.
    """

    weights: np.ndarray  # [variable]
    limits_px: np.ndarray  # [low and high, axis]
    coefficients: np.ndarray  # [axis, term]

    @classmethod
    def identity(cls, weights: np.ndarray) -> "MarkerPolynomial":
        """The weighted mean alone."""
        return cls(weights, np.array([[0.0, 0.0], [1.0, 1.0]]), np.zeros((2, len(weights) * (DEGREE + 1))))

    @classmethod
    def fit(cls, estimates_px: np.ndarray, true_px: np.ndarray, weights: np.ndarray) -> "MarkerPolynomial":
        """Ridge regression from estimates [step, variable, axis] to true markers [step, axis]."""
        plain = cls.identity(weights)
        usable = np.isfinite(plain(estimates_px)).all(axis=1) & in_view(true_px)
        if usable.sum() < MIN_STEPS:
            return plain
        estimates_px, mean_px = estimates_px[usable], plain(estimates_px[usable])
        limits_px = np.percentile(mean_px, [0.5, 99.5], axis=0) + np.array([[-0.5], [0.5]])
        terms, miss_px = _terms(estimates_px, mean_px, limits_px), true_px[usable] - mean_px
        fits = [Ridge(alpha=10, fit_intercept=False).fit(terms[axis], miss_px[:, axis]) for axis in range(2)]
        return cls(weights, limits_px, np.stack([fit.coef_ for fit in fits]))

    def widened(self, weights: np.ndarray) -> "MarkerPolynomial":
        """One variable's polynomial for several: the weighted mean of what it makes of each."""
        return MarkerPolynomial(weights, self.limits_px, np.kron(weights / weights.sum(), self.coefficients))

    def __call__(self, estimates_px: np.ndarray) -> np.ndarray:
        """One marker [step, axis]; NaN where no variable has an estimate."""
        weights = self.weights[:, None] * np.isfinite(estimates_px)
        with np.errstate(invalid="ignore"):
            mean_px = np.nansum(weights * estimates_px, axis=1) / weights.sum(axis=1)
        return mean_px + np.einsum("ast,at->sa", _terms(estimates_px, mean_px, self.limits_px), self.coefficients)


def _terms(estimates_px: np.ndarray, mean_px: np.ndarray, limits_px: np.ndarray) -> np.ndarray:
    low, high = limits_px
    filled_px = np.where(np.isnan(estimates_px), mean_px[:, None], estimates_px)
    scaled = np.clip((2 * filled_px - low - high) / (high - low), -1, 1)
    return chebvander(np.moveaxis(scaled, -1, 0), DEGREE).reshape(2, len(mean_px), -1)
