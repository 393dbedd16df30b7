"""What calling rows positive from a threshold on leads to, and the threshold that is best for a metric."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.scoring.metric import Metric
from harness.scoring.metrics.calls import F1, KAPPA

#: An overview has a threshold for each of these shares of the positives, which suits any balance of the classes.
_RECALLS = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99)


@dataclass(frozen=True)
class Cut:
    """The rows, or their weights, by label and call, where a probability of `threshold` or more is called positive."""

    threshold: float
    tn: float
    fp: float
    fn: float
    tp: float

    def score(self, metric: Metric) -> float:
        """The value of these calls by a metric that `can_choose`."""
        return float(_scores(metric, np.array([[self.tn, self.fp], [self.fn, self.tp]])))


def can_choose(metric: Metric) -> bool:
    """Whether the metric judges calls, so that one threshold is better than another."""
    return metric.of_confusion is not None


def confusion(y: np.ndarray, called: np.ndarray, classes: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The rows, or their weights, by true and called class."""
    cells = np.asarray(y, dtype=np.int64) * classes + called
    return np.bincount(cells, weights, classes * classes).reshape(classes, classes).astype(float)


@dataclass(frozen=True, eq=False)
class Sweep:
    """The outcome of every threshold. Rows with one probability are always called alike."""

    #: The distinct probabilities, the highest first.
    levels: np.ndarray
    #: At place k, the weight of the negatives and of the positives on the k highest levels.
    fp: np.ndarray
    tp: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Sorts the rows once. `y` is 1 for a positive, and `scores` are the probabilities of that."""
        negated, level = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
        weights = np.ones(len(level)) if weights is None else weights
        fp, tp = (np.r_[0, np.bincount(level, weights * (y == label)).cumsum()] for label in (0, 1))
        return cls(-negated, fp, tp)

    def at(self, threshold: float) -> Cut:
        place = np.searchsorted(-self.levels, -threshold, side="right")
        return Cut(float(threshold), *self._tables(place).ravel().tolist())

    def best(self, metric: Metric) -> Cut:
        """The cut that a metric which `can_choose` likes best. Of several that are as good, it is the middle one."""
        # No threshold up to 1 leaves out a probability of 1.
        places = np.arange(int(self.levels[0] >= 1), len(self.tp))
        values = metric.direction * _scores(metric, self._tables(places))
        tied = places[np.isclose(values, values.max(), rtol=1e-12, atol=0)]
        place = tied[(len(tied) - 1) // 2]
        return self._between(place, place)

    def overview(self, metrics: Iterable[Metric] = ()) -> list[Cut]:
        """A few distinct cuts, lowest first: at 0.5, at steps of recall, and the best by kappa, F1 and `metrics`."""
        # Half a point of recall either way leaves room for a round threshold.
        spans = np.searchsorted(self.tp, self.tp[-1] * np.add.outer(_RECALLS, [-0.005, 0.005])).clip(1)
        steps = [self._between(first, last) for first, last in spans]
        best = [self.best(metric) for metric in (KAPPA, F1, *filter(can_choose, metrics))]
        distinct = {(cut.fp, cut.tp): cut for cut in (*steps, *best, self.at(0.5))}
        return sorted(distinct.values(), key=lambda cut: cut.threshold)

    def _tables(self, places: np.ndarray | np.intp) -> np.ndarray:
        fp, tp = self.fp[places], self.tp[places]
        return np.stack([self.fp[-1] - fp, fp, self.tp[-1] - tp, tp], axis=-1).reshape(*np.shape(places), 2, 2)

    def _between(self, fewest: int, most: int) -> Cut:
        """A cut that calls so many levels positive. Its threshold is a short decimal near the middle of the gap."""
        high = float(self.levels[fewest - 1]) if fewest else 1.0
        low = float(self.levels[most]) if most < len(self.levels) else min(0.0, high)
        middle = (low + high) / 2
        rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 18))
        return self.at(next((one for one in rounded if low < one and abs(one - middle) <= (high - low) / 4), high))


def _scores(metric: Metric, tables: np.ndarray) -> np.ndarray:
    assert metric.of_confusion, "Only a metric of calls can judge a threshold."
    return metric.of_confusion(tables / tables.sum(axis=(-2, -1), keepdims=True), **metric.parameters)
