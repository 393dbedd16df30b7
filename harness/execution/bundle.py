"""An adapter with its project's files, packed for a machine that shares no disk with this one."""

import dataclasses
import itertools
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.cache import builds, contents
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.mentions import Mentions, parameter_paths
from harness.cache.project import HASHED_BYTES, HASHED_FILES, Project, Reach
from harness.errors import UserError
from harness.fingerprint import of_files
from harness.locations import BUILT_IN, PACKAGE

#: Of the files that the adapter does not name, no more than this is sent.
_MOST_BYTES = 2**27


@dataclass(frozen=True, eq=False)
class AdapterBundle:
    """An adapter's files, by their names from its project's root."""

    adapter: AdapterSpec
    #: The name of the adapter's own file. None for an entry point or an object.
    entry: str | None
    #: Each file's contents, and whether it may be executed.
    files: dict[str, tuple[bytes, bool]]
    #: The other entries of the folders that those files lie in.
    absent: list[str]
    #: The files that do not count for reuse.
    left_out: list[str]
    #: The files that a job could read here, but that are too large or too many to send.
    too_much: list[str]
    #: Where the project is on the machine that packed it.
    root: Path = Path()
    harness: str = field(default_factory=lambda: _harness_code())

    @classmethod
    def of(cls, adapter: AdapterSpec, project: Project) -> "AdapterBundle":
        if adapter.folder is None:
            return cls(adapter, None, {}, [], [], [])
        if adapter.shipped and adapter.file:
            return cls(adapter, adapter.file.name, {adapter.file.name: (adapter.file.read_bytes(), False)}, [], [], [])
        chosen, too_much, room = set(_named(adapter, adapter.folder, project)), [], _MOST_BYTES
        for number, file in enumerate(itertools.islice(project.files(project.root, Reach.ALL), 2 * HASHED_FILES)):
            size = file.status.st_size
            # Hidden files, such as `.env`, tend to hold secrets.
            hidden = Path(file.path).name.startswith(".")
            if hidden or (file.path in project.left_out and not file.path.endswith(".py")):
                continue
            if number < HASHED_FILES and size <= min(room, HASHED_BYTES):
                chosen.add(Path(file.path))
                room -= size
            elif Path(file.path) not in chosen:
                too_much.append(project.relative(file.path))
        files = {
            project.relative(path): (path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))
            for path in chosen
            if path.is_relative_to(project.root) and os.access(path, os.R_OK)
        }
        working = [f"{project.relative(adapter.folder)}/*"] if adapter.pickled else []
        folders = {str(folder) for name in (*files, *working) for folder in Path(name).parents}
        entries = (project.relative(entry) for folder in folders for entry in (project.root / folder).iterdir())
        absent = [name for name in entries if name not in files and name not in folders and "__pycache__" not in name]
        left_out = [project.relative(path) for path in project.left_out]
        entry = project.relative(adapter.file) if adapter.file else None
        return cls(adapter, entry, files, absent, left_out, too_much, project.root)

    def unpack(self, root: Path) -> tuple[AdapterSpec, Project]:
        """Writes the files into an empty folder, and gives the adapter and its project as they are there."""
        if self.harness != _harness_code():
            raise UserError(
                "A worker has other harness code than this machine. Install the same on all, and restart them."
            )
        for one in (one for one in self.adapter.builds if one.identity and not one.fault):
            if builds.identify(one.requirement).identity != one.identity:
                raise UserError(f"A worker lacks {one.requirement} as it is here. Copy it, or use a git address.")
        for name, (content, executable) in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            (root / name).chmod(0o700 if executable else 0o600)
        # A link that leads nowhere keeps a folder's listing as it is locally, and fails whoever opens it.
        for name in self.absent:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).symlink_to(root / ".not-sent" / name)
        project = Project(root, frozenset(str(root / name) for name in self.left_out))
        if pickled := self.adapter.pickled:
            folder, *imports = (
                root / Project(self.root).relative(one) for one in (pickled.folder, *pickled.import_folders)
            )
            folder.mkdir(parents=True, exist_ok=True)
            moved = dataclasses.replace(pickled, folder=folder, import_folders=tuple(imports))
            return dataclasses.replace(self.adapter, pickled=moved), project
        if self.entry is None:
            return self.adapter, project
        builtin = BUILT_IN / "adapters" / self.entry
        here = builtin if self.adapter.shipped and contents.state(builtin) == self.adapter.source else root / self.entry
        return dataclasses.replace(self.adapter, target=str(here)), project


def _named(adapter: AdapterSpec, folder: Path, project: Project) -> Iterator[Path]:
    """The files that an adapter's source, its object or its parameters name."""
    mentions, bases = Mentions.of(filter(None, [adapter.file]), folder), (folder, project.root)
    mentions.texts |= adapter.pickled.texts if adapter.pickled else set()
    yield from mentions.sources
    yield from filter(Path.is_file, mentions.files(bases))
    for path, _ in parameter_paths(adapter.parameters, bases):
        if os.path.isfile(path):
            yield path
        elif path != project.root and path.is_relative_to(project.root):
            yield from (Path(one.path) for one in project.files(path, Reach.ALL))


def _harness_code() -> str:
    """A fingerprint of the harness's code, without the adapters' own files, which travel."""
    engine = (path for path in PACKAGE.rglob("*.py") if path.parent.name not in ("adapters", "datasets"))
    return of_files({*engine, *BUILT_IN.glob("adapters/*/*.py")})
