"""Metrics of the order of the rows' scores.

The jackknife computes each one twenty times a job, which with scikit-learn's would take longer than a quick fit.
"""

from collections.abc import Iterator

import numpy as np

from harness.scoring.metric import Metric, Truth


def one_against_rest(y: np.ndarray, probabilities: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Membership and probability: of the positive class, or with more than two classes of each one present."""
    return [(y == code, probabilities[:, code]) for code in ([1] if probabilities.shape[1] == 2 else np.unique(y))]


def mean_average_precision(
    y: np.ndarray, scores: np.ndarray, lists: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """The mean over the lists that have a positive, each weighing the mean of its rows' weights.

    Tied scores count as the expected value over their orders.
    """
    order = np.lexsort((-scores, lists))
    y, scores, lists = y[order], scores[order], lists[order]
    opens_list = np.r_[True, lists[1:] != lists[:-1]]
    opens_tie = opens_list | np.r_[True, scores[1:] != scores[:-1]]
    in_list, in_tie = np.cumsum(opens_list) - 1, np.cumsum(opens_tie) - 1
    list_start, tie_start = np.flatnonzero(opens_list)[in_list], np.flatnonzero(opens_tie)[in_tie]

    row = np.arange(len(y))
    before = np.cumsum(y) - y
    size, hits = np.bincount(in_tie)[in_tie], np.bincount(in_tie, weights=y)[in_tie]
    # A place in a tie holds a positive with chance hits/size. If it does, each earlier place of that tie holds one
    # with chance (hits-1)/(size-1).
    found = before[tie_start] - before[list_start] + 1 + (row - tie_start) * (hits - 1) / np.maximum(size - 1, 1)
    precisions = np.bincount(in_list, weights=hits / size * found / (row - list_start + 1))
    positives = np.bincount(in_list, weights=y)
    counted = positives > 0
    by_list = None if weights is None else (np.bincount(in_list, weights[order]) / np.bincount(in_list))[counted]
    return float(np.average(precisions[counted] / positives[counted], weights=by_list))


def precision_over_top(y: np.ndarray, scores: np.ndarray, k: int) -> float:
    """The mean precision at every rank up to `k`, and not only at those of positives."""
    _, tie, size = np.unique(-scores, return_inverse=True, return_counts=True)
    expected_hits = np.repeat(np.bincount(tie, weights=y) / size, size)[:k]
    return float(np.mean(np.cumsum(expected_hits) / np.arange(1, k + 1)))


def _curves(truth: Truth, probabilities: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each class against the rest: the weight of its rows, and of all rows, down to each distinct score."""
    for member, scores in one_against_rest(truth.y, probabilities):
        order = np.argsort(-scores, kind="stable")
        ends = np.append(np.flatnonzero(np.diff(scores[order]) != 0), len(order) - 1)
        if truth.weights is None:
            yield np.cumsum(member[order])[ends].astype(float), ends + 1.0
        else:
            weights = truth.weights[order]
            yield np.cumsum(weights * member[order])[ends], np.cumsum(weights)[ends]


def _auc(truth: Truth, probabilities: np.ndarray) -> float:
    rates = ((np.append(0, hits), np.append(0, rows - hits)) for hits, rows in _curves(truth, probabilities))
    return float(np.mean([np.trapezoid(hits / hits[-1], misses / misses[-1]) for hits, misses in rates]))


def _map(truth: Truth, probabilities: np.ndarray) -> float:
    if truth.lists is not None:
        return mean_average_precision(truth.y, probabilities[:, 1], truth.lists, truth.weights)
    curves = _curves(truth, probabilities)
    return float(np.mean([np.average(hits / rows, weights=np.diff(hits, prepend=0)) for hits, rows in curves]))


def _recall_at_precision(truth: Truth, probabilities: np.ndarray, precision: float) -> float:
    ((hits, rows),) = _curves(truth, probabilities)
    return float(hits[hits / rows >= precision - 1e-12].max(initial=0) / hits[-1])


def _ap_at_k(truth: Truth, probabilities: np.ndarray, share: float | None = None, most: float = np.inf) -> float:
    """K is a `share` of the test rows, by default the training rows' positive share, and at `most` so many."""
    k = round((truth.constant[1] if share is None else share) * len(truth.y))
    return precision_over_top(truth.y, probabilities[:, 1], int(np.clip(k, 1, min(most, len(truth.y)))))


AUC = Metric("auc", "AUC", _auc)
MAP = Metric("map", "MAP", _map)
AP_AT_K = Metric("ap_at_k", "AP@K", _ap_at_k, tasks=("binary",), weighted=False)
RECALL_AT_PRECISION = Metric(
    "recall_at_precision",
    "recall at precision",
    _recall_at_precision,
    tasks=("binary",),
    rule="Recall at precision is the highest recall on the precision-recall curve at a precision of {precision:g} or "
    "more. Like AUC, it judges the order of the rows, and sets no threshold.",
    parameters={"precision": 0.9},
)
