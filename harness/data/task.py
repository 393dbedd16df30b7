"""A checked dataset, in the one form that every adapter gets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from harness.data.original import Header, Original
from harness.data.rows import RowData
from harness.data.splits import deal
from harness.data.targets.target import Target
from harness.scoring.jackknife import BLOCKS
from harness.scoring.metric import Metric, Truth, objective
from harness.tables.columns import kind_of
from harness.tables.kinds import Reading


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    rows: RowData
    target: Target
    #: The metric that ranks the adapters, and all that are recorded.
    metric: Metric
    metrics: tuple[Metric, ...]
    roles: Mapping[str, str]
    source: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    #: Each column's name in `X` to the name it came with.
    origins: Mapping[str, str]
    #: The columns of `X` that were dates, and now count days since 1970.
    dates: tuple[str, ...]
    #: The columns that were left out of `X` as ids, by the names they came with. Built-in datasets have none.
    ids: tuple[str, ...]
    reading: Reading
    #: Whether it is checked for ids, leaks and drift, as all but the built-in datasets are.
    screened: bool
    #: Each row's place among the data rows of its table, or of the given test set, from 0.
    row_numbers: np.ndarray
    #: Each row's values in the columns that identify it. No adapter gets them. `identity.traced` fills them in.
    id_values: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Where given folds are drawn several times: a column like `rows.folds` for each drawing after the first.
    later_folds: np.ndarray | None = None
    #: The OpenML task whose rows and splits it has, unchanged.
    openml_task: int | None = None
    #: The columns of the user's DataFrame. None for a file.
    header: Header | None = None

    @property
    def X(self) -> pd.DataFrame:
        return self.rows.X

    @property
    def y(self) -> np.ndarray:
        return self.rows.y

    @property
    def objective(self) -> str:
        return objective(self.target.kind, self.metric.objective)

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Whether each column of `X` is "numeric", "category", "text" or "date"."""
        return {name: "date" if name in self.dates else kind_of(values) for name, values in self.X.items()}

    def kept_whole(self, split: str) -> np.ndarray | None:
        """The groups that a split of this kind ("grouped" or "random") must not cut."""
        return self.rows.groups if self.rows.groups is not None or split == "random" else self.rows.copies

    def truth_of(self, train: np.ndarray, test: np.ndarray) -> Truth:
        """What the metrics need to score predictions for the `test` rows."""
        weights = self.rows.weights
        constant = self.target.constant(self.y[train], None if weights is None else weights[train], self.objective)
        return Truth(self.y, constant, self.rows.lists, weights).take(test)

    def blocks_of(self, test: np.ndarray) -> np.ndarray:
        """For each test row, its block in the jackknife, which keeps groups whole.

        Blocks are stratified or, since rows that are near in time are not independent, successive stretches of time.
        """
        whole, times = self.kept_whole("grouped"), self.rows.times
        # In the table's order, so that every repeat on a given test set has the same blocks.
        rows, back = np.unique(test, return_inverse=True)
        group = np.arange(len(rows)) if whole is None else pd.factorize(whole[rows])[0]
        if times is not None:
            begins = pd.Series(times[rows]).groupby(group).transform("min")
            if begins.nunique() >= BLOCKS / 4:
                return pd.factorize(((begins.rank() - 1) * BLOCKS / len(rows)).astype(int))[0][back]
        strata = self.target.strata(self.y[rows])
        return deal(strata, group, np.arange(BLOCKS), np.bincount(strata), seed=0)[group][back]

    @cached_property
    def original(self) -> Original:
        return Original(self.origins, self.ids, self.target.classes, self.reading.dates, self.header)

    @cached_property
    def labels_fingerprint(self) -> str:
        """A fingerprint of all that decides a score, apart from the split and the predictions."""
        return self.rows.fingerprint("y", "lists", *["weights"] * (self.rows.weights is not None))

    @cached_property
    def features_fingerprint(self) -> str:
        """A fingerprint of everything else that an adapter receives."""
        times = ["times"] * (self.rows.times is not None)
        return self.rows.fingerprint("X", "side", *times, extra=(dict(self.roles), *self.dates))
