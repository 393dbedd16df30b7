"""Metrics of the class that each row is called."""

import numpy as np

from harness.scoring.metric import Metric, Truth


def top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Each row's share of a place among the `k` highest. Rows tied at the cut share the remaining places equally."""
    if k == 0:
        return np.zeros(len(scores))
    cut = np.partition(scores, -k)[-k]
    above, tied = scores > cut, scores == cut
    return above + tied * (k - above.sum()) / tied.sum()


def kappa(y: np.ndarray, calls: np.ndarray) -> float:
    """Cohen's kappa, where `calls[row, code]` is the part of the row that was called that class."""
    agreed = calls[np.arange(len(y)), y].mean()
    by_chance = np.bincount(y, minlength=calls.shape[1]) / len(y) @ calls.mean(axis=0)
    return float((agreed - by_chance) / (1 - by_chance))


def _most_probable(truth: Truth, probabilities: np.ndarray) -> float:
    best = probabilities == probabilities.max(axis=1, keepdims=True)
    return kappa(truth.y, best / best.sum(axis=1, keepdims=True))


def _at_training_share(truth: Truth, probabilities: np.ndarray) -> float:
    if probabilities.shape[1] > 2:
        return _most_probable(truth, probabilities)
    called = top_k(probabilities[:, 1], round(truth.constant[1] * len(truth.y)))
    return kappa(truth.y, np.column_stack([1 - called, called]))


KAPPA = Metric("kappa", "kappa", _at_training_share, stepped=True)
KAPPA_ARGMAX = Metric("kappa_argmax", "kappa_argmax", _most_probable, objective="logloss", stepped=True)
