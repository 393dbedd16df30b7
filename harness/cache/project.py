"""The folder that an adapter lives in, and the files there that a job could read without being traced."""

import contextlib
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from harness.cache import contents
from harness.cache.contents import UNSTEADY, Entry, File
from harness.locations import BUILT_IN, PACKAGE

#: The state of a file that is left out, which agrees with any other.
LEFT_OUT = "left out"
#: Of a folder's files, so many count by their contents if they are small, and the rest by their times. A folder with
#: more than `MOST_FILES` is not gone through.
HASHED_FILES, HASHED_BYTES, MOST_FILES = 1000, 2**24, 100_000
#: In the place of a file's name, for all that come after the first `HASHED_FILES`.
FURTHER_FILES = "**"

# The harness's own files are named from these folders, wherever it is installed.
_HOMES = {"adapters": BUILT_IN / "adapters", "harness": PACKAGE}
_PROSE = re.compile(
    r"(?i).*(\.(md|rst|html|pdf|png|jpe?g|svg|ipynb|log|out|pyc|sw.)|~)"
    r"|(readme|licen[cs]e|changelog|notice)(\.txt)?|\.(git.*|ds_store|coverage.*|jupyter.*)"
)
_SYSTEM = ("/bin/", "/etc/", "/lib/", "/lib64/", "/run/", "/sbin/", "/usr/", "/System/", "/Library/")
_RUN_ENTRIES = ("run.json", "scores.csv", "leaderboard.md", "report.html", "jobs", "earlier")
_MODEL_ENTRIES = {"model.json", "needs.json", "fitted.pkl"}
_TOOLING_ENTRIES = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


class Reach(StrEnum):
    """Which of a folder's files count. Runs, environments and hidden folders never do."""

    #: Neither Python files, which are traced as they are imported, nor saved models, nor prose.
    DATA = "data"
    #: Python files and saved models too.
    CODE = "code"
    #: Prose too.
    ALL = "all"


@dataclass(frozen=True)
class Project:
    root: Path
    #: Files and folders that count in another way or are the harness's own, such as datasets and other adapters.
    left_out: frozenset[str] = frozenset()

    @classmethod
    def of(cls, adapter_file: Path | None) -> "Project":
        """An adapter's project: its git repository, else the working folder if it lies below, else its own folder."""
        here = Path.cwd().resolve()
        folder = adapter_file.parent if adapter_file else here
        repository = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)
        return cls(repository or (here if folder.is_relative_to(here) else folder))

    def without(self, paths: Iterable[str]) -> "Project":
        return replace(self, left_out=self.left_out.union(paths))

    def name(self, path: str | Path) -> str:
        """A path's name: relative where it can be, so that a copy of the project is judged on its own files."""
        for prefix, home in _HOMES.items():
            if (below := _below(path, home)) is not None:
                return f"{prefix}:{below}"
        return self.relative(path)

    def relative(self, path: str | Path) -> str:
        return _below(path, self.root) or str(path)

    def path(self, name: str) -> Path:
        prefix, colon, rest = name.partition(":")
        return _HOMES[prefix] / rest if colon and prefix in _HOMES else self.root / name

    def nearby(self, folders: Mapping[str, str], since: float = float("inf")) -> dict[str, str]:
        """The state of each file in the named folders, each with its `Reach`. One written after `since` is unsteady."""
        found = {}
        streams = _own_streams()
        for name, reach in folders.items():
            folder, prefix = self.path(name), "" if name == "." else f"{name}/"
            further: list[File] = []
            for number, file in enumerate(itertools.islice(self.files(folder, Reach(reach)), MOST_FILES)):
                entry = f"{prefix}{_below(file.path, folder)}"
                if file.path in self.left_out or (file.status.st_dev, file.status.st_ino) in streams:
                    found[entry] = LEFT_OUT
                elif number >= HASHED_FILES:
                    further.append(file)
                elif file.status.st_ctime > since:
                    found[entry] = UNSTEADY
                else:
                    small = file.status.st_size <= HASHED_BYTES
                    found[entry] = contents.of_contents([file]) if small else contents.of_signatures([file])
            if further:
                steady = number + 1 < MOST_FILES and all(file.status.st_ctime <= since for file in further)
                found[prefix + FURTHER_FILES] = contents.of_signatures(further) if steady else UNSTEADY
        return found

    def files(self, folder: Path, reach: Reach) -> Iterator[File]:
        """The files below a folder that `reach` covers, the nearest first, including those in `left_out`."""
        own_folders = {str(path.resolve()) for path in (Path(tempfile.gettempdir()), contents.cache_folder())}

        def skipped(parent: str, names: set[str]) -> Container[str]:
            # What a folder is shows in its listing, which matters where hundreds of runs lie in the project.
            apart = names & _TOOLING_ENTRIES or (reach == Reach.DATA and names >= _MODEL_ENTRIES)
            if apart and parent != str(folder):
                return names
            return _RUN_ENTRIES if _is_run(parent, names) else ()

        def wanted(entry: Entry) -> bool:
            if entry.is_dir():
                tooling = entry.name.startswith(".") or entry.name.endswith((".egg-info", "node_modules"))
                return not (tooling or entry.path in self.left_out or entry.path in own_folders)
            if entry.name.endswith(".py"):
                return reach != Reach.DATA
            return reach == Reach.ALL or not _PROSE.fullmatch(entry.name)

        return contents.walk(folder, wanted, skipped)


def is_system(path: str) -> bool:
    """Whether an absolute path belongs to the operating system or to this Python's installation."""
    return f"{path}/".startswith((*_SYSTEM, f"{sys.prefix}/", f"{sys.base_prefix}/"))


def _below(path: str | Path, folder: Path) -> str | None:
    text, prefix = str(path), str(folder).rstrip("/") + "/"
    return "." if text == str(folder) else text.removeprefix(prefix) if text.startswith(prefix) else None


def _is_run(folder: str, names: set[str]) -> bool:
    """Whether a folder with entries of these names holds a run."""
    begun = (Path(folder, "jobs", name).exists() for name in (".lock", ".gitignore"))
    return names >= {"run.json", "scores.csv"} or ("jobs" in names and any(begun))


def _own_streams() -> set[tuple[int, int]]:
    """The device and inode of each file that this command's output is sent to."""
    streams = set()
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(descriptor)
            streams.add((status.st_dev, status.st_ino))
    return streams
