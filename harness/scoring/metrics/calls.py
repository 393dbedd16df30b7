"""Metrics of the class that each row is called. No rule for calling a row sees the test labels."""

from collections.abc import Callable
from functools import partial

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
    calls = best.astype(float)
    return calls / calls.sum(axis=1, keepdims=True)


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


def _parts(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class of each confusion table: its share of right calls, of the labels, and of all calls."""
    return tables.diagonal(axis1=-2, axis2=-1), tables.sum(axis=-1), tables.sum(axis=-2)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """The quotient, or 0 where it has none."""
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below > 0)


def _kappa(tables: np.ndarray) -> np.ndarray:
    right, true, called = _parts(tables)
    by_chance = np.vecdot(true, called)
    return _ratio(right.sum(axis=-1) - by_chance, 1 - by_chance)


def _accuracy(tables: np.ndarray) -> np.ndarray:
    return _parts(tables)[0].sum(axis=-1)


def _balanced_accuracy(tables: np.ndarray) -> np.ndarray:
    right, true, _ = _parts(tables)
    return _ratio(right, true).sum(axis=-1) / (true > 0).sum(axis=-1)


def _f1(tables: np.ndarray) -> np.ndarray:
    """The positive class's F1 or, with more classes, the mean over those that are present or called."""
    right, true, called = _parts(tables)
    each = _ratio(2 * right, true + called)
    return each[..., 1] if each.shape[-1] == 2 else each.sum(axis=-1) / (true + called > 0).sum(axis=-1)


def _mcc(tables: np.ndarray) -> np.ndarray:
    right, true, called = _parts(tables)
    spread = (1 - np.vecdot(true, true)) * (1 - np.vecdot(called, called))
    return _ratio(right.sum(axis=-1) - np.vecdot(true, called), np.sqrt(np.where(spread > 1e-15, spread, 0)))


def _mean_cost(tables: np.ndarray, fp: float, fn: float) -> np.ndarray:
    return fp * tables[..., 0, 1] + fn * tables[..., 1, 0]


def _cost(truth: Truth, probabilities: np.ndarray, fp: float, fn: float) -> float:
    """The mean cost per row, where each row gets the call whose expected cost is the lower."""
    return float(_mean_cost(_confusion(truth, _most_probable(truth, probabilities * [fp, fn])), fp, fn))


def _of_calls(measure: Callable[[np.ndarray], np.ndarray], truth: Truth, calls: np.ndarray) -> float:
    return float(measure(_confusion(truth, calls)))


def _of_most_probable(measure: Callable[[np.ndarray], np.ndarray], truth: Truth, probabilities: np.ndarray) -> float:
    return _of_calls(measure, truth, _most_probable(truth, probabilities))


def _by_top_k(name: str, label: str, measure: Callable[[np.ndarray], np.ndarray]) -> Metric:
    function, rule = partial(_of_calls, measure), _TOP_K.format(label)
    return Metric(name, label, function, stepped=True, decide=_at_training_share, of_confusion=measure, rule=rule)


KAPPA = _by_top_k("kappa", "kappa", _kappa)
F1 = _by_top_k("f1", "F1", _f1)
MCC = _by_top_k("mcc", "MCC", _mcc)
BALANCED_ACCURACY = _by_top_k("balanced_accuracy", "balanced accuracy", _balanced_accuracy)
KAPPA_ARGMAX = Metric(
    "kappa_argmax",
    "kappa_argmax",
    partial(_of_most_probable, _kappa),
    objective="logloss",
    stepped=True,
    of_confusion=_kappa,
)
ACCURACY = Metric(
    "accuracy",
    "accuracy",
    partial(_of_most_probable, _accuracy),
    objective="logloss",
    needs_variety=False,
    of_confusion=_accuracy,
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
    of_confusion=_mean_cost,
    rule="Cost is the mean per row, at {fp:g} for a false positive and {fn:g} for a false negative. Each row gets the "
    "call whose expected cost is the lower.",
    parameters={"fp": 1, "fn": 1},
)
