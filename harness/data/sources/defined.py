"""Datasets that a Python file defines, and the default suite of them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness import plugins, privacy
from harness.data import from_table, new_rows
from harness.data.dataset import Dataset
from harness.data.definitions import Definition
from harness.data.download import Unavailable
from harness.data.features import Features
from harness.data.sources.source import Source
from harness.data.task import Task
from harness.errors import UserError, naming
from harness.locations import BUILT_IN
from harness.tables.options import TableOptions
from harness.tables.reading import RawTable

DEFAULT_SUITE = ("ad-image", "news", "ctr")


class Defined(Source):
    is_table = False

    def suits(self) -> bool:
        if not isinstance(self.given, str):
            return False
        is_table_file = Path(self.given).suffix not in ("", ".py") and Path(self.given).is_file()
        return not is_table_file and bool(self.files())

    def files(self) -> list[Path]:
        name = plugins.parse(self.given)[0]
        path = Path(name).expanduser() if name.endswith(".py") else plugins.find("datasets").get(name.replace("_", "-"))
        return [path] if path else []

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        task = self._load(options, strict=True)
        yield replace(task, name=privacy.without_paths(name or task.name))

    def fetch(self) -> bool:
        self._load(TableOptions(), strict=True)
        return True

    def for_prediction(self, options: TableOptions) -> Task:
        return self._load(options, strict=False)

    def load_new(self, features: Features, path: Path, options: TableOptions) -> new_rows.NewRows:
        if not (definition := Definition(*self.files())).defines("load_new"):
            return super().load_new(features, path, options)
        if not path.is_file():
            raise UserError(f"There is no file {path}.")
        ids, X, lists = definition.call("load_new", path=path)
        return new_rows.conform(features, ids, RawTable(X), lists, options, path)

    def _load(self, options: TableOptions, strict: bool) -> Task:
        (path,), (given, parameters) = self.files(), plugins.parse(self.given)
        stem = path.stem if given.endswith(".py") else path.stem.replace("_", "-")
        name = plugins.public_name(stem, dict(sorted(parameters.items())))
        with naming(name):
            dataset = Definition(path).call("load", parameters)
        if not isinstance(dataset, Dataset):
            raise UserError(f"load() in {path.name} must return a harness.Dataset, not {type(dataset).__name__}.")
        if not strict and isinstance(dataset.X, pd.DataFrame):
            options = options.within(set(map(str, dataset.X.columns)))
        secrets = list(privacy.secrets_in(parameters))
        source, *warnings = (privacy.public_text(text, secrets) for text in (dataset.source, *dataset.warnings))
        dataset = replace(dataset, source=source, warnings=tuple(warnings))
        return from_table.with_options(name, dataset, options, screen=path.resolve().parent != BUILT_IN / "datasets")


class DefaultSuite(Source):
    """The default datasets. A simulation stands in, under its own name, for one whose files cannot be had."""

    is_table = False

    def suits(self) -> bool:
        return self.given is None

    def files(self) -> list[Path]:
        return [path for name in DEFAULT_SUITE for form in (name, f"{name}-sim") for path in Defined(form).files()]

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        for member in DEFAULT_SUITE:
            try:
                yield from Defined(member).tasks(options)
            except Unavailable as error:
                (task,) = Defined(f"{member}-sim").tasks(options)
                yield replace(task, notes=(*task.notes, f"A simulation stands in for {error}"))


def catalogue() -> list[tuple[str, str, str | None]]:
    """Each dataset's name, its description and what it lacks, if anything. Downloads nothing."""
    return [(name, plugins.summary(path), _missing(path)) for name, path in plugins.find("datasets").items()]


def _missing(path: Path) -> str | None:
    try:
        # A folder called `datasets` may hold scripts that are not ours to run.
        return Definition(path).call("missing") if plugins.defines(path, "missing") else None
    except UserError as error:
        return str(error)
