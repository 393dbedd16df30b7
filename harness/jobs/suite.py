"""Reads what a user asks to run: options from the command line or Python, over those of a TOML file."""

import csv
import dataclasses
import os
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
from harness.cache import opened
from harness.cache.mentions import Mentions
from harness.data import sources
from harness.data.dataset import Dataset
from harness.data.options import TableOptions
from harness.data.task import Task
from harness.errors import UserError, unknown
from harness.jobs import adapters, settings
from harness.jobs.adapters import AdapterSpec
from harness.jobs.header import source_name
from harness.jobs.settings import Settings
from harness.text import notice

TABLE_OPTIONS = tuple(field.name for field in dataclasses.fields(TableOptions))
_OPTIONS = (*settings.NAMES, *TABLE_OPTIONS, "datasets", "adapters", "tables", "scheduler")
_TABLE = re.compile(r"(?i)\.(csv|tsv|tab|psv|data?|parquet|pq|feather|arff|xls[xm]?|np[yz]|jsonl|gz|bz2|xz|zst|zip)$")
#: These say how to run, and not what.
_UNRECORDED = ("out", "fresh", "retry_failed", "dry_run", "scheduler")


@dataclass(frozen=True, eq=False)
class Suite:
    settings: Settings
    adapters: list[AdapterSpec]
    tasks: list[Task]
    #: The tables that its datasets come from.
    data: list[Path]
    #: The other files that loading its datasets takes, such as their definitions.
    loaders: list[Path]
    config: Path | None
    #: The command that makes the same run, without secrets or absolute paths.
    command: str
    #: Its options as they would be typed, or None if a table came from Python's memory.
    typed: dict[str, str] | None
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
    wanted = list(_sources(options, given))
    with opened.files_read() as read:
        tasks = [_load(*source) for source in wanted] or sources.load_default(table_options(options))
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise UserError(f"Two datasets would share the name {name!r}. Name it once, or rename a file.")

    specs = [source for _, source, _ in wanted if isinstance(source, str)] if wanted else [task.name for task in tasks]
    data, loaders = _dataset_files(specs, read)
    return Suite(
        checked,
        chosen,
        tasks,
        data=data,
        loaders=loaders,
        config=config and config.resolve(),
        command=_command(_typed(given, private=False)),
        typed=_typed(given) if len(specs) == len(tasks) else None,
        scheduler=options.get("scheduler"),
    )


def _dataset_files(specs: list[str], read: set[Path]) -> tuple[list[Path], list[Path]]:
    """The tables, and the other files, that the specs name or that were `read` to load them."""
    named = {file.resolve() for file in map(sources.file_of, specs) if file}
    found = {path for path in read if path.suffix != ".py"}
    for definition in (file for file in named if file.suffix == ".py"):
        mentions = Mentions.of([definition], definition.parent)
        found |= mentions.sources | mentions.files([definition.parent, Path.cwd()])
    present = sorted(path for path in named | found if os.path.isfile(path))
    tables = [path for path in present if path.suffix != ".py" and (path in named or _TABLE.search(path.name))]
    return tables, [path for path in present if path not in tables]


def table_options(options: Mapping[str, Any]) -> TableOptions:
    values = {name: options[name] for name in TABLE_OPTIONS if name in options}
    kinds = values.pop("kinds", {})
    if not isinstance(kinds, Mapping):
        kinds = dict(item.rpartition("=")[::2] for item in _columns(kinds))
    drop = tuple(_columns(values.pop("drop", ())))
    return TableOptions(**{name: str(value) for name, value in values.items()}, drop=drop, kinds=kinds)


def _sources(options: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[tuple[str | None, Any, TableOptions]]:
    """Each dataset's name if one was given, where it comes from, and how to read it."""
    datasets = options.get("datasets", ())
    if isinstance(datasets, pd.DataFrame | Dataset):
        datasets = {"table": datasets}
    named = datasets.items() if isinstance(datasets, Mapping) else [(None, spec) for spec in _names(datasets)]
    if not named and "datasets" in options and not options.get("tables"):
        raise UserError("--datasets names no dataset.")
    common = table_options(options)
    has_table = bool(options.get("tables")) or any(sources.is_table(source) for _, source in named)
    meant = [
        f"--{one.replace('_', '-')}" for one in ("positive", "group", "rank_within", "drop", "kinds") if one in options
    ]
    for name, source in named:
        # Beside a table, the options about columns are that table's.
        apart = has_table and not sources.is_table(source)
        if apart and meant:
            notice(f"{name or _public_spec(source)}: {', '.join(meant)} applies only to the tables of this run.")
        yield name, source, TableOptions(metric=common.metric) if apart else common
    for table in options.get("tables", ()):
        yield table.get("name"), table["path"], table_options({**options, **table, **given})


def _load(name: str | None, source: Any, options: TableOptions) -> Task:
    if isinstance(source, pd.DataFrame):
        return sources.from_frame(str(name), source, options)
    if isinstance(source, Dataset):
        return sources.from_dataset(str(name), source, options)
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
        file, sign, build = adapters.split_build(re.split(r":(?=\w+=)", spec)[0])
        if sign == "@" and (path.parent / build.partition("@")[0]).exists():
            spec = spec.replace(f"@{build}", f"@{os.path.normpath(path.parent / build)}", 1)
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


def _typed(given: Mapping[str, Any], private: bool = True) -> dict[str, str]:
    """The options that say what to run, as on a command line. Unless `private`, without secrets or absolute paths."""
    typed = {}
    for name, value in ((name, value) for name, value in given.items() if name not in _UNRECORDED):
        if isinstance(value, Mapping):
            value = [f"{key}={item}" if name == "kinds" else key for key, item in value.items()]
        if isinstance(value, pd.DataFrame | Dataset):
            items = ["table"]
        elif name in ("datasets", "adapters"):
            items = [spec if private else _public_spec(spec) for spec in _names(value)]
        else:
            items = [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
            items = items if private else [str(privacy.public_value("", item)) for item in items]
        typed[name.replace("_", "-")] = ",".join(items)
    return typed


def _command(options: Mapping[str, str]) -> str:
    words = (word for name, value in options.items() for word in (f"--{name}", value))
    return shlex.join(["python", "-m", "harness", "run", *words])


def _public_spec(spec: str) -> str:
    name, parameters = (spec, {}) if Path(spec[:255]).is_file() else plugins.parse(spec)
    public = {key: privacy.public_value(key, value) for key, value in parameters.items()}
    file, sign, build = adapters.split_build(name)
    if sign == "@" and (build.startswith(("/", "~")) or privacy.public_text(build) != build):
        build = source_name(build)
    shown = f"{PurePath(file).name if file.startswith('/') else file}{sign}{build}"
    return shown + spec.removeprefix(name) if public == parameters else plugins.public_name(shown, parameters)
