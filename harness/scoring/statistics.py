"""Intervals and tests over the scores of repeated splits."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True)
class Estimate:
    """A mean and its standard error. One repeat gives no error, and so NaN for all that follows from it."""

    mean: float
    error: float
    repeats: int

    @property
    def half_width(self) -> float:
        """Half the width of the 95% interval."""
        return self.quantile(1 - ALPHA / 2) * self.error

    @property
    def p_value(self) -> float:
        """The p-value of the two-sided t-test against zero."""
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * stats.t.sf(abs(self.mean / self.error), self.repeats - 1))

    def quantile(self, level: float) -> float:
        """The quantile of its t distribution, in standard errors."""
        return _t_quantile(level, self.repeats - 1)


_t_quantile = cache(lambda level, freedom: float(stats.t.ppf(level, freedom)))


def estimate(values: ArrayLike, test_to_train: float = 0.0, step: float = 0.0) -> Estimate:
    """Leaves out the splits without a value.

    With the ratio of test to training rows, the variance is Nadeau and Bengio's, which allows for the overlap of the
    splits and so speaks of new data. Without it, the error is the plain one, which speaks of this data alone.

    Values that move in steps, as kappa does, can agree by luck. Their spread is taken to be no less than rounding to
    `step` would cause, unless all are zero.
    """
    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    n = len(known)
    least = step**2 / 6 * known.any()
    error = np.sqrt(max(known.var(ddof=1), least) * (1 / n + test_to_train)) if n > 1 else np.nan
    return Estimate(float(known.mean()) if n else np.nan, float(error), n)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjusts p-values so that the chance of any false alarm among them stays within the level."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
