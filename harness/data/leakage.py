"""Finds columns that should probably not be features: ids, and those that give the label away."""

import re

import numpy as np
import pandas as pd

from harness.tables.columns import kind_of

_SAMPLE = 20_000
_LEAK = 0.9
ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|no|nr|number)$|^(id[\W_]|unnamed))|[a-z]I[dD]$")


def ids(X: pd.DataFrame) -> list[str]:
    """The columns where nearly every row has its own code, running number, or integer under an id's name."""
    return [name for name, column in X.items() if _looks_like_id(name, column)]


def _looks_like_id(name: str, column: pd.Series) -> bool:
    kind = kind_of(column)
    if kind == "text" or not column.iloc[:1000].nunique() >= 0.95 * min(len(column), 1000) >= 9:
        return False
    if kind == "numeric":
        values = column.to_numpy()
        values = values[~np.isnan(values)]
        if (values != np.trunc(values)).any() or not (ID_NAME.search(name) or np.ptp(values) < 1.05 * len(values)):
            return False
    return bool(column.nunique() >= 0.95 * len(column))


def leaks(X: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None) -> list[str]:
    """The columns that on their own all but decide the label."""
    rows = np.random.RandomState(0).permutation(len(y))
    if groups is not None:
        # Rows of one patient share label and features, which says nothing about the next patient.
        rows = rows[~pd.Series(groups[rows] * (y.max() + 1) + y[rows]).duplicated().to_numpy()]
    rows = rows[pd.Series(y[rows]).groupby(y[rows]).cumcount().to_numpy() < _SAMPLE // (y.max() + 1)]
    # Capping the classes leaves the rare ones at the end, and ties must fall in random order.
    rows = np.random.RandomState(1).permutation(rows)
    return [name for name, column in X.items() if _tidiness(column.take(rows), y[rows]) >= _LEAK]


def _tidiness(column: pd.Series, y: np.ndarray) -> float:
    """How rarely the label changes between neighbours once rows are sorted by the column: 0 by chance, 1 at best."""
    numeric = kind_of(column) == "numeric"
    keys = column.to_numpy() if numeric else pd.factorize(column, sort=True)[0]
    order = np.argsort(keys, kind="stable")
    changes = y[order][1:] != y[order][:-1]
    counts = np.bincount(y)
    unavoidable = int(np.count_nonzero(counts)) - 1
    # Where values repeat, a change between two of them is no error: each value may stand for a class.
    tied = keys[order][1:] == keys[order][:-1]
    if tied.mean() >= 0.75:
        tied |= np.isnan(keys[order][:-1])
        changes, unavoidable = changes[tied], 0
    expected = len(changes) * (1 - ((counts / len(y)) ** 2).sum()) - unavoidable
    return 1 - (changes.sum() - unavoidable) / expected if expected >= 7 else 0.0
