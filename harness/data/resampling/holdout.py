"""Stratified holdout, whose repeats test disjoint parts of one shuffle and then of the next."""

from harness.data.resampling.resampling import Resampling
from harness.data.splits import Split, holdout, parts
from harness.errors import UserError


class Holdout(Resampling):
    fallback = True

    @property
    def parts(self) -> int:
        return parts(self.test_size)

    def suits(self) -> bool:
        return True

    def split(self, repeat: int) -> Split:
        task = self.task
        split = holdout(task.target.strata(task.y), task.kept_whole(self.kind), self.test_size, self.seed, repeat)
        if not len(split.test):
            raise UserError(
                f"{task.name}: no rows are left for testing once every class has a group in training. "
                "It needs more rows or groups, or a larger --test-size."
            )
        return split
