"""An adapter as a run knows it, without importing it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cache.builds import Build
from harness.cache.project import Project
from harness.worker.objects import SUFFIX, Surroundings

if TYPE_CHECKING:
    from harness.data.original import Original


@dataclass(frozen=True, eq=False)
class PickledObject:
    """An adapter or an estimator from the user's Python."""

    #: The pickle of its `Packed`.
    data: bytes = field(repr=False)
    #: That Python's working folder, and the user's folders on its import path.
    folder: Path
    import_folders: tuple[Path, ...]
    #: Its strings, its other words that may name a column or a class, and the modules that its code imports.
    texts: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()
    modules: frozenset[str] = frozenset()
    #: The files that it was or may have been defined in.
    sources: tuple[Path, ...] = ()
    #: The values of its attributes and globals that must stay out of committed files.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)


@dataclass(frozen=True, eq=False)
class AdapterSpec:
    #: Its row in the tables.
    name: str
    #: A file's path, or an entry point's `module:Class`. Empty for an object.
    target: str
    #: The fingerprint of the file or the object as the run found it, or the entry point.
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
    #: Its file's name in its `Project`, the entry point, or the folders in which an object finds things.
    location: str = ""
    pickled: PickledObject | None = None

    def target_in(self, folder: Path, original: Original | None) -> str:
        """What a worker builds the adapter from. An object is first written into the job's folder."""
        if not (pickled := self.pickled):
            return self.target
        file = folder / f"object{SUFFIX}"
        file.write_bytes(pickled.data)
        original = original and original.seen_by(pickled.texts | pickled.words)
        Surroundings(str(pickled.folder), list(map(str, pickled.import_folders)), original).write_beside(file)
        return str(file)

    @property
    def file(self) -> Path | None:
        return Path(self.target) if self.target.endswith(".py") else None

    @property
    def folder(self) -> Path | None:
        """Where it looks for its own files: beside its file or, for an object, in the working folder."""
        return self.pickled.folder if self.pickled else self.file and self.file.parent

    @property
    def project(self) -> Project:
        """The project of the adapter's file. For a shipped adapter, or one with no file, the working folder's."""
        return Project.of(None if self.shipped else self.file)

    @property
    def requirements(self) -> tuple[str, ...]:
        return tuple(build.requirement for build in self.builds)
