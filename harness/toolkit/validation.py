"""Inner validation: splits of the training rows that keep groups whole, and scores on them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.adapter import Context
from harness.data.splits import Split, deal, holdout
from harness.scoring.metrics.losses import log_losses


def validation_split(y: np.ndarray, context: Context, size: float = 0.2) -> Split:
    """One stratified holdout of the training rows, with `context.groups` whole and every class in `train`."""
    return holdout(y, context.groups, size, context.seed)


def folds(y: np.ndarray, groups: np.ndarray | None, count: int = 5, seed: int = 0) -> list[Split]:
    """Stratified folds that keep groups whole: `count` of them, or fewer if there are too few groups.

    Every class is in every `train`. So a class that lies in a single group is in no `test`, and nor is that group.
    """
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
    random = np.random.default_rng(seed)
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

    def gain_over(self, other: "Score", groups: np.ndarray | None = None) -> tuple[float, float]:
        """How much better this is than another score on the same rows, and that difference's standard error."""
        noise = self.influence - other.influence
        if groups is not None:
            noise = np.bincount(pd.factorize(groups)[0], weights=noise)
        return self.sign * (self.value - other.value), float(np.linalg.norm(noise))


def score(metric: str, y: np.ndarray, probabilities: np.ndarray) -> Score:
    """Scores held-out probabilities by "logloss", or by "auc", which needs rows of both of two classes."""
    if metric == "logloss":
        losses = log_losses(y, probabilities, least=float(np.finfo(float).eps))
        return Score(float(losses.mean()), -1, (losses - losses.mean()) / len(y))
    if metric != "auc" or probabilities.shape[1] != 2 or y.min() == y.max():
        raise ValueError(f"Cannot score {metric!r} here: use 'logloss', or 'auc' on rows of exactly two classes.")
    # DeLong's placements: the share of the other class that a row is ranked rightly against.
    positive = y == 1
    placement = np.empty(len(y))
    for side, values in ((positive, probabilities[:, 1]), (~positive, -probabilities[:, 1])):
        others = np.sort(values[~side])
        beaten = np.searchsorted(others, values[side], "left") + np.searchsorted(others, values[side], "right")
        placement[side] = beaten / (2 * len(others))
    auc = float(placement[positive].mean())
    return Score(auc, 1, (placement - auc) / np.bincount(y)[y])
