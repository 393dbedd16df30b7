"""Scratch folders, which a later run removes if their owners could not."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from harness.worker import processes

PREFIX = "harness-scratch-"


class Scratch:
    """A temporary folder, locked while its owner lives. The lock is on the folder, so no file can go missing."""

    def __init__(self) -> None:
        # It gets the name that `sweep` looks for only once it is locked.
        new = Path(tempfile.mkdtemp()).resolve()
        self._lock = os.open(new, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.path = new.rename(new.with_name(PREFIX + new.name))

    def close(self) -> None:
        _clear(self.path)
        os.close(self._lock)


def sweep() -> None:
    """Removes the scratch folders and processes that are left when a harness and its warden were both killed."""
    for path in Path(tempfile.gettempdir()).resolve().glob(f"{PREFIX}*"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, lock)
            if os.fstat(lock).st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _clear(path)


def _clear(path: Path) -> None:
    processes.kill_all(lambda: processes.marked(path))
    shutil.rmtree(path, ignore_errors=True)
