"""What the harness needs to know about a way to split a task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from harness import plugins
from harness.data.splits import Split
from harness.data.task import Task

#: The number of repeats where neither the user nor the data gives one.
REPEATS = 5


@dataclass(frozen=True, eq=False)
class Resampling(ABC):
    task: Task
    seed: int
    test_size: float
    #: The value of `--split`.
    kind: str
    #: The fields of `RowData`, beyond labels and groups, that decide its splits.
    decided_by: ClassVar[tuple[str, ...]] = ()
    #: Tells a reader of the scores how the rows were split, unless it is by the run's settings alone.
    description: ClassVar[str] = ""

    @property
    def parts(self) -> int:
        """The number of repeats after which its test rows come round again, or 0 if they never do."""
        return 0

    def repeats(self, asked: int | None) -> int:
        """The number of repeats to run: as many as were asked for, if it has that many."""
        return asked or REPEATS

    @abstractmethod
    def suits(self) -> bool:
        """Whether the task and the options ask for this kind of split."""

    @abstractmethod
    def split(self, repeat: int) -> Split:
        """A repeat's rows. They must not depend on the number of repeats, so that more of them extend a run."""


def choose(task: Task, seed: int, test_size: float, kind: str) -> Resampling:
    """The first kind of resampling that suits the task."""
    offered = (one(task, seed, test_size, kind) for one in plugins.kinds_of(Resampling))
    return next(one for one in offered if one.suits())
