"""Splits that the user gives: one test set, or folds."""

import numpy as np

from harness.data.resampling.resampling import Resampling
from harness.data.splits import Split, shuffled


class GivenFolds(Resampling):
    decided_by = ("folds",)
    description = "Each repeat tests one of the given folds."

    @property
    def parts(self) -> int:
        return self._count

    def suits(self) -> bool:
        return self._splits > 1

    def repeats(self, asked: int | None) -> int:
        return min(asked or self._splits, self._splits)

    def split(self, repeat: int) -> Split:
        drawing, fold = divmod(repeat, self._count)
        tested = self._drawings[drawing % len(self._drawings)] == fold
        return shuffled(~tested, tested, np.random.RandomState([self.seed, repeat]))

    @property
    def _count(self) -> int:
        return 0 if self.task.rows.folds is None else int(self.task.rows.folds.max()) + 1

    @property
    def _splits(self) -> int:
        return self._count * len(self._drawings)

    @property
    def _drawings(self) -> list[np.ndarray]:
        """Each row's fold, for each time that the folds were drawn."""
        later = self.task.later_folds
        return [np.asarray(self.task.rows.folds), *(() if later is None else later.T)]


class GivenTestSet(GivenFolds):
    description = "Every repeat fits with another seed, and is scored on the given test set."

    def suits(self) -> bool:
        return self._splits == 1

    def repeats(self, asked: int | None) -> int:
        return Resampling.repeats(self, asked)
