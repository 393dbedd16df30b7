"""Weights for averaging models, from their held-out predictions: members by rows, and by classes if any."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.optimize import nnls

from harness.scoring.metric import Truth
from harness.scoring.metrics.calls import KAPPA_ARGMAX
from harness.toolkit.contexts import take
from harness.toolkit.validation import folds, is_continuous, score

PENALTIES = (0.0, 0.1, 1.0, 10.0, 100.0, 1000.0)


def merit(metric: str, y: np.ndarray, predictions: np.ndarray, row_weights: np.ndarray | None = None) -> float:
    """A score for which more is better: one of `score`'s, or the "kappa" of the most probable class."""
    if metric == "kappa":
        calls = np.eye(predictions.shape[1])[predictions.argmax(axis=1)]
        return KAPPA_ARGMAX.function(Truth(y, np.bincount(y) / len(y), weights=row_weights), calls)
    return score(metric, y, predictions, row_weights).merit


def hill_climb(
    held: np.ndarray, y: np.ndarray, metric: str, steps: int = 25, row_weights: np.ndarray | None = None
) -> np.ndarray:
    """Greedy forward selection with replacement. The weights are the members' shares of the best selection met."""
    return climb(held, lambda mean: merit(metric, y, mean, row_weights), steps)


def climb(
    held: np.ndarray,
    judge: Callable[[np.ndarray], float],
    steps: int,
    allowed: Callable[[np.ndarray], Iterable[int]] = lambda counts: range(len(counts)),
) -> np.ndarray:
    """Hill-climbs on what `judge` makes of the members' mean.

    Given how often each member has been chosen, `allowed` says which may be next. If it names none, the climb ends.
    """
    counts, total = np.zeros(len(held)), np.zeros(held.shape[1:])
    best, weights = -np.inf, counts
    for step in range(1, steps + 1):
        merits = {member: judge((total + held[member]) / step) for member in allowed(counts)}
        if not merits:
            break
        chosen = max(merits, key=merits.__getitem__)
        counts[chosen] += 1
        total += held[chosen]
        if merits[chosen] > best:
            best, weights = merits[chosen], counts / step
    return weights


def ridge(held: np.ndarray, y: np.ndarray, penalty: float, row_weights: np.ndarray | None = None) -> np.ndarray:
    """Least squares on the class indicators or the numbers, drawn towards equal weights.

    The weights are non-negative and sum to 1. So the result is a probability without clipping, which would tie rows.
    """
    count = len(held)
    design, target = _least_squares(held, y, row_weights)
    if is_continuous(y):
        # Errors, in units of the best member's, are free of the target's offset and scale. A last row keeps the
        # weights from 0: scaled to sum to 1, they are then the best of all that do.
        errors = design - target[:, None]
        unit = np.sqrt(np.square(errors).mean(axis=0).min()) or 1
        design = np.vstack([errors / unit, penalty**0.5 * np.eye(count), np.full(count, (len(y) + penalty) ** 0.5)])
        target = np.append(np.zeros(len(y) + count), design[-1, 0])
    else:
        design = np.vstack([design, penalty**0.5 * np.eye(count)])
        target = np.append(target, np.full(count, penalty**0.5 / count))
    weights = nnls(design, target)[0] + 1e-12
    return weights / weights.sum()


def best_penalty(
    held: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    times: np.ndarray | None = None,
    row_weights: np.ndarray | None = None,
) -> float:
    """The one of `PENALTIES` with the least squared error in cross-validation; of equals, the strongest."""
    splits = folds(y if is_continuous(y) else np.unique(y, return_inverse=True)[1], groups, seed=seed, times=times)

    def error(penalty: float) -> float:
        total = 0.0
        for split in splits:
            weights = ridge(held[:, split.train], y[split.train], penalty, take(row_weights, split.train))
            blend = np.tensordot(weights, held[:, split.test], 1)
            squares = np.square(blend - _targets(held, y[split.test]))
            total += (squares if row_weights is None else squares.T * row_weights[split.test]).sum()
        return total

    return min(reversed(PENALTIES), key=error)


def _targets(held: np.ndarray, y: np.ndarray) -> np.ndarray:
    """What a perfect member would predict."""
    return y if is_continuous(y) else np.eye(held.shape[2])[y]


def _least_squares(held: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """A column for each member, and the target, with each row scaled by the root of its weight."""
    design, target = held.reshape(len(held), -1).T, _targets(held, y).ravel()
    if row_weights is None:
        return design, target
    roots = np.sqrt(row_weights / row_weights.mean()).repeat(len(target) // len(y))
    return design * roots[:, None], target * roots
