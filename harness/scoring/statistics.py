"""Intervals and tests over the scores of repeated splits. docs/verdicts.md gives the model and its study."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from harness.scoring.jackknife import BLOCKS

ALPHA = 0.05
#: The correlation between the scores on two disjoint test sets, which comes from their shared training rows.
SHARED_TRAINING = 0.07
#: The ratios of the noise between fits to the noise of the test rows that are weighed, evenly spaced in their logs.
_RATIOS = np.geomspace(0.01, 1e5, 160)
#: How likely each of them is for steady fits, up to a factor.
_STEADY = _RATIOS * (1 + (_RATIOS / 0.45) ** 2 / 4) ** -2.5


@dataclass(frozen=True, eq=False)
class Sample:
    """A score on each of some splits, with NaN where there is none."""

    values: np.ndarray
    #: For each split, the score's move without each block of its test rows. NaN stands for what is not there.
    moves: np.ndarray

    @classmethod
    def of(cls, values: ArrayLike, moves: Sequence[np.ndarray | None] = ()) -> "Sample":
        numbers = np.asarray(values, dtype=float)
        table = np.full((len(numbers), BLOCKS), np.nan)
        for place, own in enumerate(moves):
            if own is not None:
                table[place, : len(own)] = own
        return cls(numbers, table)

    def __sub__(self, other: "Sample") -> "Sample":
        return Sample(self.values - other.values, self.moves - other.moves)


@dataclass(frozen=True, eq=False)
class Design:
    """How the splits of a `Sample` depend on each other."""

    repeats: Sequence[int]
    #: The number of repeats after which the test rows come round again, or 0 if they never do.
    parts: int
    #: The mean number of test rows.
    rows: float
    #: What the shared training rows add: as a correlation, and for scores without a jackknife as Nadeau and Bengio's
    #: ratio of test to training rows. With both at 0, an interval speaks of this data alone, and not of new data.
    correlation: float = 0.0
    test_to_train: float = 0.0

    def row_share(self, repeats: range | tuple[int, ...]) -> float:
        """The share of one test set's variance that is left in the mean over these repeats."""
        return (1 - self.correlation) * _overlap(repeats, self.parts) + self.correlation


@lru_cache(maxsize=1024)
def _overlap(repeats: Sequence[int], parts: int) -> float:
    """The share of all pairs of these repeats that have the same test rows."""
    counts = np.bincount(np.asarray(repeats) % parts if parts else repeats)
    return float(counts @ counts / counts.sum() ** 2)


@dataclass(frozen=True, eq=False)
class Estimate:
    """A mean whose error follows a mixture of t distributions. If it has none, all that follows from that is NaN."""

    mean: float
    repeats: int
    #: The scale and the chance of each part of the mixture, and their degrees of freedom.
    scales: np.ndarray
    chances: np.ndarray
    freedom: float
    #: About the variance that the mean would have with so many repeats.
    variance_with: Callable[[int], float]

    @cached_property
    def half_width(self) -> float:
        """Half the width of the 95% interval."""
        return self.reach(ALPHA / 2)

    @property
    def p_value(self) -> float:
        """The p-value of the two-sided test against zero."""
        return 2 * self.chance_beyond(abs(self.mean)) if self.scales.any() else float(self.mean == 0)

    def chance_beyond(self, distance: float) -> float:
        """The chance that the mean exceeds the true value by more than this."""
        return float(self.chances @ special.stdtr(self.freedom, -distance / self.scales))

    def reach(self, chance: float) -> float:
        """The distance that the mean exceeds the true value by with this chance."""
        least, most = -special.stdtrit(self.freedom, chance) * self.scales[[0, -1]]
        if not most > least * 1.001:
            return float(most)
        from scipy import optimize  # It takes a quarter of a second, which a run can spare its start.

        bounds = np.log([least / 2, most * 2])
        return math.exp(optimize.brentq(lambda log: self.chance_beyond(math.exp(log)) - chance, *bounds))

    def reach_with(self, repeats: int, reach: float, chance: float) -> float:
        """About what the `reach` for this chance would shrink to with so many repeats."""
        normal = -float(special.ndtri(chance))
        # The part that is due to not knowing the variance fades as well.
        doubt = (reach / math.sqrt(self.variance_with(self.repeats)) - normal) * self.repeats / repeats
        return float((normal + doubt) * math.sqrt(self.variance_with(repeats)))


def estimate(sample: Sample, design: Design, step: float = 0.0) -> Estimate:
    """The mean over the splits that have a value. Its error comes from the jackknife if all of those have one.

    Values that move in steps, as kappa does, can agree by luck. Their variance is taken to be no less than rounding to
    `step` would cause.
    """
    known = ~np.isnan(sample.values)
    values, moves = sample.values[known], sample.moves[known]
    blocks = (~np.isnan(moves)).sum(axis=1)
    if len(values) and blocks.all():
        by_split = (blocks - 1) * np.nanvar(moves, axis=1)
        if variance := max(float(by_split.mean()), step**2 / 6):
            repeats = np.asarray(design.repeats)[known]
            freedom = (blocks - 1).mean() * len(set(repeats % design.parts if design.parts else repeats))
            prior = _prior(np.maximum(by_split, variance / 100), blocks.mean(), design.rows)
            return _from_rows(values, variance, freedom, prior, repeats, design)
        if not np.ptp(values):
            return Estimate(float(values[0]), len(values), np.zeros(1), np.ones(1), math.inf, lambda _: 0.0)
    return _from_splits(values, design.test_to_train, step * values.any())


def _from_splits(values: np.ndarray, test_to_train: float, step: float) -> Estimate:
    """The estimate whose error is Nadeau and Bengio's, from the spread of the values alone."""
    count = len(values)
    spread = max(float(values.var(ddof=1)), step**2 / 6) if count > 1 else math.nan

    def variance_with(repeats: int) -> float:
        return spread * (1 / max(repeats, 1) + test_to_train)

    mean = float(values.mean()) if count else math.nan
    return Estimate(mean, count, np.sqrt([variance_with(count)]), np.ones(1), count - 1, variance_with)


def _from_rows(
    values: np.ndarray, variance: float, freedom: float, prior: np.ndarray, repeats: np.ndarray, design: Design
) -> Estimate:
    """The estimate whose error has the test rows' `variance`, and as much noise between fits as the values suggest."""
    count = len(values)
    # Repeats on one and the same test set differ by their fits alone.
    between = variance * (_RATIOS**2 + (1 - design.correlation) * (design.parts != 1))
    chances = special.softmax(np.log(prior) + _log_likelihood(values, between))
    typical = float(_RATIOS[np.searchsorted(np.cumsum(chances), 0.5)])

    def variance_with(more: int) -> float:
        return float(variance * (design.row_share(range(more)) + typical**2 / more))

    kept = chances > 1e-9
    scales = np.sqrt(variance * (design.row_share(tuple(repeats.tolist())) + _RATIOS[kept] ** 2 / count))
    return Estimate(float(values.mean()), count, scales, chances[kept], freedom, variance_with)


def _prior(variances: np.ndarray, blocks: float, rows: float) -> np.ndarray:
    """The chance of each of the ratios, given each split's variance over its test rows but none of the scores.

    Most fits are steadier than a test set. But a test set's noise shrinks with its size, and theirs need not. Erratic
    fits also show in variances that differ from split to split by more than their few blocks explain.
    """
    erratic = (_RATIOS > 1) / (1 + (_RATIOS / max(2, math.sqrt(rows) / 8)) ** 4)
    scatter = 2 / (blocks - 1) + np.square([0.15, 0.9])
    # Even variances do not rule erratic fits out.
    chance = np.clip(special.softmax(np.log([0.8, 0.2]) + _log_likelihood(np.log(variances), scatter))[1], 0.1, 0.999)
    return (1 - chance) * _STEADY / _STEADY.sum() + chance * erratic / erratic.sum()


def _log_likelihood(values: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """How well each of the variances explains the values' spread about their mean."""
    return -(len(values) - 1) / 2 * np.log(variances) - len(values) * values.var() / 2 / variances


def level(looks: int, tests: int = 1) -> float:
    """The level for one of so many tests, such that a wrong result at any of the looks has the chance `ALPHA`.

    Looks at growing data are correlated, and the power is close to Pocock's correction for that.
    """
    return float(ALPHA / tests / looks**0.75)


def behind_level(looks: int, adapters: int) -> float:
    """The one-sided level for calling one of so many adapters worse than another. A single pair has two sides."""
    return level(looks, max(2, adapters - 1))


def holm(p_values: ArrayLike) -> np.ndarray:
    """Adjusts p-values so that the chance of any false alarm among them stays within the level."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
