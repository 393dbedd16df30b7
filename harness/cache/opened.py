"""Notes the files that Python opens for reading while datasets are loaded."""

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_collecting: list[set[Path]] = []


@contextlib.contextmanager
def files_read() -> Iterator[set[Path]]:
    """The set fills with absolute paths as the block runs. Installed packages' files are left out."""
    _listen()
    _collecting.append(found := set[Path]())
    try:
        yield found
    finally:
        _collecting.pop()


@cache
def _listen() -> None:
    """An audit hook cannot be removed, so there is only ever one."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if _collecting and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            path = os.fsdecode(arguments[0])
            if "-packages/" not in path and "__pycache__" not in path:
                _collecting[-1].add(Path(os.path.normpath(Path.cwd() / path)))

    sys.addaudithook(audit)
