"""Weights for averaging models, from their held-out probabilities: an array of members by rows by classes."""

import numpy as np
from scipy.optimize import nnls

from harness.scoring.metrics.calls import kappa
from harness.toolkit.validation import folds, score

PENALTIES = (0.0, 0.1, 1.0, 10.0, 100.0, 1000.0)


def merit(metric: str, y: np.ndarray, probabilities: np.ndarray) -> float:
    """A score for which more is better. The metric is "auc", "logloss", or "kappa" of the most probable class."""
    if metric == "kappa":
        return kappa(y, np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)])
    found = score(metric, y, probabilities)
    return found.sign * found.value


def hill_climb(held: np.ndarray, y: np.ndarray, metric: str, steps: int = 25) -> np.ndarray:
    """Greedy forward selection with replacement. The weights are the members' shares of the best selection met."""
    counts, total = np.zeros(len(held)), np.zeros(held.shape[1:])
    best, weights = -np.inf, counts
    for step in range(1, steps + 1):
        merits = [merit(metric, y, (total + member) / step) for member in held]
        chosen = int(np.argmax(merits))
        counts[chosen] += 1
        total += held[chosen]
        if merits[chosen] > best:
            best, weights = merits[chosen], counts / step
    return weights


def ridge(held: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """Least squares on the class indicators, drawn towards equal weights.

    The weights are non-negative and sum to 1. So the result is a probability without clipping, which would tie rows.
    """
    count = len(held)
    design = np.vstack([held.reshape(count, -1).T, penalty**0.5 * np.eye(count)])
    target = np.append(np.eye(held.shape[2])[y], np.full(count, penalty**0.5 / count))
    weights = nnls(design, target)[0] + 1e-12
    return weights / weights.sum()


def best_penalty(held: np.ndarray, y: np.ndarray, groups: np.ndarray | None, seed: int) -> float:
    """The one of `PENALTIES` with the least squared error in cross-validation; of equals, the strongest."""
    splits, target = folds(np.unique(y, return_inverse=True)[1], groups, seed=seed), np.eye(held.shape[2])[y]

    def error(penalty: float) -> float:
        total = 0.0
        for split in splits:
            weights = ridge(held[:, split.train], y[split.train], penalty)
            total += np.square(np.tensordot(weights, held[:, split.test], 1) - target[split.test]).sum()
        return total

    return min(reversed(PENALTIES), key=error)
