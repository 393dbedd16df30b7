"""The options of a run as they were typed, so that `compare --run-missing` can give them to another."""

import contextlib
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from harness import atomic, plugins, privacy
from harness.data import own_metric
from harness.data.dataset import Dataset
from harness.errors import CannotTell
from harness.execution import adapters
from harness.execution.header import source_name
from harness.options import declared
from harness.results.store.folder import StoredRun
from harness.results.store.job_folder import JOBS
from harness.results.store.schema import COMPARABLE
from harness.running.settings import Settings, adapter_items, specs

#: It may hold secrets, so it lies where git ignores it.
_FILE = Path(JOBS, ".invocation.json")
#: Stands in `--adapters` for a row that only Python can ask for: an object, or an adapter under another name.
_FROM_PYTHON = re.compile(r"(^|,)<.*>(,|$)")


@dataclass(frozen=True)
class Invocation:
    #: By their names on the command line, without the dashes.
    options: dict[str, str]
    #: The working folder, relative to the repository's root.
    folder: str = "."
    #: False if a table, a metric or an adapter came from Python's memory.
    repeatable: bool = True

    @classmethod
    def of(cls, run: StoredRun) -> "Invocation":
        """A run's invocation. A fresh clone has only the recorded command, which lacks secrets and absolute paths."""
        if not run.is_plain:
            raise CannotTell(f"{run.name} was imported or joined, so no command can repeat it.")
        words = shlex.split(run.meta.command)[4:]
        recorded = {name.removeprefix("--"): value for name, value in zip(words[::2], words[1::2], strict=False)}
        found = cls(recorded)
        with contextlib.suppress(OSError):
            found = cls(**json.loads((run.folder / _FILE).read_bytes()))
        if _FROM_PYTHON.search(recorded.get("adapters", "")):
            raise CannotTell(
                f"{run.folder} has adapters that were given from Python, so no command can repeat it. "
                "Run both sides from Python and compare their folders, or save the adapters as files."
            )
        if not found.repeatable:
            raise CannotTell(f"{run.folder} was made from a DataFrame or a function. Save it as a file, and use that.")
        # These decide whether two runs can be compared, and may have come from a default or a `--config` file.
        terms = run.meta.settings.pick(*COMPARABLE, "repeats")
        return cls(found.options | as_typed(terms), found.folder)

    def save(self, run_folder: Path) -> None:
        atomic.write(run_folder / _FILE, json.dumps(asdict(self)))
        (run_folder / _FILE).chmod(0o600)


def as_typed(given: Mapping[str, Any], private: bool = True) -> dict[str, str]:
    """The options that say what to run, as on a command line. Unless `private`, without secrets or absolute paths."""
    typed, unrecorded = {}, [name for name, one in declared(Settings).items() if not one.recorded]
    for name, value in given.items():
        if name in unrecorded:
            continue
        if name == "adapters":
            typed[name] = ",".join(_adapters(value, private))
            continue
        if isinstance(value, Mapping) and name != "test":
            value = [f"{key}={item}" if name == "kinds" else key for key, item in value.items()]
        if isinstance(value, pd.DataFrame | Dataset) or (name == "test" and not isinstance(value, str | Path)):
            items = ["table"]
        elif callable(value):
            items = [own_metric.find(value).name]
        elif name == "metric":
            file = own_metric.file_of(value)
            hidden = file and file.is_absolute() and not private
            items = [f"{file.name}:{own_metric.function_of(value)}" if file and hidden else str(value)]
        elif name == "datasets":
            items = [spec if private else public_spec(spec) for spec in specs(value)]
        else:
            items = [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
            items = items if private else [str(privacy.public_value("", item)) for item in items]
            if name in ("drop", "kinds") and isinstance(value, list | tuple):
                items = ['"{}"'.format(item.replace('"', '""')) if "," in item else item for item in items]
        typed[name.replace("_", "-")] = ",".join(items)
    return typed


def _adapters(given: Any, private: bool) -> Iterator[str]:
    """The items of `--adapters`, with `<row>` for each that no command line can give."""
    if isinstance(given, Mapping):
        items = list(given.values())
        rows = [None if adapters.is_text(item) and str(item) == row else row for row, item in given.items()]
    else:
        items = adapter_items(given)
        rows = adapters.rows_of(items)
    for row, item in zip(rows, items, strict=True):
        yield f"<{privacy.public_text(row)}>" if row else str(item) if private else public_spec(str(item))


def public_command(given: Mapping[str, Any]) -> str:
    """The command that makes the same run, without secrets or absolute paths."""
    words = (word for name, value in as_typed(given, private=False).items() for word in (f"--{name}", value))
    return shlex.join(["python", "-m", "harness", "run", *words])


def public_spec(spec: str) -> str:
    """A dataset or an adapter as it was named, without secrets or absolute paths."""
    name, parameters = (spec, {}) if Path(spec[:255]).is_file() else plugins.parse(spec)
    public = {key: privacy.public_value(key, value) for key, value in parameters.items()}
    file, sign, build = adapters.split_build(name)
    if sign == "@" and (build.startswith(("/", "~")) or privacy.public_text(build) != build):
        build = source_name(build)
    shown = f"{PurePath(file).name if file.startswith('/') else file}{sign}{build}"
    return shown + spec.removeprefix(name) if public == parameters else plugins.public_name(shown, parameters)
