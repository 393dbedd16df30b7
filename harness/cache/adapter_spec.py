"""An adapter as a run knows it, without importing it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.cache.builds import Build
from harness.cache.project import Project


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
    #: The package whose version stands for the adapter's: the one named like it, or else the header's first.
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
        """The project of the adapter's file. A shipped adapter or an entry point has the working folder's."""
        return Project.of(None if self.shipped else self.file)

    @property
    def requirements(self) -> tuple[str, ...]:
        return tuple(build.requirement for build in self.builds)
