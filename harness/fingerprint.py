"""Short content hashes, which decide what may be reused or compared."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def fingerprint(*parts: Any) -> str:
    """Hashes bytes and JSON values."""
    digest = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        digest.update(len(data).to_bytes(8) + data)
    return digest.hexdigest()[:16]


def of_files(paths: Iterable[Path]) -> str:
    """Hashes the files' contents, whatever their location, as `fingerprint` would hash their bytes."""
    digest = hashlib.sha256()
    for path in sorted(paths):
        with path.open("rb") as file:
            digest.update(os.fstat(file.fileno()).st_size.to_bytes(8))
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:16]


def signature(path: str | Path) -> str:
    """A text that changes whenever the file or folder is written to, made without reading it. "" if there is none."""
    try:
        return signature_of(os.stat(path))  # noqa: PTH116
    except (OSError, ValueError):
        return ""


def signature_of(status: os.stat_result) -> str:
    """The `signature` of a file's status. It includes the time of the last change, which no program can set back."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
