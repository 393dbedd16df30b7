"""Fingerprints of files and folders. Large ones are remembered on disk, and read again only after a change."""

import contextlib
import os
import stat
import time
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from harness.fingerprint import fingerprint, of_files, signature_of

#: States of a path that are no fingerprint of a file's contents.
ABSENT, FOLDER = "", "folder"
#: The state of something that changed while a job ran. It equals no later state, so that job is never reused.
UNSTEADY = "unsteady"
_REMEMBERED_BYTES = 2**18
#: A file system may round its times down by this much.
COARSE_SECONDS = 2

Entry = os.DirEntry[str]


class File(NamedTuple):
    path: str
    status: os.stat_result


def cache_folder() -> Path:
    """The harness's folder in the user's cache, all of which can be deleted at any time."""
    return platformdirs.user_cache_path("automl-harness")


def state(path: Path) -> str:
    """A fingerprint of a file's contents, or else what kind of thing the path is."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ABSENT
    if stat.S_ISDIR(status.st_mode):
        return f"{FOLDER} {fingerprint(str(path.readlink()))}" if path.is_symlink() else FOLDER
    return of_contents([File(str(path), status)]) if stat.S_ISREG(status.st_mode) else "special"


def listing(folder: Path) -> str:
    """A fingerprint of the names in a folder."""
    try:
        return fingerprint(sorted(entry.name for entry in folder.iterdir() if entry.name != "__pycache__"))
    except OSError:
        return ABSENT


def of_contents(files: Sequence[File]) -> str:
    """A fingerprint of the files' contents. One that cannot be read gives `UNSTEADY`."""
    large = sum(file.status.st_size for file in files) > _REMEMBERED_BYTES
    memo = cache_folder() / "fingerprints" / of_signatures(files) if large else None
    with contextlib.suppress(OSError):
        if memo and (known := memo.read_text()):
            return known
    try:
        found = of_files(Path(file.path) for file in files)
    except OSError:
        return UNSTEADY
    # A newer file could change again and keep its signature.
    if memo and max(file.status.st_ctime for file in files) < time.time() - COARSE_SECONDS:
        with contextlib.suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(found)
    return found


def of_tree(files: Sequence[File], folder: str | Path) -> str:
    """A fingerprint of the files' contents and of their names below the folder, wherever that is."""
    return fingerprint([file.path.removeprefix(str(folder)) for file in files], of_contents(files))


def of_signatures(files: Sequence[File]) -> str:
    """A fingerprint that changes with the files and reads none of them. A copy of the files has another."""
    return fingerprint([(file.path, signature_of(file.status)) for file in files])


def walk(
    folder: str | Path,
    wanted: Callable[[Entry], bool],
    skipped: Callable[[str, set[str]], Container[str]] = lambda folder, names: (),
) -> Iterator[File]:
    """The regular files below a folder, the nearest first. Follows links, and takes only `wanted` files and folders.

    `skipped` takes a folder and the names in it, and gives those that are left out because of what that folder is.
    """
    waiting, entered = deque([str(folder)]), set()
    while waiting:
        try:
            status = os.stat(path := waiting.popleft())  # noqa: PTH116
            if (status.st_dev, status.st_ino) in entered:
                continue
            entered.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError:
            continue
        left_out = skipped(path, {entry.name for entry in entries})
        for entry in entries:
            try:
                if entry.name == "__pycache__" or entry.name in left_out or not wanted(entry):
                    continue
                if entry.is_dir():
                    waiting.append(entry.path)
                elif entry.is_file():
                    yield File(entry.path, entry.stat())
            except OSError:
                continue
