"""From what a user names to a checked task."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from harness import plugins, privacy
from harness.data import files, new_rows, openml, tables
from harness.data.dataset import Dataset
from harness.data.definitions import Definition
from harness.data.download import Unavailable
from harness.data.options import TableOptions
from harness.data.task import Task, prepare
from harness.errors import UserError, unknown

DEFAULT_SUITE = ("ad-image", "news", "ctr")
_NO_OPTIONS = TableOptions()


def load(spec: str, options: TableOptions = _NO_OPTIONS) -> Task:
    """Loads `name`, `name:key=value`, a `.py` file, a table file or `openml:ID`. Nothing is ever substituted."""
    path = _definition_path(spec)
    if path is not None:
        return _defined(spec, path, options)
    if spec.startswith("openml:"):
        frame, target, source = openml.fetch(spec.removeprefix("openml:"))
        return from_frame(spec, frame, replace(options, target=options.target or target), source)
    file = Path(spec).expanduser()
    return tables.to_task(files.stem(file), files.read(file, options, options.columns), options, file.name)


def load_for_prediction(spec: str, options: TableOptions) -> Task:
    """As `load`. For a dataset that is defined in code, the options may name columns that only new rows have."""
    path = _definition_path(spec)
    return load(spec, options) if path is None else _defined(spec, path, options, strict=False)


def file_of(spec: str) -> Path | None:
    """The Python file or the table file that a spec names."""
    return None if spec.startswith("openml:") else _definition_path(spec) or Path(spec).expanduser()


def from_frame(name: str, frame: pd.DataFrame, options: TableOptions, source: str = "DataFrame") -> Task:
    """Treats a DataFrame that includes its target like a table file."""
    return tables.to_task(name, files.RawTable(frame.rename(columns=str), ""), options, source)


def from_dataset(name: str, dataset: Dataset, options: TableOptions, screen: bool = True) -> Task:
    try:
        dataset = tables.with_options(dataset, options)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    return prepare(name, dataset, screen, keep=options.kinds)


def is_table(source: object) -> bool:
    """Whether a source is a table with its target among its columns, and not a dataset that is defined in code."""
    return isinstance(source, pd.DataFrame) or (isinstance(source, str) and _definition_path(source) is None)


def load_new(spec: str, task: Task, path: Path, options: TableOptions = _NO_OPTIONS) -> new_rows.NewRows:
    """Reads unlabelled rows for the task that `spec` gave: their id columns as text, features and list codes."""
    path = Path(path).expanduser()
    source = _definition_path(spec)
    if source is None or not (definition := Definition(source)).defines("load_new"):
        return new_rows.read(task, path, options)
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    ids, X, lists = definition.call("load_new", path=path)
    return new_rows.conform(task, ids, files.RawTable(X, ""), lists, options, path)


def submission_writer(spec: str) -> Callable[[pd.DataFrame], str]:
    """The dataset's own way to write the table of `predict` for its contest."""
    source = _definition_path(spec)
    if source is None or not (definition := Definition(source)).defines("submission"):
        raise UserError(f"{spec} has no contest format. Leave out --submission.")
    return lambda table: definition.call("submission", table=table)


def load_default(options: TableOptions = _NO_OPTIONS) -> list[Task]:
    """The default suite. A simulation stands in, under its own name, for a dataset whose files cannot be had."""
    tasks = []
    for name in DEFAULT_SUITE:
        try:
            tasks.append(load(name, options))
        except Unavailable as error:
            task = load(f"{name}-sim", options)
            tasks.append(replace(task, notes=(*task.notes, f"A simulation stands in for {error}")))
    return tasks


def catalogue() -> list[tuple[str, str, str | None]]:
    """Each dataset's name, its description and what it lacks, if anything. Downloads nothing."""
    return [(name, plugins.summary(path), _missing(path)) for name, path in plugins.find("datasets").items()]


def _defined(spec: str, path: Path, options: TableOptions, strict: bool = True) -> Task:
    given, parameters = plugins.parse(spec)
    stem = path.stem if given.endswith(".py") else path.stem.replace("_", "-")
    name = plugins.public_name(stem, dict(sorted(parameters.items())))
    try:
        dataset = Definition(path).call("load", parameters)
    except UserError as error:
        raise (Unavailable if isinstance(error, Unavailable) else UserError)(f"{name}: {error}") from error
    if not isinstance(dataset, Dataset):
        raise UserError(f"load() in {path.name} must return a harness.Dataset, not {type(dataset).__name__}.")
    built_in = path.resolve().parent == plugins.builtin_folder("datasets")
    if not strict and isinstance(dataset.X, pd.DataFrame):
        options = options.within(set(map(str, dataset.X.columns)))
    secrets = list(privacy.secrets_in(parameters))
    source, *warnings = (privacy.public_text(text, secrets) for text in (dataset.source, *dataset.warnings))
    return from_dataset(name, replace(dataset, source=source, warnings=tuple(warnings)), options, screen=not built_in)


def _missing(path: Path) -> str | None:
    # A folder called `datasets` may hold scripts that are not ours to run.
    if b"def missing(" not in path.read_bytes():
        return None
    try:
        return Definition(path).call("missing")
    except UserError as error:
        return str(error)


def _definition_path(spec: str) -> Path | None:
    """The Python file that a spec names, or None if it names a table."""
    if spec.startswith("openml:") or (Path(spec).suffix not in ("", ".py") and Path(spec).is_file()):
        return None
    name = plugins.parse(spec)[0]
    if name.endswith(".py"):
        return Path(name).expanduser()
    known = plugins.find("datasets")
    if name.replace("_", "-") in known:
        return known[name.replace("_", "-")]
    if Path(name).suffix or Path(name).exists():
        return None
    raise unknown("dataset", name, known)
