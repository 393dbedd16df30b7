"""An adapter with its project's files, packed for a machine that shares no disk with this one."""

import dataclasses
import itertools
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import plugins
from harness.cache import contents
from harness.cache.mentions import Mentions, texts_in
from harness.cache.project import HASHED_BYTES, HASHED_FILES, Project, Reach
from harness.jobs.adapters import AdapterSpec

#: Of the files that the adapter does not name, no more than this is sent.
_MOST_BYTES = 2**27


@dataclass(frozen=True, eq=False)
class AdapterBundle:
    """All names are relative to the project's root."""

    adapter: AdapterSpec
    #: The name of the adapter's own file. None for an entry point.
    entry: str | None
    #: Each file's contents, and whether it may be executed.
    files: dict[str, tuple[bytes, bool]]
    #: The other entries of the folders that those files lie in.
    absent: list[str]
    #: The files that do not count for reuse.
    left_out: list[str]
    #: The files that a job could read here, but that are too large or too many to send.
    too_much: list[str]

    @classmethod
    def of(cls, adapter: AdapterSpec, project: Project) -> "AdapterBundle":
        if adapter.file is None:
            return cls(adapter, None, {}, [], [], [])
        if adapter.shipped:
            return cls(adapter, adapter.file.name, {adapter.file.name: (adapter.file.read_bytes(), False)}, [], [], [])
        chosen, too_much, room = set(_named(adapter, adapter.file, project)), [], _MOST_BYTES
        for number, file in enumerate(itertools.islice(project.files(project.root, Reach.ALL), 2 * HASHED_FILES)):
            size = file.status.st_size
            if file.path in project.left_out and not file.path.endswith(".py"):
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
        folders = {str(folder) for name in files for folder in Path(name).parents}
        entries = (project.relative(entry) for folder in folders for entry in (project.root / folder).iterdir())
        absent = [name for name in entries if name not in files and name not in folders and "__pycache__" not in name]
        left_out = [project.relative(path) for path in project.left_out]
        return cls(adapter, project.relative(adapter.file), files, absent, left_out, too_much)

    def unpack(self, root: Path) -> tuple[AdapterSpec, Project]:
        """The adapter and its project, as they are in this empty folder."""
        for name, (content, executable) in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            (root / name).chmod(0o700 if executable else 0o600)
        # A link that leads nowhere keeps a folder's listing as it is locally, and fails whoever opens it.
        for name in self.absent:
            (root / name).symlink_to(root / ".not-sent" / name)
        project = Project(root, frozenset(str(root / name) for name in self.left_out))
        if self.entry is None:
            return self.adapter, project
        builtin = plugins.builtin_folder("adapters") / self.entry
        here = builtin if self.adapter.shipped and contents.state(builtin) == self.adapter.source else root / self.entry
        return dataclasses.replace(self.adapter, target=str(here)), project


def _named(adapter: AdapterSpec, file: Path, project: Project) -> Iterator[Path]:
    """The files that its source or its parameters name."""
    mentions, bases = Mentions.of([file], file.parent), (file.parent, project.root)
    yield from mentions.sources
    yield from filter(Path.is_file, mentions.files(bases))
    for text, base in itertools.product(texts_in(adapter.parameters), bases):
        path = Path(os.path.normpath(base / text))
        if os.path.isfile(path):
            yield path
        elif text and path != project.root and path.is_relative_to(project.root) and os.path.isdir(path):
            yield from (Path(one.path) for one in project.files(path, Reach.ALL))
