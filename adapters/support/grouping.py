"""Prepares training rows for a framework's own validation, which must keep groups whole and see every class."""

import numpy as np
import pandas as pd

from harness import Skip
from harness.data.splits import deal

_GROUPED_SHARE = 0.05


def groups_matter(groups: np.ndarray | None) -> bool:
    """Whether over 5% of the rows share a group. For a few copies, a framework need not give up its own validation."""
    return groups is not None and bool((np.bincount(groups)[groups] > 1).mean() > _GROUPED_SHARE)


def arrange(y: np.ndarray, groups: np.ndarray | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the row numbers to train on and their group codes. Without `groups`, each row is its own.

    A group's rows are adjacent and the groups shuffled, so a learner that validates on its last rows cuts one group
    at most. A class within a single group cannot be both learnt and scored, so its rows appear again as a new group,
    much as AutoGluon and FLAML copy the rows of a rare class.
    """
    codes = np.arange(len(y)) if groups is None else pd.factorize(groups)[0]
    count = codes.max() + 1
    if count < 2:
        raise Skip("The training rows form one group, which leaves nothing to validate on.")
    lone = np.flatnonzero(groups_per_class(y, codes)[y] == 1)
    rows = np.concatenate([np.arange(len(y)), lone])
    codes = np.concatenate([codes, count + pd.factorize(codes[lone])[0]])
    codes = np.random.RandomState(seed).permutation(codes.max() + 1)[codes]
    order = codes.argsort(kind="stable")
    return rows[order], codes[order]


def groups_per_class(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many groups hold each class."""
    return pd.Series(groups).groupby(y).nunique().to_numpy()


def rows_to_lend(classes: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """The place in `classes` of the first row of each class that the labels `held_out` lack."""
    codes, first = np.unique(classes, return_index=True)
    return first[~np.isin(codes, held_out)]


def fold_numbers(y: np.ndarray, groups: np.ndarray, folds: int) -> np.ndarray:
    """Deals the groups of `arrange` to at most `folds` folds, rarest class first, so that each class is spread.

    Frameworks need what the toolkit's `folds` does not promise: a fold for every row, and both of two classes in each.
    """
    spread = groups_per_class(y, groups)
    if len(spread) == 2:
        # AUC is undefined on a fold that lacks a class.
        folds = min(folds, spread.min())
    return deal(y, groups, np.arange(folds), spread, seed=0)[groups]
