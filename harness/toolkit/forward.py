"""Inner splits that train on the past and test on the next stretch of time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from harness.data.splits import Split

#: Of the groups with rows on both sides of a cut, one in this many is tested and the others are trained on.
TESTED_ONE_IN = 3


def forward_splits(
    classes: np.ndarray, groups: np.ndarray | None, times: np.ndarray, shares: Iterable[float], seed: int
) -> list[Split]:
    """One split for each share of the rows that should lie before a cut, the latest first. Each tests up to the next.

    A cut moves to the nearest place that lies between two different times and after the first row of every class.
    Cuts that meet there give one split, and there is no split if there is no such place.
    """
    order = np.argsort(times, kind="stable")
    first_of_class = order[np.unique(classes[order], return_index=True)[1]]
    moments, rows_before = np.unique(times[order], return_index=True)
    possible = moments > times[first_of_class].max()
    if not possible.any():
        return []
    moments, rows_before = moments[possible], rows_before[possible]
    cuts = np.unique([moments[np.abs(rows_before - share * len(times)).argmin()] for share in shares])

    stretch = np.searchsorted(cuts, times, side="right")
    splits = [Split(np.flatnonzero(stretch < k), np.flatnonzero(stretch == k)) for k in range(len(cuts), 0, -1)]
    if groups is not None:
        group = pd.factorize(groups)[0]
        splits = [_with_groups_apart(split, group, group[first_of_class], seed) for split in splits]
    return [split for split in splits if len(split.test)]


def _with_groups_apart(split: Split, group: np.ndarray, needed: np.ndarray, seed: int) -> Split:
    """Gives each group that is on both sides to one, and drops its other rows. `needed` groups stay in training."""
    shared = np.setdiff1d(np.intersect1d(group[split.train], group[split.test]), needed)
    tested = np.random.RandomState(seed).permutation(shared)[::TESTED_ONE_IN]
    train = split.train[~np.isin(group[split.train], tested)]
    return Split(train, split.test[~np.isin(group[split.test], group[train])])
