"""Short content hashes, which decide what may be reused or compared."""

import hashlib
import json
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
    """Hashes the files' contents, whatever their location."""
    return fingerprint(*(path.read_bytes() for path in sorted(paths)))
