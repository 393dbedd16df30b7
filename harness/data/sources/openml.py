"""OpenML's datasets, its tasks with their own splits, and its suites of tasks."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from harness import plugins, privacy
from harness.data import from_table
from harness.data.dataset import Dataset
from harness.data.download import Unavailable
from harness.data.openml_client import TaskCard
from harness.data.openml_copies import Copies, Server
from harness.data.sources.source import Source
from harness.data.task import Task
from harness.data.task_kinds import CONVENTIONAL_METRICS, KINDS
from harness.errors import UserError, naming, unknown
from harness.options import flag
from harness.tables.options import TableOptions
from harness.tables.reading import RawTable

#: The suites that have a name. AMLB has one for classes and one for numbers.
NAMED_SUITES = {"amlb": (271, 269), "tabarena": (457,)}


@dataclass(frozen=True)
class TaskFilter:
    """Which of a suite's tasks to take, as in `amlb:task=binary,max_rows=10000`."""

    task: str | None = None
    min_rows: float = 0
    max_rows: float = math.inf
    min_columns: float = 0
    max_columns: float = math.inf

    @classmethod
    def of(cls, spec: str) -> "TaskFilter":
        given, known = plugins.parse(spec)[1], [one.name for one in fields(cls)]
        for name, value in given.items():
            if name not in known:
                raise unknown("filter", name, known)
            if name == "task" and str(value) not in KINDS:
                raise unknown("kind of task", str(value), KINDS)
            if name != "task" and type(value) not in (int, float):
                raise UserError(f"The filter {name} takes a number, not {value!r}.")
        return cls(**given)

    @property
    def needs_rows(self) -> bool:
        return self.min_rows > 0 or self.max_rows < math.inf

    def takes(self, card: TaskCard, rows: int | None) -> bool:
        """Whether the task passes, as far as is known of it."""
        return (
            (self.task is None or card.kind in KINDS[self.task])
            and self.min_columns <= card.columns <= self.max_columns
            and (rows is None or self.min_rows <= rows <= self.max_rows)
        )


def _number(given: object, prefix: str) -> int | None:
    """The number after the prefix, if that is all that the name has."""
    name = plugins.parse(given)[0] if isinstance(given, str) and given.startswith(prefix) else ""
    found = re.fullmatch(rf"{prefix}0*([1-9][0-9]{{0,17}})", name)
    return int(found[1]) if found else None


class OpenMLDataset(Source):
    """A dataset, which is split like any table."""

    def suits(self) -> bool:
        is_openml = isinstance(self.given, str) and self.given.startswith("openml:")
        return is_openml and not any(_number(self.given, f"openml:{kind}/") for kind in ("task", "suite"))

    def fetch(self) -> bool:
        self._table()
        return True

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        frame, title, target = self._table()
        options, source = replace(options, target=options.target or target), _number(self.given, "openml:")
        task = from_table.to_task(self.given, RawTable(frame), options, f"OpenML {source} ({title})")
        yield replace(task, name=privacy.without_paths(name or task.name))

    def _table(self) -> tuple[pd.DataFrame, str, str | None]:
        if not (number := _number(self.given, "openml:")) or plugins.parse(self.given)[1]:
            raise UserError(
                f"openml: takes a dataset's number, a task or a suite, as in openml:31, openml:task/168757 or "
                f"openml:suite/271, not {self.given.removeprefix('openml:')!r}."
            )
        with naming(self.given), Copies(Server()) as copies:
            return copies.table(number)


@dataclass(frozen=True, eq=False)
class OpenMLTask(Source):
    """A dataset with OpenML's target and splits, and every column that OpenML does not mark."""

    wanted: TaskFilter = field(default_factory=TaskFilter)
    server: Server = field(default_factory=Server)
    is_table: ClassVar[bool] = False
    may_be_left_out: ClassVar[bool] = True

    def suits(self) -> bool:
        if (found := bool(_number(self.given, "openml:task/"))) and plugins.parse(self.given)[1]:
            raise UserError(f"A filter is for a suite, and {self.given} is one task.")
        return found

    def fetch(self) -> bool:
        return self._parts() is not None

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        for option in (one for one in ("test", "fold_column", "time") if getattr(options, one) is not None):
            raise UserError(f"An OpenML task has its own splits. Leave out {flag(option)}, or use openml:DATASET.")
        if not (parts := self._parts()):
            return
        number, card, frame, folds = parts
        if options.target not in (None, card.target):
            raise UserError(f"{self.given} has its own target, {card.target!r}. Leave out --target.")
        dataset = Dataset(
            frame.drop(columns=card.target),
            frame[card.target],
            task="regression" if card.kind == "regression" else "classification",
            metric=CONVENTIONAL_METRICS[card.kind],
            # Published scores come from frameworks that saw repeated rows as separate ones.
            copies=np.arange(len(frame)),
            folds=folds[:, 0],
            source=f"OpenML task {number}, dataset {card.dataset}",
        )
        if options.task not in (None, dataset.task):
            raise UserError(
                f"{self.given} is a {dataset.task} task. To take part of a suite, leave out --task and give a filter, "
                f"as in amlb:task={options.task}."
            )
        task = self._prepared(privacy.without_paths(name or card.name), dataset, options)
        later = folds[task.row_numbers, 1:]
        for drawing in later.T:
            if any(task.target.unseen(task.y[drawing != fold]) for fold in range(drawing.max() + 1)):
                raise Unavailable(f"{self.given}: One of its splits tests a class that no training row has.")
        unchanged = not replace(options, target=None).columns and task.target.kind == card.kind
        yield replace(task, later_folds=later, openml_task=number if unchanged else None)

    def _prepared(self, name: str, dataset: Dataset, options: TableOptions) -> Task:
        """Raises `Unavailable` for a fault of the task's own, and a plain `UserError` if the options cause it."""
        try:
            return from_table.with_options(name, dataset, options, screen=False)
        except UserError as error:
            if options == TableOptions():
                raise Unavailable(f"{self.given}: {error}") from None
            self._prepared(name, dataset, TableOptions())
            raise

    def _parts(self) -> tuple[int, TaskCard, pd.DataFrame, np.ndarray] | None:
        """The task's number, card, table and folds, or None if the filter leaves it out."""
        number = _number(self.given, "openml:task/")
        assert number
        with naming(self.given), Copies(self.server) as copies:
            card = copies.card(number)
            if not self.wanted.takes(card, None):
                return None
            if self.wanted.needs_rows and not self.wanted.takes(card, copies.stated_rows(card.dataset)):
                return None
            frame = copies.table(card.dataset)[0]
            if card.target not in frame:
                raise Unavailable(f"Its target {card.target!r} is absent from its table, or marked to be ignored.")
            if not self.wanted.takes(card, len(frame)):
                return None
            return number, card, frame, copies.folds(number, len(frame))


class OpenMLSuite(Source):
    is_table = False

    def suits(self) -> bool:
        return bool(self._numbers())

    def members(self) -> list[Source]:
        server = Server()
        with naming(self.given), Copies(server) as copies:
            wanted = TaskFilter.of(self.given)
            tasks = dict.fromkeys(task for suite in self._numbers() for task in copies.suite(suite))
        return [OpenMLTask(f"openml:task/{task}", wanted, server) for task in tasks]

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        raise UserError(f"{self.given} is a suite, and this takes one dataset. Name a task, as in openml:task/168757.")

    def _numbers(self) -> tuple[int, ...]:
        if number := _number(self.given, "openml:suite/"):
            return (number,)
        name = self.given.partition(":")[0] if isinstance(self.given, str) else ""
        # A user's own dataset of that name comes first.
        return NAMED_SUITES[name] if name in NAMED_SUITES and name not in plugins.find("datasets") else ()
