"""All that predicting needs to know of a task, once its rows are gone."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness import options, plugins
from harness.data import new_rows, sources
from harness.data.definitions import Definition
from harness.data.features import Features
from harness.data.new_rows import NewRows
from harness.data.rows import is_one_test_set
from harness.data.sources.defined import Defined
from harness.data.sources.source import Source
from harness.data.targets.classes import Classes
from harness.data.targets.numbers import Numbers
from harness.data.targets.target import Target
from harness.data.task import Task
from harness.errors import UserError
from harness.tables.options import TableOptions
from harness.text import notice

#: The options of the training table that hold for new rows too.
_LASTING = ("target", "group", "rank_within", "weight", "drop", "encoding", "date_format")


@dataclass(frozen=True)
class Outline:
    """A task without its rows. Saved models store this, so a new field needs a default."""

    classes: tuple[str, ...]
    #: The best prediction without features: the training rows' class shares, or their average.
    constant: float | tuple[float, ...]
    #: What the adapter was asked to optimise, and the definition of the dataset's main metric.
    objective: str
    metric: str
    options: dict[str, Any]
    #: The Python file that defines the dataset, if it has its own way to read new rows or to write a submission.
    definition: str | None
    features: Features

    @classmethod
    def of(cls, task: Task, source: Source, given: TableOptions) -> "Outline":
        lasting = {name: value for name in _LASTING if (value := getattr(given, name))}
        lasting |= {"header": "none"} if given.header == "none" else {}
        files = source.files() if isinstance(source, Defined) else []
        own = (file for file in files if any(plugins.defines(file, name) for name in ("load_new", "submission")))
        constant = task.truth_of(training_rows(task), np.arange(0)).constant
        return cls(
            task.target.classes,
            tuple(constant.tolist()) if constant.ndim else float(constant),
            task.objective,
            task.metric.definition,
            lasting,
            next((str(file.resolve()) for file in own), None),
            Features.of(task),
        )

    @property
    def target(self) -> Target:
        return Classes(self.classes) if self.classes else Numbers()

    def with_training(self, given: TableOptions) -> TableOptions:
        """The options for new rows: those `given`, and else those of the training table."""
        known = options.read(TableOptions, self.options)
        filled: dict[str, Any] = {name: getattr(given, name) or getattr(known, name) for name in self.options}
        filled["drop"] = (*known.drop, *given.drop)
        return replace(given, **filled)

    def read(self, rows: str | Path | pd.DataFrame, given: TableOptions) -> NewRows:
        """Reads new rows as the training rows were read, and says what is surprising in them."""
        new = self._read(rows, given)
        for line in new_rows.surprises(self.features, new.X, new.reading):
            notice(f"{self.features.name}: {line}")
        return new

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and len(self.classes) != 2:
            count = len(self.classes) or "none"
            raise UserError(f"--threshold needs two classes, and {self.features.name} has {count}.")

    def submission_writer(self) -> Callable[[pd.DataFrame], str]:
        """The dataset's own way to write the table of `predict` for its contest."""
        if not self.definition or not (definition := Definition(Path(self.definition))).defines("submission"):
            raise UserError(f"{self.features.name} has no contest format. Leave out --submission.")
        return lambda table: definition.call("submission", table=table)

    def _read(self, rows: str | Path | pd.DataFrame, given: TableOptions) -> NewRows:
        settled = self.with_training(given)
        if isinstance(rows, pd.DataFrame):
            return new_rows.read(self.features, rows, settled)
        if not isinstance(rows, str | Path):
            raise UserError(f"The rows to predict must be a DataFrame or a file's path, not {type(rows).__name__}.")
        path = Path(rows).expanduser()
        if self.definition:
            return sources.resolve(self.definition).load_new(self.features, path, settled)
        if settled.encoding and not given.encoding:
            # Text in another encoding is hardly ever valid UTF-8, whereas UTF-8 would pass for garbled cp1252.
            with contextlib.suppress(UserError):
                return new_rows.read(self.features, path, replace(settled, encoding=None))
        return new_rows.read(self.features, path, settled)


def training_rows(task: Task) -> np.ndarray:
    """All labelled rows but those of a given test set, which are kept for judging the model."""
    folds = task.rows.folds
    return np.flatnonzero(folds < 0) if is_one_test_set(folds) else np.arange(len(task.y))
