"""Inner validation: splits of the training rows that keep groups whole and respect time, and scores on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.adapter import Context
from harness.data.splits import Split, deal, holdout, number_strata
from harness.scoring.metrics.losses import log_losses
from harness.toolkit.forward import forward_splits

#: A gain's standard error means little without this many rows of each of two classes, or twice as many numbers.
TELLING_ROWS = 10


def is_continuous(y: np.ndarray) -> bool:
    """Whether `y` holds a regression's numbers, which are floats, and not the codes of classes."""
    return y.dtype.kind == "f"


def strata(y: np.ndarray) -> np.ndarray:
    """The codes to stratify by: the classes, or bands of about equal size for numbers."""
    return number_strata(y) if is_continuous(y) else y


def validation_split(y: np.ndarray, context: Context, size: float = 0.2) -> Split:
    """One holdout of the training rows, with `context.groups` whole and every class in `train`.

    It holds out the latest rows if `context.times` allows a cut, and is stratified otherwise.
    """
    if context.times is not None:
        for split in forward_splits(required_classes(y), context.groups, context.times, [1 - size], context.seed):
            return split
    return holdout(strata(y), context.groups, size, context.seed)


def folds(
    y: np.ndarray, groups: np.ndarray | None, count: int = 5, seed: int = 0, times: np.ndarray | None = None
) -> list[Split]:
    """Folds that keep groups whole and have every class in `train`: `count` of them, or as many as the rows allow.

    If `times` allows a cut, the rows form `count + 1` stretches. Each but the first is tested after training on those
    before it, and the latest comes first. Otherwise the folds are stratified.
    """
    shares = np.arange(1, count + 1) / (count + 1)
    forward = [] if times is None else forward_splits(required_classes(y), groups, times, shares, seed)
    return forward or _stratified_folds(strata(y), groups, count, seed)


def required_classes(y: np.ndarray) -> np.ndarray:
    """The codes that training rows must all have. Numbers count as one class."""
    return np.zeros(len(y), dtype=int) if is_continuous(y) else y


def _stratified_folds(y: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> list[Split]:
    """A class that lies in a single group is in no `test`, and nor is that group."""
    group = np.arange(len(y)) if groups is None else pd.factorize(groups)[0]
    sizes = np.bincount(group)
    # Back and forth, so that no fold always gets the largest group.
    turns = np.arange(count) if groups is None else np.r_[0:count, count - 1 : -1 : -1]
    fold = deal(y, group, turns, np.bincount(y), seed)

    spread = np.bincount(y * count + fold[group], minlength=(y.max() + 1) * count).reshape(-1, count)
    for label in np.flatnonzero((spread > 0).sum(axis=1) == 1):
        holders = group[y == label]
        fold[holders[sizes[holders].argmin()]] = -1

    tests = (fold[group] == number for number in range(count))
    return [Split(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if test.any()]


def sample(y: np.ndarray, rows: int, seed: int = 0) -> np.ndarray:
    """About `rows` row numbers, stratified and ascending. A rare class keeps 10 rows, or all that it has."""
    if rows >= len(y):
        return np.arange(len(y))
    y, random = strata(y), np.random.default_rng(seed)
    chosen = []
    for label, size in enumerate(np.bincount(y)):
        quota = min(size, max(10, round(size * rows / len(y))))
        chosen.append(random.choice(np.flatnonzero(y == label), quota, replace=False))
    return np.sort(np.concatenate(chosen))


@dataclass(frozen=True, eq=False)
class Score:
    """A metric on held-out rows, with what is needed to tell a gain from noise."""

    value: float
    #: 1 if more is better, else -1.
    sign: int
    #: Each row's first-order share of the value's sampling error.
    influence: np.ndarray

    @property
    def merit(self) -> float:
        """The value, negated where less is better."""
        return self.sign * self.value

    def gain_over(self, other: "Score", groups: np.ndarray | None = None) -> tuple[float, float]:
        """How much better this is than another score on the same rows, and that difference's standard error."""
        noise = self.influence - other.influence
        if groups is not None:
            noise = np.bincount(pd.factorize(groups)[0], weights=noise)
        return self.merit - other.merit, float(np.linalg.norm(noise))


def is_telling(y: np.ndarray) -> bool:
    """Whether held-out rows with these labels are enough to tell two models apart."""
    if is_continuous(y):
        return len(y) >= 2 * TELLING_ROWS
    return bool((np.bincount(y) >= TELLING_ROWS).sum() >= 2)


def score(metric: str, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None = None) -> Score:
    """Scores numbers by "rmse" or "mae", and probabilities by "logloss" or, on rows of both of two classes, "auc"."""
    weights = np.ones(len(y)) if weights is None else weights
    if metric == "logloss":
        return _mean_loss(log_losses(y, predictions, least=float(np.finfo(float).eps)), weights)
    if metric == "mae":
        return _mean_loss(np.abs(predictions - y), weights)
    if metric == "rmse":
        squared = _mean_loss(np.square(predictions - y), weights)
        root = squared.value**0.5
        return Score(root, -1, squared.influence / (2 * root or 1))
    if metric != "auc" or predictions.shape[1:] != (2,) or y.min() == y.max():
        raise ValueError(
            f"Cannot score {metric!r} here: use 'rmse', 'mae', 'logloss', or 'auc' on rows of exactly two classes."
        )
    return _auc(y, predictions[:, 1], weights)


def _mean_loss(losses: np.ndarray, weights: np.ndarray) -> Score:
    mean = float(np.average(losses, weights=weights))
    return Score(mean, -1, weights * (losses - mean) / weights.sum())


def _auc(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Score:
    # DeLong's placements: the share of the other class that a row is ranked rightly against.
    positive = y == 1
    placement = np.empty(len(y))
    for side, values in ((positive, probabilities), (~positive, -probabilities)):
        order = np.argsort(values[~side])
        others, below = values[~side][order], np.append(0, weights[~side][order].cumsum())
        beaten = below[others.searchsorted(values[side], "left")] + below[others.searchsorted(values[side], "right")]
        placement[side] = beaten / (2 * below[-1])
    auc = float(np.average(placement[positive], weights=weights[positive]))
    return Score(auc, 1, weights * (placement - auc) / np.bincount(y, weights)[y])
