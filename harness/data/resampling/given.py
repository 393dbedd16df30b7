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
        return self._count > 1

    def repeats(self, asked: int | None) -> int:
        return min(asked or self._count, self._count)

    def split(self, repeat: int) -> Split:
        tested = np.asarray(self.task.rows.folds) == repeat % self._count
        return shuffled(~tested, tested, np.random.RandomState([self.seed, repeat]))

    @property
    def _count(self) -> int:
        return 0 if self.task.rows.folds is None else int(self.task.rows.folds.max()) + 1


class GivenTestSet(GivenFolds):
    description = "Every repeat fits with another seed, and is scored on the given test set."

    def suits(self) -> bool:
        return self._count == 1

    def repeats(self, asked: int | None) -> int:
        return Resampling.repeats(self, asked)
