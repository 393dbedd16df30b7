"""From what a user names to a checked task."""

from dataclasses import replace
from pathlib import Path

from harness import plugins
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
    if path is None:
        raise unknown("dataset", spec, plugins.find("datasets"))
    parameters = plugins.parse(spec)[1]
    name = path.stem if plugins.parse(spec)[0].endswith(".py") else path.stem.replace("_", "-")
    if parameters:
        name += ":" + ",".join(f"{key}={value}" for key, value in sorted(parameters.items()))
    try:
        dataset = Definition(path).call("load", parameters)
    except UserError as error:
        raise (Unavailable if isinstance(error, Unavailable) else UserError)(f"{name}: {error}") from error
    if not isinstance(dataset, Dataset):
        raise UserError(f"load() in {path.name} must return a harness.Dataset, not {type(dataset).__name__}.")
    built_in = path.resolve().parent == plugins.builtin_folder("datasets")
    return prepare(name, replace(dataset, metric=options.metric or dataset.metric), screen=not built_in)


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
    if Path(name).suffix or Path(name).is_file():
        return None
    raise unknown("dataset", name, known)
