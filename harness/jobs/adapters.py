"""Turns what follows `--adapters` into things to run, without importing any."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from harness import plugins
from harness.cache.project import Project
from harness.errors import UserError, unknown
from harness.fingerprint import of_files

DEFAULT = ("constant", "logistic", "rda", "c50", "h2o", "autogluon", "flaml")
_HEADER = re.compile(r"^# /// script\s*$((?:\n#(?: .*)?)+?)\n# ///\s*$", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class AdapterSpec:
    #: Its row in the tables.
    name: str
    #: A file's path, or an entry point's `module:Class`.
    target: str
    #: The fingerprint of the file as the run found it, or the entry point.
    source: str
    parameters: dict[str, Any] = field(default_factory=dict)
    #: The packages in the file's PEP 723 header, with any version asked for.
    requirements: tuple[str, ...] = ()
    #: Whether missing packages may be installed: not where the header forbids it, unless a version was asked for.
    may_install: bool = False
    #: The one whose version stands for the adapter's: that named like it, or else the header's first.
    package: str | None = None
    #: Whether it comes with the harness, and so is known to read nothing but its packages.
    shipped: bool = False
    #: Its file's name in its `Project`, or the entry point.
    location: str = ""

    @property
    def project(self) -> Project:
        """That of its file. A shipped adapter or an entry point has the working folder's."""
        return Project.of(None if self.shipped else self.file)

    @property
    def file(self) -> Path | None:
        return Path(self.target) if self.target.endswith(".py") else None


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


def _resolve(spec: str, targets: dict[str, str]) -> AdapterSpec:
    selected, parameters = plugins.parse(spec)
    name, pinned, version = selected.partition("==")
    if name.endswith(".py"):
        path = Path(name).expanduser()
        if not path.is_file():
            raise UserError(f"There is no adapter file {name}. `harness new {path.stem}` writes a starter.")
        name, target = path.stem, str(path.resolve())
    elif not (target := targets.get(name) or targets.get(name.replace("_", "-"), "")):
        if Path(f"{name}.py").is_file():
            raise UserError(f"Unknown adapter {name!r}. For the file here, write {name}.py.")
        raise unknown("adapter", name, targets)

    file = Path(target) if target.endswith(".py") else None
    requirements, install = _header(file) if file else ([], False)
    package = min(requirements, key=lambda one: canonicalize_name(one.name) != name, default=None)
    if pinned:
        _pin(name, version, package)
    return AdapterSpec(
        name=plugins.public_name(f"{name}{pinned}{version}", parameters),
        target=target,
        source=of_files([file]) if file else target,
        parameters=parameters,
        requirements=tuple(map(str, requirements)),
        may_install=bool(pinned) or install,
        package=canonicalize_name(package.name) if package else None,
        shipped=file in plugins.shipped_adapters(),
        location=Project.of(file).name(file) if file else target,
    )


def _header(path: Path) -> tuple[list[Requirement], bool]:
    """The packages, and whether they may be installed."""
    match = _HEADER.search(path.read_text("utf-8-sig", errors="replace"))
    try:
        header = tomllib.loads(re.sub(r"(?m)^# ?", "", match[1])) if match else {}
        if not isinstance(lines := header.get("dependencies", []), list):
            raise TypeError('dependencies must be a list, such as ["lightgbm"]')
        return [Requirement(line) for line in lines], header.get("tool", {}).get("harness", {}).get("install", True)
    except (tomllib.TOMLDecodeError, InvalidRequirement, TypeError, AttributeError) as error:
        raise UserError(f"The `# /// script` header of {path.name} cannot be read: {error}") from None


def _pin(name: str, version: str, package: Requirement | None) -> None:
    if package is None:
        raise UserError(f"{name} declares no packages in a `# /// script` header, so it takes no version.")
    try:
        package.specifier, package.url = Requirement(f"{package.name}=={version}").specifier, None
    except InvalidRequirement:
        raise UserError(f"{version!r} is not a version. Write it like {name}==2.5.0.") from None
