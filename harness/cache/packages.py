"""Fingerprints of installed packages' files, which show an edit that no version number does."""

import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from harness.cache import contents
from harness.cache.contents import UNSTEADY, File
from harness.cache.environment import Interpreter
from harness.cache.project import Project
from harness.fingerprint import fingerprint


class PackageFiles:
    """The files that an interpreter has under each import name. An instance lasts for one command."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._began = time.time()
        self._entries: dict[str, list[Path]] = defaultdict(list)
        for folder in interpreter.search_path():
            shadowed = {name for name, entries in self._entries.items() if not all(map(_is_namespace, entries))}
            for entry in sorted(Path(folder).glob("*")):
                # `numpy.libs` belongs to `numpy`.
                name = entry.name.partition(".")[0]
                if name.isidentifier() and name not in shadowed and (entry.is_dir() or entry.suffix in (".py", ".so")):
                    self._entries[name].append(entry)
        self._states: dict[str, str] = {}
        self._next_look = 0.0

    def names(self) -> list[str]:
        return sorted(self._entries)

    def states(self, names: Iterable[str], project: Project) -> dict[str, str]:
        """A fingerprint for each import name, or `UNSTEADY` if its files were edited since the command began.

        Outside `site-packages` only the place counts, since the files that a job uses there are traced one by one.
        """
        began = time.process_time()
        # Going through NumPy, SciPy and the rest takes longer than a small job does, so it gets 3% of the time.
        if due := time.monotonic() >= self._next_look:
            self._states = {}
        known, found = self._states, {}
        for name in names:
            if name not in known:
                known[name] = self._installed(name)
            places = [project.name(entry) for entry in self._entries.get(name, ()) if not _is_installed(entry)]
            found[name] = fingerprint(known[name], places) if places and known[name] != UNSTEADY else known[name]
        if due:
            self._next_look = time.monotonic() + min(3, 30 * (time.process_time() - began))
        return found

    def _installed(self, name: str) -> str:
        trees = []
        for entry in filter(_is_installed, self._entries.get(name, ())):
            files = _files(entry)
            # Linking a file into another environment changes its status, and an archive may date it in the future.
            if any(min(file.status.st_mtime, file.status.st_ctime) > self._began for file in files):
                return UNSTEADY
            trees.append(contents.of_tree(files, entry.parent))
        return fingerprint(trees) if trees else ""


def _is_namespace(entry: Path) -> bool:
    return entry.is_dir() and not (entry / "__init__.py").exists()


def _is_installed(entry: Path) -> bool:
    return entry.parent.name.endswith("-packages")


def _files(entry: Path) -> list[File]:
    if entry.is_file():
        return [File(str(entry), entry.stat())]
    return list(contents.walk(entry, wanted=lambda found: not found.name.endswith(".log")))
