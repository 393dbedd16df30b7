"""Turns what follows `--adapters` into things to run, without importing any."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from importlib.metadata import entry_points
from pathlib import Path

from harness import plugins
from harness.cache import builds
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.project import Project
from harness.errors import UserError, unknown
from harness.execution.header import Header, source_name
from harness.execution.overrides import Overrides
from harness.fingerprint import of_files
from harness.text import command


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


def resolve(specs: Iterable[str]) -> list[AdapterSpec]:
    targets = known()
    adapters = [_resolve(one, targets) for spec in specs for one in (targets if spec == "all" else [spec])]
    if not adapters:
        raise UserError("--adapters names no adapter.")
    name, count = Counter(adapter.name for adapter in adapters).most_common(1)[0]
    if count > 1:
        raise UserError(f"Two adapters would share the row {name!r}. Name it once, or rename a file.")
    return adapters


def resolve_one(spec: str) -> AdapterSpec:
    return _resolve(spec, known())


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
