"""Reads what a user asks to run: options from the command line or Python, over those of a TOML file."""

import csv
import dataclasses
import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from harness import plugins, privacy
from harness.data import sources
from harness.data.dataset import Dataset
from harness.data.options import TableOptions
from harness.data.task import Task, prepare
from harness.errors import UserError, unknown
from harness.jobs import adapters, settings
from harness.jobs.adapters import AdapterSpec
from harness.jobs.settings import Settings

TABLE_OPTIONS = tuple(field.name for field in dataclasses.fields(TableOptions))
_OPTIONS = (*settings.NAMES, *TABLE_OPTIONS, "datasets", "adapters", "tables", "scheduler")
#: These say how to run, and not what.
_UNRECORDED = ("out", "fresh", "retry_failed", "dry_run", "scheduler")


@dataclass(frozen=True, eq=False)
class Suite:
    settings: Settings
    adapters: list[AdapterSpec]
    tasks: list[Task]
    #: The user's files that it names.
    files: list[Path]
    #: The command that makes the same run.
    command: str
    scheduler: Any


def read(given: Mapping[str, Any]) -> Suite:
    given = {name: value for name, value in given.items() if value is not None}
    config = Path(given["config"]).expanduser() if "config" in given else None
    options = _read_config(config) if config else {}
    if "datasets" in given:
        options.pop("tables", None)
    options |= {name: value for name, value in given.items() if name != "config"}
    for name in options.keys() - set(_OPTIONS):
        raise unknown("option", name, _OPTIONS)

    checked = Settings.read({name: options[name] for name in settings.NAMES if name in options})
    chosen = adapters.resolve(_names(options.get("adapters", adapters.DEFAULT)))
    wanted = list(_sources(options))
    tasks = [_load(*source) for source in wanted] or sources.load_default(table_options(options))
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise UserError(f"Two datasets would share the name {name!r}. Name it once, or rename a file.")

    files = [config, *(adapter.file for adapter in chosen), *plugins.find("datasets").values()]
    files += [sources.file_of(source) for _, source, _ in wanted if isinstance(source, str)]
    return Suite(checked, chosen, tasks, [file for file in files if file], _command(given), options.get("scheduler"))


def table_options(options: Mapping[str, Any]) -> TableOptions:
    values = {name: options[name] for name in TABLE_OPTIONS if name in options}
    kinds = values.pop("kinds", {})
    if not isinstance(kinds, Mapping):
        kinds = dict(item.rpartition("=")[::2] for item in _columns(kinds))
    drop = tuple(_columns(values.pop("drop", ())))
    return TableOptions(**{name: str(value) for name, value in values.items()}, drop=drop, kinds=kinds)


def _sources(options: Mapping[str, Any]) -> Iterator[tuple[str | None, Any, TableOptions]]:
    """Each dataset's name if one was given, where it comes from, and how to read it."""
    datasets = options.get("datasets", ())
    if isinstance(datasets, pd.DataFrame | Dataset):
        datasets = {"table": datasets}
    named = datasets.items() if isinstance(datasets, Mapping) else [(None, spec) for spec in _names(datasets)]
    if not named and "datasets" in options and not options.get("tables"):
        raise UserError("--datasets names no dataset.")
    for name, source in named:
        yield name, source, table_options(options)
    for table in options.get("tables", ()):
        yield table.get("name"), table["path"], table_options({**options, **table})


def _load(name: str | None, source: Any, options: TableOptions) -> Task:
    if isinstance(source, pd.DataFrame):
        return sources.from_frame(str(name), source, options)
    if isinstance(source, Dataset):
        return prepare(str(name), dataclasses.replace(source, metric=options.metric or source.metric))
    task = sources.load(str(source), options)
    return dataclasses.replace(task, name=privacy.without_paths(str(name or task.name)))


def _names(given: Any) -> list[str]:
    if not isinstance(given, list | tuple):
        return [str(given)] if Path(str(given)[:255]).is_file() else plugins.split_specs(str(given))
    if any(isinstance(item, pd.DataFrame | Dataset) for item in given):
        raise UserError("Give several datasets of your own as a dictionary, so that each has a name.")
    return [str(item) for item in given]


def _columns(given: Any) -> list[str]:
    if isinstance(given, list | tuple):
        return [str(item) for item in given]
    # As in a CSV file, double quotes keep a comma inside a name.
    return [name.strip() for name in next(csv.reader([str(given)], skipinitialspace=True), [])]


def _read_config(path: Path) -> dict[str, Any]:
    """Its paths count from its own folder, so that it works from anywhere."""
    try:
        options = _spelt(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the --config file {path}: {error}") from None

    def located(spec: str) -> str:
        file = re.split(r"==|:(?=\w+=)", spec)[0]
        return str(path.parent / spec) if Path(file).suffix and (path.parent / file).is_file() else spec

    for name in options.keys() & {"datasets", "adapters"}:
        options[name] = [located(spec) for spec in _names(options[name])]
    if "out" in options:
        options["out"] = path.parent / str(options["out"])
    tables = options.get("tables", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) and "path" in table for table in tables):
        raise UserError(f"In {path}, each table needs a [[tables]] section with a path.")
    options["tables"] = [_spelt(table) | {"path": located(str(table["path"]))} for table in tables]
    for name in {name for table in options["tables"] for name in table} - {"path", "name", *TABLE_OPTIONS}:
        raise unknown("table option", name, ("path", "name", *TABLE_OPTIONS))
    return options


def _spelt(options: dict[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in options.items()}


def _command(given: Mapping[str, Any]) -> str:
    """Without secrets, and with each absolute path cut to its last part."""
    words = ["python", "-m", "harness", "run"]
    for name, value in given.items():
        if isinstance(value, Mapping):
            value = [f"{key}={item}" if name == "kinds" else key for key, item in value.items()]
        if name in _UNRECORDED:
            continue
        if isinstance(value, pd.DataFrame | Dataset):
            items = ["table"]
        elif name in ("datasets", "adapters"):
            items = [_public_spec(spec) for spec in _names(value)]
        else:
            items = [
                str(privacy.public_value("", str(item)))
                for item in (value if isinstance(value, list | tuple) else [value])
            ]
        words += [f"--{name.replace('_', '-')}", ",".join(items)]
    return shlex.join(words)


def _public_spec(spec: str) -> str:
    name, parameters = (spec, {}) if Path(spec[:255]).is_file() else plugins.parse(spec)
    public = {key: privacy.public_value(key, value) for key, value in parameters.items()}
    shown = PurePath(name).name if name.startswith("/") else name
    return shown + spec.removeprefix(name) if public == parameters else plugins.public_name(shown, parameters)
