"""A framework's training rows with their labels, groups, weights and times, and splits of them that respect time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from harness import Context
from harness.adapters.support.grouping import arrange
from harness.data.splits import Split
from harness.toolkit.contexts import take, with_mean_one
from harness.toolkit.forward import forward_splits
from harness.toolkit.validation import is_telling, required_classes

#: With times: the share of the time left that goes to the search, before its models are fitted again on all rows.
SEARCH_SHARE = 2 / 3
#: A holdout of the latest rows grows to at most this share of the rows.
_WIDEST_HOLDOUT = 0.5
#: A cut in time that leaves a smaller share of the rows to train on says little about a model of all of them.
_SMALLEST_PAST = 0.05


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Each array has one entry per row of `table`, which holds the features alone."""

    table: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray
    #: They average 1.
    weights: np.ndarray | None
    times: np.ndarray | None
    seed: int

    @classmethod
    def of(cls, table: pd.DataFrame, y: np.ndarray, context: Context) -> Self:
        """All of a job's rows in their given order. Without `context.groups`, each row is its own group."""
        groups = np.arange(len(y)) if context.groups is None else context.groups
        return cls(table, y, groups, with_mean_one(context.weights), context.times, context.seed)

    @property
    def classes(self) -> np.ndarray:
        """The codes that every part of a split should hold. Numbers count as one class."""
        return required_classes(self.y)

    def take(self, rows: np.ndarray) -> Self:
        table = self.table.iloc[rows].reset_index(drop=True)
        weights, times = take(self.weights, rows), take(self.times, rows)
        return replace(self, table=table, y=self.y[rows], groups=self.groups[rows], weights=weights, times=times)

    def arranged(self) -> Self:
        """The rows in the order that `arrange` gives them, with its group codes."""
        rows, groups = arrange(self.classes, self.groups, self.seed)
        return replace(self.take(rows), groups=groups)

    def labelled(self) -> pd.DataFrame:
        """The table with the columns `label` and, if there are weights, `weight`. `PlainTable` uses neither name."""
        table = self.table.assign(label=self.y)
        return table if self.weights is None else table.assign(weight=self.weights)

    def later_holdout(self, size: float) -> Split | None:
        """Holds out the latest rows, or gives None without times or without a cut that can be scored.

        The share `size` doubles, up to half of the rows, until the holdout has enough rows to tell models apart.
        """
        widest = None
        while True:
            widest = next(iter(self._forward_splits([1 - size])), widest)
            if size >= _WIDEST_HOLDOUT or (widest is not None and is_telling(self.y[widest.test])):
                return widest
            size = min(2 * size, _WIDEST_HOLDOUT)

    def later_folds(self, count: int) -> list[Split]:
        """Those of `count` folds that can be scored. Each tests a stretch of time and trains on the ones before it."""
        return self._forward_splits([number / (count + 1) for number in range(1, count + 1)])

    def _forward_splits(self, shares: list[float]) -> list[Split]:
        if self.times is None:
            return []
        classes, times = self.classes, self.times.copy()
        count = len(np.unique(classes))
        if count > 2:
            # Each class's first row is always trained on, or a class that begins late would leave few rows to test.
            times[pd.Series(times).groupby(classes).idxmin().to_numpy()] = times.min()
        return [
            split
            for split in forward_splits(classes, self.groups, times, shares, self.seed)
            if len(split.train) >= _SMALLEST_PAST * len(times)
            and len(split.test) > 1
            and len(np.unique(classes[split.test])) >= min(2, count)
        ]


def time_facts(context: Context, respected: bool) -> dict[str, str]:
    """For the description of a job with times: whether its validation could respect them."""
    if context.times is None:
        return {}
    return {"time": "validated on later rows" if respected else "ignored: no cut in time can be scored"}
