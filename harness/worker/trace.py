"""Records what a job really uses: packages, local files and programs. Its result holds while those are unchanged."""

import importlib.util
import json
import os
import site
import sys
from pathlib import Path
from typing import Any

from harness.fingerprint import of_files

_MODULE_SUFFIXES = (".py", ".pyc", ".so")


class Tracer:
    """An import hook and an audit hook. Each finding is written at once, so that a killed job leaves its trace too."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, str]] = set()
        self._file: int | None = None
        self._package = f"{Path(__file__).resolve().parent.parent}/"
        homes = [*site.getsitepackages(), site.getusersitepackages(), str(Path(os.__file__).parent)]
        self._installed = tuple(f"{form}/" for home in homes for form in (home, Path(home).resolve()))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Notes every package asked for. A failed import counts: installing that package may change the result."""
        top = name.partition(".")[0]
        if top not in sys.stdlib_module_names and top != "harness":
            self._note("module", top)

    def follow_job(self, trace: Path, scratch: Path, beside: Path | None) -> None:
        """From here on also notes the local modules loaded, and the other files read in the folder `beside`."""
        self._file = os.open(trace, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._scratch = f"{scratch}/"
        self._beside = f"{beside}/" if beside else ()
        preloaded, self._seen = self._seen, set()
        for kind, name in preloaded:
            self._note(kind, name)
        sys.addaudithook(self._audit)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(args[0], int):
            self._opened(os.fsdecode(args[0]), writing=bool(args[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event == "import" and args[1]:
            self._opened(args[1], writing=False)
        elif event == "subprocess.Popen":
            self._note("program", Path(os.fsdecode(args[0])).name)
            for argument in args[1]:
                self._opened(os.fsdecode(argument), writing=False)

    def _opened(self, path: str, writing: bool) -> None:
        if not path.startswith("/") or path.startswith(self._scratch):
            return
        if path.startswith(self._installed) and not path.startswith(self._package):
            return
        if "/__pycache__/" in path:
            if path.endswith(".pyc") and not writing:
                self._opened(importlib.util.source_from_cache(path), writing=False)
            if not path.startswith(self._package) and ".pyc" in Path(path).suffixes:
                # Bytecode is matched to its source by size and second, which a quick edit can leave the same.
                raise FileNotFoundError(path)
        elif path.endswith(_MODULE_SUFFIXES) or path.startswith(self._beside):
            self._note("written" if writing else "file", path)

    def _note(self, kind: str, name: str) -> None:
        if (kind, name) in self._seen:
            return
        self._seen.add((kind, name))
        if self._file is not None:
            content = content_of(Path(name)) if kind == "file" else ""
            os.write(self._file, json.dumps([kind, name, content]).encode() + b"\n")


def content_of(path: Path) -> str:
    """A file's fingerprint, or "" if there is no such file."""
    try:
        return of_files([path]) if path.is_file() else ""
    except OSError:
        return ""
