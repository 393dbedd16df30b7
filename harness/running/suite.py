"""Reads what a user asks to run: options from the command line or Python, over those of a TOML file."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from harness import options, plugins
from harness.cache import opened
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.mentions import Mentions
from harness.data import own_metric, sources
from harness.data.dataset import Dataset
from harness.data.download import Unavailable, data_folder
from harness.data.resampling import resampling
from harness.data.sources.source import Source
from harness.data.task import Task
from harness.errors import UserError, unknown
from harness.execution import adapters, overrides
from harness.privacy import public_text
from harness.results.store.schema import MOST_REPEATS, DatasetInfo, MetricInfo
from harness.running import config, drift, invocation
from harness.running.settings import Settings, adapter_items, specs
from harness.running.shelf import TaskShelf
from harness.tables.options import ROLES, TableOptions
from harness.text import notice

_TABLE = re.compile(r"(?i)\.(csv|tsv|tab|psv|data?|parquet|pq|feather|arff|xls[xm]?|np[yz]|jsonl|gz|bz2|xz|zst|zip)$")


@dataclass(frozen=True, eq=False)
class Suite:
    settings: Settings
    adapters: list[AdapterSpec]
    datasets: dict[str, DatasetInfo]
    #: Each task that could not be had, with the reason.
    unavailable: dict[str, str]
    #: The tables that its datasets come from.
    data: list[Path]
    #: The `--config` file, and the other files that loading its datasets takes, such as their definitions.
    loaders: list[Path]
    #: The command that makes the same run, without secrets or absolute paths.
    command: str
    #: Its options as they would be typed, or None if a table or a metric came from Python's memory.
    typed: dict[str, str] | None

    def counted_elsewhere(self) -> set[str]:
        """The files of datasets and adapters. They count by their own fingerprints, and only for their own jobs."""
        code = [self.settings.config, *(one.file for one in self.adapters), *plugins.find("datasets").values()]
        code += [path for path in self.loaders if path.suffix == ".py"]
        return {str(path.resolve()) for path in (*self.data, *code, data_folder()) if path}


def read(given: Mapping[str, Any], shelf: TaskShelf) -> Suite:
    """Checks the options and every dataset, and leaves the datasets' tasks on the shelf."""
    given = {name: value for name, value in given.items() if value is not None}
    merged = _with_config(given)
    settings = options.read(Settings, merged)
    items = [] if settings.adapters is None else adapter_items(settings.adapters)
    chosen = [] if settings.adapters is None else adapters.resolve(items)
    wanted, datasets, unavailable = list(_sources(merged, given)), dict[str, DatasetInfo](), dict[str, str]()
    with opened.files_read() as files:
        for task in _tasks(wanted, unavailable):
            if task.openml_task and task.openml_task in (info.openml_task for info in datasets.values()):
                continue
            if task.openml_task and task.name in datasets:
                task = replace(task, name=f"{task.name}-{task.openml_task}")
            if task.name in datasets:
                raise UserError(f"Two datasets would share the name {task.name!r}. Name it once, or rename a file.")
            for line in (*task.notes, *task.warnings):
                notice(f"{task.name}: {line}")
            way = resampling.choose(task, settings.seed, settings.test_size, settings.split)
            if task.screened and not way.decided_by and "split" not in merged:
                drift.refuse_shuffling(task)
            datasets[task.name] = _describe(task, way)
            shelf.add(task)

    if not datasets:
        raise UserError("None of the tasks could be had." if unavailable else "No task passes the filter.")
    chosen = chosen or adapters.resolve(adapters.default({info.task for info in datasets.values()}))
    named = {file.resolve() for _, source, reading in wanted for file in (*source.files(), *_option_files(reading))}
    data, loaders = _dataset_files(named, files)
    loaders += [settings.config.resolve()] if settings.config else []
    used = [one for _, source, reading in wanted for one in (source.given, reading.test, reading.metric)]
    used += items.values() if isinstance(items, Mapping) else items
    repeatable = all(one is None or isinstance(one, str | Path) for one in used)
    typed = invocation.as_typed(given) if repeatable else None
    return Suite(settings, chosen, datasets, unavailable, data, loaders, invocation.public_command(given), typed)


def _with_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """The given options over those of their `--config` file. Refuses any that a run does not take."""
    merged = config.read(file) if (file := options.read(Settings, given).config) else {}
    if "datasets" in given:
        merged.pop("tables", None)
    if overrides.is_run_for_compare():
        # In the file's folder, one side of the comparison would replace the other.
        merged.pop("out", None)
    merged |= given
    known = {*options.declared(Settings, TableOptions), "tables"}
    for name in merged.keys() - known:
        raise unknown("option", name, known)
    for name in (name for name in ("target", *ROLES) if pd.api.types.is_list_like(merged.get(name))):
        field = ROLES.get(name, "y")
        raise UserError(f"{name} takes one column's name. To give the values themselves, use Dataset({field}=...).")
    return merged


def _tasks(wanted: list[tuple[str | None, Source, TableOptions]], unavailable: dict[str, str]) -> Iterator[Task]:
    """Loads one task after the other, and notes why where one cannot be had and the run may go on without it."""
    for name, source, reading in wanted:
        for member in source.members():
            try:
                yield from member.tasks(reading, name if member is source else None)
            except Unavailable as error:
                if not member.may_be_left_out or (len(wanted) == 1 and member is source):
                    raise
                notice(f"Left out, and tried again by the next command: {error}")
                unavailable[member.given] = public_text(str(error).removeprefix(f"{member.given}: "))


def _option_files(reading: TableOptions) -> list[Path]:
    """The files of a given test set and of a user's metric."""
    test = Path(reading.test).expanduser() if isinstance(reading.test, str | Path) else None
    return [file for file in (test, own_metric.file_of(reading.metric)) if file]


def _describe(task: Task, way: resampling.Resampling) -> DatasetInfo:
    shown = (*task.target.shown, task.metric.name)
    return DatasetInfo(
        source=public_text(task.source),
        rows=len(task.y),
        columns=task.X.shape[1],
        task=task.target.kind,
        classes=list(task.target.classes),
        metric=task.metric.name,
        metrics={one.name: MetricInfo.of(one, shown=one.name in shown) for one in task.metrics},
        simulated=task.rows.truth is not None,
        labels=task.labels_fingerprint,
        features=task.features_fingerprint,
        warnings=list(map(public_text, task.warnings)),
        splits=[],
        resampling=way.description,
        splitting=task.rows.fingerprint(*way.decided_by) if way.decided_by else "",
        parts=way.parts,
        most_repeats=way.repeats(MOST_REPEATS),
        weighted=task.rows.weights is not None,
        openml_task=task.openml_task,
    )


def _dataset_files(named: set[Path], read: set[Path]) -> tuple[list[Path], list[Path]]:
    """Sorts the files that datasets have `named`, or that were `read` to load them, into tables and other files."""
    found = {path for path in read if path.suffix != ".py"}
    for definition in (file for file in named if file.suffix == ".py"):
        mentions = Mentions.of([definition], definition.parent)
        found |= mentions.sources | mentions.files([definition.parent, Path.cwd()])
    present = sorted(path for path in named | found if os.path.isfile(path))
    tables = [path for path in present if path.suffix != ".py" and (path in named or _TABLE.search(path.name))]
    return tables, [path for path in present if path not in tables]


def _sources(merged: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[tuple[str | None, Source, TableOptions]]:
    """Each dataset's name if one was given, where it comes from, and how to read it."""
    datasets, tables = merged.get("datasets", ()), merged.get("tables", ())
    if isinstance(datasets, pd.DataFrame | Dataset):
        datasets = {"table": datasets}
    if isinstance(datasets, list | tuple) and any(isinstance(one, pd.DataFrame | Dataset) for one in datasets):
        raise UserError("Give several datasets of your own as a dictionary, so that each has a name.")
    named = list(datasets.items()) if isinstance(datasets, Mapping) else [(None, spec) for spec in specs(datasets)]
    if not named and not tables and "datasets" in merged:
        raise UserError("--datasets names no dataset.")
    found = [(name and str(name), sources.resolve(one)) for name, one in named or [(None, None)] * (not tables)]
    common, has_table = options.read(TableOptions, merged), tables or any(source.is_table for _, source in found)
    meant = [options.flag(one) for one in ("task", "positive", *ROLES, "test", "drop", "kinds") if one in merged]
    for name, source in found:
        # Beside a table, the options about columns are that table's.
        apart = has_table and not source.is_table
        if apart and meant:
            subject = name or invocation.public_spec(source.given)
            notice(f"{subject}: {', '.join(meant)} applies only to the tables of this run.")
        yield name, source, TableOptions(metric=common.metric) if apart else common
    for table in tables:
        name, reading = table.get("name"), options.read(TableOptions, {**merged, **table, **given})
        yield name and str(name), sources.resolve(table["path"]), reading
