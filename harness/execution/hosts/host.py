"""What the harness needs of a place that runs jobs."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.project import Project
from harness.cache.provenance import Provenance
from harness.data.rows import take_frame
from harness.data.splits import Split
from harness.data.task import Task
from harness.execution.slot import JobData, Limits, Outcome
from harness.worker.protocol import JobStatus


@dataclass(frozen=True, eq=False)
class Assignment:
    """All that a machine which holds the task needs to run one job. It never splits the rows itself."""

    adapter: AdapterSpec
    limits: Limits
    split: Split
    #: The groups that the split kept whole, for all of the task's rows.
    groups: np.ndarray | None
    seed: int

    def data(self, task: Task) -> JobData:
        return JobData.of(task, self.split.train, self.groups, take_frame(task.X, self.split.test), self.seed)


class Host(contextlib.ExitStack):
    """A place that runs jobs, made from `--scheduler`, `JobOptions`, `--jobs` and whether to build environments."""

    #: What each job gets.
    cores: int
    memory_mb: int

    @abstractmethod
    def lanes(self) -> Sequence[Hashable]:
        """The lanes that exist at this moment. Each runs one job at a time, beside the others."""

    @abstractmethod
    def prepare(self, adapter: AdapterSpec, project: Project) -> JobStatus | None:
        """Readies an adapter before any other call about it, and tells why it cannot run, if so."""

    @abstractmethod
    def changes(self, adapter: AdapterSpec, jobs: Sequence[Provenance], written: Collection[str]) -> list[str | None]:
        """For each finished job, why its result no longer holds, or None. `written` are all jobs' output paths."""

    @abstractmethod
    def probe(self, adapter: AdapterSpec, limits: Limits) -> JobStatus:
        """Builds the adapter in a worker, without any data."""

    def suits(self, lane: Any, adapter: AdapterSpec) -> bool:
        """Whether to run the adapter in this lane: not if it lacked something here that another lane may have."""
        return True

    @abstractmethod
    def attempt(self, lane: Any, task: Task, job: Assignment, on_phase: Callable[[str], None]) -> Outcome | None:
        """Runs a job, in the lane's own thread. None if the lane was lost, and with it the job."""

    @abstractmethod
    def stop(self) -> None:
        """Makes each running `attempt` raise `Stopped`."""
