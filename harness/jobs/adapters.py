"""Turns what follows `--adapters` into things to run, without importing any."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from harness import plugins
from harness.cache.project import Project
from harness.errors import UserError, unknown
from harness.fingerprint import of_files
from harness.jobs import builds
from harness.jobs.builds import Build
from harness.jobs.header import Header, source_name
from harness.jobs.overrides import Overrides
from harness.text import command

DEFAULT = ("constant", "logistic", "rda", "c50", "h2o", "autogluon", "flaml")


@dataclass(frozen=True, eq=False)
class AdapterSpec:
    #: Its row in the tables.
    name: str
    #: A file's path, or an entry point's `module:Class`.
    target: str
    #: The fingerprint of the file as the run found it, or the entry point.
    source: str
    parameters: dict[str, Any] = field(default_factory=dict)
    #: The packages in the file's PEP 723 header, with any version or source asked for, as the run found them.
    builds: tuple[Build, ...] = ()
    #: Whether missing packages may be installed: not where the header forbids it, unless a build was asked for.
    may_install: bool = False
    #: The one whose version stands for the adapter's: that named like it, or else the header's first.
    package: str | None = None
    #: Whether it comes with the harness, and so is known to read nothing but its packages.
    shipped: bool = False
    #: Its file's name in its `Project`, or the entry point.
    location: str = ""

    @property
    def file(self) -> Path | None:
        return Path(self.target) if self.target.endswith(".py") else None

    @property
    def project(self) -> Project:
        """That of its file. A shipped adapter or an entry point has the working folder's."""
        return Project.of(None if self.shipped else self.file)

    @property
    def requirements(self) -> tuple[str, ...]:
        return tuple(build.requirement for build in self.builds)


def known() -> dict[str, str]:
    """The target of each adapter that can be found by name."""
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
    """`flaml==2.5.0` or `flaml@../FLAML` as the adapter, the sign and the rest. A file's path may hold an @ itself."""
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
    """An adapter's name and its target."""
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
