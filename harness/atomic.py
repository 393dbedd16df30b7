"""Writing that a crash, a power cut or a full disk cannot leave half done."""

import os
from pathlib import Path


def write(path: Path, content: bytes | str) -> None:
    """Writes a file so that it has either its old content or all of the new."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
