"""Metrics of the class that each row is called. No rule for calling a row sees the test labels."""

import numpy as np

from harness.scoring.metric import Metric, Truth

_TOP_K = "With two classes, {} calls the top k test rows positive: k is the training rows' positive share of them."


def top_k(scores: np.ndarray, k: float, weights: np.ndarray | None = None) -> np.ndarray:
    """Each row's share of a place among the `k` highest, where a row takes up as many places as it weighs.

    Rows tied at the cut share the remaining places equally.
    """
    tie = np.unique(-scores, return_inverse=True)[1]
    sizes = np.bincount(tie, weights)
    return np.clip((k - (np.cumsum(sizes) - sizes)) / sizes, 0, 1)[tie]


def kappa(y: np.ndarray, calls: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Cohen's kappa, where `calls[row, code]` is the part of the row that was called that class."""
    return _cohens_kappa(_confusion(y, calls, weights))


def _confusion(y: np.ndarray, calls: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The share of the rows by true and called class."""
    weighted = calls if weights is None else calls * weights[:, None]
    table = np.column_stack([np.bincount(y, column, calls.shape[1]) for column in weighted.T])
    return table / table.sum()


def _most_probable(truth: Truth, probabilities: np.ndarray) -> np.ndarray:
    best = probabilities == probabilities.max(axis=1, keepdims=True)
    return _confusion(truth.y, best / best.sum(axis=1, keepdims=True), truth.weights)


def _at_training_share(truth: Truth, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] > 2:
        return _most_probable(truth, probabilities)
    share, weights = truth.constant[1], truth.weights
    k = round(share * len(truth.y)) if weights is None else share * weights.sum()
    called = top_k(probabilities[:, 1], k, weights)
    return _confusion(truth.y, np.column_stack([1 - called, called]), weights)


def _cohens_kappa(table: np.ndarray) -> float:
    by_chance = table.sum(axis=1) @ table.sum(axis=0)
    return float((table.trace() - by_chance) / (1 - by_chance))


def _kappa(truth: Truth, probabilities: np.ndarray) -> float:
    return _cohens_kappa(_at_training_share(truth, probabilities))


def _kappa_argmax(truth: Truth, probabilities: np.ndarray) -> float:
    return _cohens_kappa(_most_probable(truth, probabilities))


def _accuracy(truth: Truth, probabilities: np.ndarray) -> float:
    return float(_most_probable(truth, probabilities).trace())


def _balanced_accuracy(truth: Truth, probabilities: np.ndarray) -> float:
    table = _at_training_share(truth, probabilities)
    true = table.sum(axis=1)
    return float(np.mean(table.diagonal()[true > 0] / true[true > 0]))


def _f1(truth: Truth, probabilities: np.ndarray) -> float:
    """The positive class's F1 or, with more classes, the mean over those that are present or called."""
    table = _at_training_share(truth, probabilities)
    sizes = table.sum(axis=0) + table.sum(axis=1)
    counted = [1] if len(table) == 2 else sizes > 0
    return float(np.mean(2 * table.diagonal()[counted] / sizes[counted]))


def _mcc(truth: Truth, probabilities: np.ndarray) -> float:
    table = _at_training_share(truth, probabilities)
    true, called = table.sum(axis=1), table.sum(axis=0)
    spread = (1 - true @ true) * (1 - called @ called)
    return float((table.trace() - true @ called) / np.sqrt(spread)) if spread > 1e-15 else 0.0


def _cost(truth: Truth, probabilities: np.ndarray, fp: float, fn: float) -> float:
    """The mean cost per row, where each row gets the call whose expected cost is the lower."""
    table = _most_probable(truth, probabilities * [fp, fn])
    return float(fp * table[0, 1] + fn * table[1, 0])


KAPPA = Metric("kappa", "kappa", _kappa, stepped=True, rule=_TOP_K.format("kappa"))
KAPPA_ARGMAX = Metric("kappa_argmax", "kappa_argmax", _kappa_argmax, objective="logloss", stepped=True)
F1 = Metric("f1", "F1", _f1, stepped=True, rule=_TOP_K.format("F1"))
MCC = Metric("mcc", "MCC", _mcc, stepped=True, rule=_TOP_K.format("MCC"))
BALANCED_ACCURACY = Metric(
    "balanced_accuracy", "balanced accuracy", _balanced_accuracy, stepped=True, rule=_TOP_K.format("balanced accuracy")
)
ACCURACY = Metric(
    "accuracy",
    "accuracy",
    _accuracy,
    objective="logloss",
    needs_variety=False,
    rule="Accuracy calls each row its most probable class.",
)
COST = Metric(
    "cost",
    "cost",
    _cost,
    direction=-1,
    tasks=("binary",),
    objective="logloss",
    needs_variety=False,
    relative=True,
    rule="Cost is the mean per row, at {fp:g} for a false positive and {fn:g} for a false negative. Each row gets the "
    "call whose expected cost is the lower.",
    parameters={"fp": 1, "fn": 1},
)
