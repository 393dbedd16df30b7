"""The parts of a split that keeps groups whole: stratified holdout, folds, and a cut in time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.fingerprint import fingerprint


@dataclass(frozen=True, eq=False)
class Split:
    """The training and test row numbers. A holdout shuffles both: a file's own order often gives the labels away."""

    train: np.ndarray
    test: np.ndarray

    @property
    def fingerprint(self) -> str:
        """A fingerprint of the rows on each side, in their order."""
        return fingerprint(self.train.tobytes(), self.test.tobytes())


def parts(test_size: float) -> int:
    """How many disjoint test sets of this size one shuffle gives."""
    return int(1 / test_size + 1e-9)


def holdout(y: np.ndarray, groups: np.ndarray | None, test_size: float, seed: int, repeat: int = 0) -> Split:
    """Sets aside about `test_size` of each class's rows. Every class stays in training.

    Successive repeats take disjoint parts of one shuffle, and then begin another.
    """
    shuffle, part = divmod(repeat, parts(test_size))
    # Unlike default_rng, RandomState gives the same numbers in every NumPy release.
    random = np.random.RandomState([seed, shuffle])
    group = np.arange(len(y)) if groups is None else pd.factorize(groups)[0]
    sizes, counts = np.bincount(group), np.bincount(y)
    stratum, rare_rows = _rarest_class(y, group, counts)

    order, by_rarity = random.permutation(len(sizes)), counts.argsort(kind="stable")
    strata = {by_rarity[rank]: order[stratum[order] == rank] for rank in np.flatnonzero(np.bincount(stratum))}
    drawn = np.zeros(len(sizes), dtype=bool)
    for turn in range(part + 1):
        chosen = np.zeros(len(sizes), dtype=bool)
        for label, members in strata.items():
            left = members[~drawn[members]]
            taken = _draw(left, sizes, rare_rows, test_size / (1 - turn * test_size))
            # A class with fewer groups than there are parts is tested in each, unless other groups have brought it in.
            if len(members) > 1 and not len(taken) and not chosen[group[y == label]].any():
                taken = left[:1] if len(left) else members[[turn % len(members)]]
            chosen[taken] = True
        drawn |= chosen

    for label in np.flatnonzero((counts > 0) & (np.bincount(y, ~chosen[group]) == 0)):
        holders = group[y == label]
        if chosen[holders].all():
            chosen[random.choice(holders)] = False

    return shuffled(~chosen[group], chosen[group], np.random.RandomState([seed, shuffle, part]) if part else random)


def _draw(members: np.ndarray, sizes: np.ndarray, class_rows: np.ndarray, share: float) -> np.ndarray:
    """The first groups of each band that make up about this share of the members' rows.

    A band has the groups with a like share of their class. What rounding leaves passes to the next band as rows of that
    class, so that a large group with few of them does not stand in for many.
    """
    taken, owed, bands = [members[:0]], 0.0, np.ceil(4 * class_rows[members] / sizes[members]).astype(np.int8)
    for band in np.flatnonzero(np.bincount(bands)):
        rows = sizes[banded := members[bands == band]]
        density = class_rows[banded].sum() / rows.sum()
        wanted = share * rows.sum() + owed / density
        taken.append(banded[np.cumsum(rows) - rows / 2 < wanted])
        owed = density * (wanted - sizes[taken[-1]].sum())
    return np.concatenate(taken)


def shuffled(train: np.ndarray, test: np.ndarray, random: np.random.RandomState) -> Split:
    """The split with the rows that these two masks mark, each side in random order."""
    rows = random.permutation(len(train))
    return Split(train=rows[train[rows]], test=rows[test[rows]])


def groups_apart(
    groups: np.ndarray,
    past: np.ndarray,
    stretch: np.ndarray,
    share: float,
    random: np.random.RandomState,
    needed: Sequence[int] | np.ndarray = (),
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the past and of a later stretch, in which each group code keeps its rows on only one side.

    Groups that have both go to the stretch, in random order, while that costs no more than this share of the past's
    rows. The `needed` ones stay in the past.
    """
    before, within = np.bincount(groups, past), np.bincount(groups, stretch)
    both = random.permutation(np.setdiff1d(np.flatnonzero((before > 0) & (within > 0)), needed))
    tested = (before == 0) & (within > 0)
    tested[both[np.cumsum(before[both]) <= share * past.sum()]] = True
    tested[both[:1]] |= not tested.any()
    return past & ~tested[groups], stretch & tested[groups]


def number_strata(y: np.ndarray) -> np.ndarray:
    """Codes that cut numbers into up to 10 bands of about equal size, with at least 20 rows in each on average."""
    bands = int(np.clip(len(y) // 20, 1, 10))
    return np.unique(np.searchsorted(np.quantile(y, np.arange(1, bands) / bands), y), return_inverse=True)[1]


def deal(y: np.ndarray, group: np.ndarray, turns: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
    """Each group code's fold. Groups take the folds in `turns`, those of the class with the least count first."""
    sizes = np.bincount(group)
    rarest, rare_rows = _rarest_class(y, group, counts)
    drawn = np.random.RandomState(seed).permutation(len(sizes))
    order = drawn[np.lexsort((-sizes[drawn], -rare_rows[drawn], rarest[drawn]))]
    return np.resize(turns, len(sizes))[order.argsort()]


def _rarest_class(y: np.ndarray, group: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each group code: the rank of the rarest class in it, and its rows of that class."""
    rarity = counts.argsort(kind="stable").argsort()[y]
    rarest = np.full(group.max() + 1, rarity.max())
    np.minimum.at(rarest, group, rarity)
    return rarest, np.bincount(group, weights=rarity == rarest[group])
