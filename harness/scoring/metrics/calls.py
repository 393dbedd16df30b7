"""Metrics of the class that each row is called. No rule for calling a row sees the test labels."""

from collections.abc import Callable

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


def _most_probable(truth: Truth, probabilities: np.ndarray) -> np.ndarray:
    """The calls: for each row and class, the part of the row that is called that class."""
    best = probabilities == probabilities.max(axis=1, keepdims=True)
    return best / best.sum(axis=1, keepdims=True)


def _at_training_share(truth: Truth, probabilities: np.ndarray) -> np.ndarray:
    if probabilities.shape[1] > 2:
        return _most_probable(truth, probabilities)
    share, weights = truth.constant[1], truth.weights
    k = round(share * len(truth.y)) if weights is None else share * weights.sum()
    called = top_k(probabilities[:, 1], k, weights)
    return np.column_stack([1 - called, called])


def _confusion(truth: Truth, calls: np.ndarray) -> np.ndarray:
    """The share of the rows by true and called class."""
    weighted = calls if truth.weights is None else calls * truth.weights[:, None]
    table = np.column_stack([np.bincount(truth.y, column, calls.shape[1]) for column in weighted.T])
    return table / table.sum()


def _kappa(truth: Truth, calls: np.ndarray) -> float:
    table = _confusion(truth, calls)
    by_chance = table.sum(axis=1) @ table.sum(axis=0)
    return float((table.trace() - by_chance) / (1 - by_chance))


def _kappa_argmax(truth: Truth, probabilities: np.ndarray) -> float:
    return _kappa(truth, _most_probable(truth, probabilities))


def _accuracy(truth: Truth, probabilities: np.ndarray) -> float:
    return float(_confusion(truth, _most_probable(truth, probabilities)).trace())


def _balanced_accuracy(truth: Truth, calls: np.ndarray) -> float:
    table = _confusion(truth, calls)
    true = table.sum(axis=1)
    return float(np.mean(table.diagonal()[true > 0] / true[true > 0]))


def _f1(truth: Truth, calls: np.ndarray) -> float:
    """The positive class's F1 or, with more classes, the mean over those that are present or called."""
    table = _confusion(truth, calls)
    sizes = table.sum(axis=0) + table.sum(axis=1)
    counted = [1] if len(table) == 2 else sizes > 0
    return float(np.mean(2 * table.diagonal()[counted] / sizes[counted]))


def _mcc(truth: Truth, calls: np.ndarray) -> float:
    table = _confusion(truth, calls)
    true, called = table.sum(axis=1), table.sum(axis=0)
    spread = (1 - true @ true) * (1 - called @ called)
    return float((table.trace() - true @ called) / np.sqrt(spread)) if spread > 1e-15 else 0.0


def _cost(truth: Truth, probabilities: np.ndarray, fp: float, fn: float) -> float:
    """The mean cost per row, where each row gets the call whose expected cost is the lower."""
    table = _confusion(truth, _most_probable(truth, probabilities * [fp, fn]))
    return float(fp * table[0, 1] + fn * table[1, 0])


def _by_top_k(name: str, label: str, function: Callable[[Truth, np.ndarray], float]) -> Metric:
    return Metric(name, label, function, stepped=True, decide=_at_training_share, rule=_TOP_K.format(label))


KAPPA = _by_top_k("kappa", "kappa", _kappa)
F1 = _by_top_k("f1", "F1", _f1)
MCC = _by_top_k("mcc", "MCC", _mcc)
BALANCED_ACCURACY = _by_top_k("balanced_accuracy", "balanced accuracy", _balanced_accuracy)
KAPPA_ARGMAX = Metric("kappa_argmax", "kappa_argmax", _kappa_argmax, objective="logloss", stepped=True)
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
