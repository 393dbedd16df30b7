"""Opens compressed files, and refuses those that would expand past the limit."""

import lzma
import zipfile
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness.errors import UserError
from harness.tables import limits

COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
#: How much is expanded before the rest is estimated from it.
_SAMPLE_BYTES = 2**28


def stream(path: Path, raw: Any = None) -> Any:
    """The file's bytes, expanded. `raw` is the file, if it is open already."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            if len(files) != 1:
                raise UserError(f"{path.name} holds {len(files)} files. Unpack it, and name one of them.")
            return archive.open(files[0])
    if suffix == ".xz":
        return lzma.open(raw or path)
    return pa.input_stream(raw or str(path), compression={".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(suffix))


def check_size(path: Path) -> None:
    """Raises a `UserError` if the file is, or expands to, more than the limit."""
    size = path.stat().st_size
    limits.check_bytes(path.name, size)
    if path.suffix.lower() in (".zip", ".xlsx", ".xlsm"):
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(path.name, sum(entry.file_size for entry in archive.infolist()))
    elif path.suffix.lower() in COMPRESSED:
        with path.open("rb") as raw, stream(path, raw) as expanded:
            done = 0
            while block := expanded.read(2**24):
                done += len(block)
                limits.check_bytes(path.name, done * size // raw.tell() if done >= _SAMPLE_BYTES else done)
