"""What the harness needs to know about a place that datasets come from."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from harness.data import new_rows
from harness.data.features import Features
from harness.data.task import Task
from harness.errors import UserError
from harness.tables.options import TableOptions


@dataclass(frozen=True, eq=False)
class Source(ABC):
    #: What the user gave: a name, a path, a DataFrame or a `Dataset`.
    given: Any
    #: Whether it has its target among its columns, unlike a dataset that is defined in code.
    is_table: ClassVar[bool] = True
    #: Whether a run goes on without it if it cannot be had.
    may_be_left_out: ClassVar[bool] = False

    @abstractmethod
    def suits(self) -> bool:
        """Whether what was given is of this kind."""

    @abstractmethod
    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        """Loads one task or many, each only when it is asked for. `name` is the user's name for a single one."""

    def members(self) -> list["Source"]:
        """The sources that a suite stands for. Any other source stands for itself."""
        return [self]

    def fetch(self) -> bool:
        """Downloads what it lacks, and tells whether it has a task: a filter may leave it none."""
        raise UserError(f"There is nothing to download for {self.given}.")

    def files(self) -> list[Path]:
        """The Python files or table files that it names."""
        return []

    def for_prediction(self, options: TableOptions) -> Task:
        """Loads the task that `predict` trains on. The options may name columns that only the new rows have."""
        return next(self.tasks(options))

    def load_new(self, features: Features, path: Path, options: TableOptions) -> new_rows.NewRows:
        """Reads unlabelled rows for its task."""
        return new_rows.read(features, path, options)
