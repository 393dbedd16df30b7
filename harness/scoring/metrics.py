"""Scores from probabilities. None depends on the order of the rows."""

from dataclasses import dataclass, field

import numpy as np

_EPSILON = 1e-15


@dataclass(frozen=True)
class Scores:
    #: The metrics that the split defines.
    values: dict[str, float] = field(default_factory=dict)
    #: Why the others are missing.
    reason: str = ""


def score(y: np.ndarray, probabilities: np.ndarray, shares: np.ndarray, lists: np.ndarray | None = None) -> Scores:
    """`shares` holds each class's share of the training rows."""
    # Importing this takes over a second, and a finished run has nothing to score.
    from sklearn.metrics import average_precision_score, roc_auc_score

    classes = probabilities.shape[1]
    own = np.clip(probabilities[np.arange(len(y)), y], _EPSILON, 1)
    values = {"logloss": -np.log(np.sort(own)).mean()}
    present = np.unique(y)
    if len(present) < 2:
        return Scores(_rounded(values), "the test rows hold only one class, which leaves kappa, AUC and MAP undefined")

    most_probable = probabilities == probabilities.max(axis=1, keepdims=True)
    values["kappa"] = values["kappa_argmax"] = kappa(y, most_probable / most_probable.sum(axis=1, keepdims=True))
    if classes == 2:
        called = top_k(probabilities[:, 1], round(shares[1] * len(y)))
        values["kappa"] = kappa(y, np.column_stack([1 - called, called]))
        values["ap_at_k"] = precision_over_top(y, probabilities[:, 1], min(32_500, max(1, round(0.0481 * len(y)))))
    columns = [(y == code, probabilities[:, code]) for code in ([1] if classes == 2 else present)]
    values["auc"] = np.mean([roc_auc_score(*column) for column in columns])
    if lists is not None and classes == 2:
        values["map"] = mean_average_precision(y, probabilities[:, 1], lists)
    else:
        values["map"] = np.mean([average_precision_score(*column) for column in columns])
    return Scores(_rounded(values))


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


def mean_average_precision(y: np.ndarray, scores: np.ndarray, lists: np.ndarray) -> float:
    """Over the lists that have a positive. Tied scores count as the expected value over their orders."""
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
    return float(np.mean(precisions[positives > 0] / positives[positives > 0]))


def precision_over_top(y: np.ndarray, scores: np.ndarray, k: int) -> float:
    """The Avito contest's AP@K: the mean precision at every rank up to `k`, and not only at those of positives."""
    _, tie, size = np.unique(-scores, return_inverse=True, return_counts=True)
    expected_hits = np.repeat(np.bincount(tie, weights=y) / size, size)[:k]
    return float(np.mean(np.cumsum(expected_hits) / np.arange(1, k + 1)))


def _rounded(values: dict[str, float]) -> dict[str, float]:
    """Drops the last digits, which depend on the order of summation, and the sign of a zero."""
    return {name: round(float(value), 10) + 0.0 for name, value in values.items()}
