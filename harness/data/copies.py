"""Tells copies of rows, which a split must keep together, from repeats that a table's few values explain."""

import numpy as np
import pandas as pd

#: Distinct rows are few up to the first number, and up to the second if each is there `_MANY_TIMES` on average.
_FEW_ROWS, _MANY_TIMES = (8, 30), 10


def row_codes(X: pd.DataFrame) -> np.ndarray:
    """One code per distinct row, in order of first appearance, and so the same for any order of the columns."""
    if not X.shape[1]:
        return np.arange(len(X))
    return pd.factorize(pd.util.hash_pandas_object(X, index=False))[0]


def are_natural(X: pd.DataFrame, y: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the repeats among these `row_codes` are separate observations that happen to have the same values.

    Where most rows are distinct, keeping the others together costs nothing, so they count as copies.
    """
    rows, distinct = len(y), int(codes.max()) + 1
    if distinct >= rows / 2:
        return False
    if distinct <= np.clip(rows / _MANY_TIMES, *_FEW_ROWS):
        return True
    # A copy has its original's label, and another observation often does not.
    first_label = y[np.unique(codes, return_index=True)[1]][codes]
    by_chance = 1 - np.square(np.bincount(y) / rows).sum()
    if (y != first_label).sum() / (rows - distinct) >= by_chance / 2:
        return True
    # Shuffling each column by itself keeps the values, and breaks up copies.
    random = np.random.RandomState(0)
    columns = [column.to_numpy() if column.dtype.kind == "f" else pd.factorize(column)[0] for _, column in X.items()]
    shuffled = row_codes(pd.DataFrame(dict(enumerate(map(random.permutation, [*columns, y])))))
    return bool(len(np.unique(codes * (y.max() + 1) + y)) >= 0.8 * (shuffled.max() + 1))
