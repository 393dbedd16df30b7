"""Table files, and tables in Python's memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness import plugins, privacy
from harness.data import from_table
from harness.data.dataset import Dataset
from harness.data.original import Header
from harness.data.sources.source import Source
from harness.data.task import Task
from harness.errors import unknown
from harness.tables import reading
from harness.tables.options import TableOptions


class TableFile(Source):
    fallback = True

    def suits(self) -> bool:
        name = self.given if Path(str(self.given)).is_file() else plugins.parse(str(self.given))[0]
        if not Path(name).suffix and not Path(name).exists():
            raise unknown("dataset", name, plugins.find("datasets"))
        return True

    def files(self) -> list[Path]:
        return [Path(self.given).expanduser()]

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        (file,) = self.files()
        task = from_table.to_task(reading.stem(file), reading.read(file, options, options.columns), options, file.name)
        yield replace(task, name=privacy.without_paths(name or task.name))


class Frame(Source):
    def suits(self) -> bool:
        return isinstance(self.given, pd.DataFrame)

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        table = reading.of_frame(self.given, options.columns)
        yield replace(from_table.to_task(name or "table", table, options, "DataFrame"), header=Header.of(self.given))


class GivenDataset(Source):
    is_table = False

    def suits(self) -> bool:
        return isinstance(self.given, Dataset)

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        yield replace(from_table.with_options(name or "table", self.given, options), header=Header.of(self.given.X))
