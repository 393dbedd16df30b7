"""Trains on the past and tests on the next stretch of time."""

from functools import cached_property

import numpy as np

from harness.data.resampling.resampling import Resampling
from harness.data.splits import Split, groups_apart, shuffled
from harness.errors import UserError
from harness.tables.columns import quoted

#: An earlier origin than the latest needs this many rows before it.
_LEAST_TRAINING = 20


class Forward(Resampling):
    """Repeat 0 tests the latest rows. Each further repeat sets those aside, and splits what is left in the same way."""

    decided_by = ("times",)
    description = "Each repeat trains on the past and tests on the next stretch of time, the latest first."

    def suits(self) -> bool:
        return self.task.rows.times is not None and self.task.rows.folds is None

    def repeats(self, asked: int | None) -> int:
        wanted = super().repeats(asked)
        for repeat in range(wanted):
            try:
                train = self._sides(repeat)[0]
            except UserError:
                if not repeat:
                    raise
                return repeat
            if repeat and train.sum() < _LEAST_TRAINING:
                return repeat
        return wanted

    def split(self, repeat: int) -> Split:
        return shuffled(*self._sides(repeat))

    def _sides(self, repeat: int) -> tuple[np.ndarray, np.ndarray, np.random.RandomState]:
        """Which rows a repeat trains on and tests, and the generator that goes on to shuffle them."""
        task, times = self.task, self.task.rows.times
        assert times is not None
        if repeat >= len(self._stretches):
            raise UserError(f"{task.name}: All rows have the same time, so there is no past to train on.")
        stretch, random = self._stretches[repeat], np.random.RandomState([self.seed, repeat])
        train, test = times < stretch[0], (times >= stretch[0]) & (times <= stretch[1])
        if (lists := task.rows.lists) is not None:
            train, test = (side & (np.bincount(lists, ~side) == 0)[lists] for side in (train, test))
        if task.rows.groups is not None:
            train, test = groups_apart(task.rows.groups, train, test, self.test_size, random)
        if not train.any() or not test.any():
            raise UserError(
                f"{task.name}: The groups or lists span the whole time, so no split keeps both them and the order of "
                "time. Leave out --group, --rank-within or --time."
            )
        if unseen := task.target.unseen(task.y[train]):
            raise UserError(
                f"{task.name}: These classes occur only in the latest rows, and so cannot be learnt from the past: "
                f"{quoted(unseen)}. Remove their rows, or give a smaller --test-size."
            )
        return train, test, random

    @cached_property
    def _stretches(self) -> list[tuple[float, float]]:
        """The first and last time of each test stretch, from the latest back."""
        moments, counts = np.unique(np.asarray(self.task.rows.times), return_counts=True)
        rows_until, last, stretches = np.cumsum(counts), len(moments) - 1, []
        while last:
            wanted = (1 - self.test_size) * rows_until[last]
            below = min(max(int(rows_until.searchsorted(int(wanted))) - 1, 0), last - 1)
            before = below + int(np.abs(rows_until[below : min(below + 3, last)] - wanted).argmin())
            stretches.append((moments[before + 1], moments[last]))
            last = before
        return stretches
