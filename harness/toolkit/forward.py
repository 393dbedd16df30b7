"""Inner splits that train on the past and test on the next stretch of time."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from harness.data.splits import Split, groups_apart

#: The most of the past that is left out so that groups with rows on both sides of a cut can be tested.
_PAST_GIVEN_UP = 1 / 3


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
    sides = [(stretch < k, stretch == k) for k in range(len(cuts), 0, -1)]
    if groups is not None:
        group, random = pd.factorize(groups)[0], np.random.RandomState(seed)
        sides = [groups_apart(group, *both, _PAST_GIVEN_UP, random, group[first_of_class]) for both in sides]
    return [Split(np.flatnonzero(train), np.flatnonzero(test)) for train, test in sides if test.any()]
