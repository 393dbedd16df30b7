"""Turns what follows `--adapters`, or was given from Python, into things to run, without importing any."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from harness import plugins, privacy
from harness.cache import builds
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.project import Project
from harness.errors import UserError, unknown
from harness.execution.header import Header, source_name, without_own_environment
from harness.execution.overrides import Overrides
from harness.fingerprint import of_files
from harness.text import command

_LONGEST_ROW = 200


def default(tasks: Collection[str]) -> list[str]:
    """The default adapters for a run with these kinds of task."""
    kinds = {"regression" if task == "regression" else "classification" for task in tasks}
    return [
        "constant",
        *(name for kind in sorted(kinds) for name in plugins.BASELINES[kind]),
        "h2o",
        "autogluon",
        "flaml",
    ]


def known() -> dict[str, str]:
    """Maps the name of each adapter that can be found by name to its file or entry point."""
    installed = {point.name: point.value for point in entry_points(group="harness.adapters")}
    return installed | {name: str(path) for name, path in plugins.find("adapters").items()}


def resolve(items: Iterable[Any] | Mapping[Any, Any]) -> list[AdapterSpec]:
    """Resolves names, paths, estimators, and `Adapter` classes or instances. The keys of a mapping name the rows."""
    targets = known()
    if isinstance(items, Mapping):
        rows: Iterable[tuple[str | None, Any]] = ((_row(key), item) for key, item in items.items())
    else:
        every = list(without_own_environment(targets))
        listed = [one for item in items for one in (every if is_text(item) and item == "all" else [item])]
        rows = zip(rows_of(listed), listed, strict=True)
    adapters = [_named(item, row, targets) for row, item in rows]
    if not adapters:
        raise UserError("--adapters names no adapter.")
    name, count = Counter(adapter.name for adapter in adapters).most_common(1)[0]
    if count > 1:
        raise UserError(f"Two adapters would share the row {name!r}. Name it once, or rename a file.")
    return adapters


def resolve_one(item: Any) -> AdapterSpec:
    """Resolves a name, a path, an estimator, or an `Adapter` class or instance."""
    return _named(item, rows_of([item])[0], known())


def file_of(item: Any) -> Path | None:
    """The file that `resolve_one` would find, if any, without reading it or asking for its builds."""
    target = _find(split_build(plugins.parse(str(item))[0])[0], known())[1] if is_text(item) else ""
    return Path(target) if target.endswith(".py") else None


def is_text(item: Any) -> bool:
    """Whether an adapter is given as it could be on the command line."""
    return isinstance(item, str | Path)


def rows_of(items: Iterable[Any]) -> list[str | None]:
    """The row of each unnamed object, with a number after each further one of a class. None for a text."""
    counts, rows = Counter[str](), list[str | None]()
    for item in items:
        if is_text(item):
            rows.append(None)
            continue
        from harness.execution import objects

        counts[name := objects.name_of(item)] += 1
        rows.append(name if counts[name] == 1 else f"{name}-{counts[name]}")
    return rows


def _row(key: Any) -> str:
    if not isinstance(key, str) or not key.strip() or not key.isprintable() or len(key) > _LONGEST_ROW:
        shown = repr(key[:40]) if isinstance(key, str) else f"of type {type(key).__name__}"
        raise UserError(f"An adapter's name must be one line of up to {_LONGEST_ROW} characters, but one is {shown}.")
    return privacy.public_text(key.strip())


def _named(item: Any, row: str | None, targets: dict[str, str]) -> AdapterSpec:
    if is_text(item):
        adapter = _resolve(str(item), targets)
        return dataclasses.replace(adapter, name=row or adapter.name)
    # It imports scikit-learn, which a command that only names adapters has no need of.
    from harness.execution import objects

    return objects.resolve(item, str(row))


def split_build(selected: str) -> tuple[str, str, str]:
    """Splits `flaml==2.5.0` or `flaml@../FLAML` into the adapter, the sign and the rest. A path may hold an @."""
    match = re.fullmatch(r"([^@=]+?\.py|[^@=/]+|.+?\.py)(?:(==|@)(.*))?", selected, re.DOTALL)
    if not match or (selected.endswith(".py") and Path(selected).expanduser().is_file()):
        return selected, "", ""
    return match[1], match[2] or "", match[3] or ""


def _resolve(spec: str, targets: dict[str, str]) -> AdapterSpec:
    selected, parameters = plugins.parse(spec)
    given, sign, build = split_build(selected)
    name, target = _find(given, targets)
    file = Path(target) if target.endswith(".py") else None
    header = Header.read(file, name) if file else Header()
    row = plugins.public_name(f"{name}{sign}{source_name(build) if sign == '@' else build}", parameters)

    overrides = Overrides.from_environment()
    if lines := overrides.requirements.get(row):
        header = header.with_requirements(lines)
    if sign:
        header = header.at_version(name, build) if sign == "==" else header.from_source(name, build)
    return AdapterSpec(
        name=row,
        target=target,
        source=of_files([file]) if file else target,
        parameters=parameters,
        builds=tuple(builds.identify(overrides.moved(line)) for line in header.requirements),
        may_install=header.install,
        package=header.package,
        shipped=file in plugins.shipped_adapters(),
        location=Project.of(file).name(file) if file else target,
    )


def _find(given: str, targets: dict[str, str]) -> tuple[str, str]:
    """Finds an adapter by name or path, and gives its name and its file or entry point."""
    if given.endswith(".py"):
        path = Path(given).expanduser()
        if not path.is_file():
            raise UserError(f"There is no adapter file {given}. `{command('new', given)}` writes a starter.")
        return path.stem, str(path.resolve())
    if target := targets.get(given) or targets.get(given.replace("_", "-")):
        return given, target
    if Path(f"{given}.py").is_file():
        raise UserError(f"Unknown adapter {given!r}. For the file here, write {given}.py.")
    raise unknown("adapter", given, targets)
