"""Friedman's and Nemenyi's tests. `scipy.stats` has both, but importing it would double a leaderboard's time."""

import bisect
import math

import numpy as np
from scipy import special

from harness.scoring.statistics import ALPHA


def nemenyi(ranks: np.ndarray) -> tuple[float, float]:
    """The critical difference and Friedman's p-value, for ranks by dataset and adapter."""
    datasets, adapters = ranks.shape
    if adapters < 2 or not np.ptp(ranks):
        return math.nan, math.nan
    centred = ranks - (adapters + 1) / 2
    statistic = (adapters - 1) * np.square(centred.sum(axis=0)).sum() / np.square(centred).sum()
    # For two, it would be the same test as the critical difference.
    friedman = special.chdtrc(adapters - 1, statistic) if adapters > 2 else 0.0
    return _critical_range(adapters) * math.sqrt(adapters * (adapters + 1) / 12 / datasets), float(friedman)


def _critical_range(count: int) -> float:
    """The range that so many standard normal values exceed with the chance `ALPHA`."""
    largest, step = np.linspace(-9, 9, 361, retstep=True)
    weights, unit = count * step * np.exp(-(largest**2) / 2) / math.sqrt(2 * math.pi), 1e-12

    def chance_within(units: int) -> float:
        return float(weights @ (special.ndtr(largest) - special.ndtr(largest - units * unit)) ** (count - 1))

    return bisect.bisect(range(round(18 / unit)), 1 - ALPHA, key=chance_within) * unit
