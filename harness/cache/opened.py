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
    """Yields a set that collects the absolute paths read in the block, except installed packages' files."""
    _listen()
    _collecting.append(found := set[Path]())
    try:
        yield found
    finally:
        _collecting.pop()


@cache
def _listen() -> None:
    """Installs the audit hook that notes opened files. It does so only once, since a hook cannot be removed."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if _collecting and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            path = os.fsdecode(arguments[0])
            if "-packages/" not in path and "__pycache__" not in path:
                _collecting[-1].add(Path(os.path.normpath(Path.cwd() / path)))

    sys.addaudithook(audit)
