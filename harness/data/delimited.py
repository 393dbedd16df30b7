"""Reads CSV and its relatives, with every cell as text."""

import csv
import io
import lzma
import zipfile
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.data.limits import check_shape
from harness.errors import UserError

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
HEAD_ROWS = 100


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int]:
    """Which row is the header, and how many wanted names it has. A title above it fills fewer cells."""
    cells = [[cell.strip().casefold() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, cells))
    names = {name.casefold() for name in wanted}
    hits = [len(names.intersection(row)) for row in cells]
    best = max(range(len(rows)), key=lambda i: (hits[i], len(cells[i]) > 1, len(cells[i]) >= widest - 1))
    return best, hits[best]


def read(path: Path, encoding: str | None, wanted: Collection[str]) -> tuple[pd.DataFrame, str, int]:
    """The cells under the header's names, the delimiter, and the number of lines above the header."""
    try:
        return _read(path, encoding or "utf-8", wanted)
    except UnicodeError:
        raise _wrong_encoding(path, encoding or "utf-8") from None
    except LookupError:
        raise UserError(f"Unknown encoding {encoding!r}. Common ones are utf-8, cp1252 and utf-16.") from None


def _read(path: Path, encoding: str, wanted: Collection[str]) -> tuple[pd.DataFrame, str, int]:
    csv.field_size_limit(2**31 - 1)
    with _text(path, encoding) as file:
        head = [line.lstrip("\ufeff") for line in islice(file, HEAD_ROWS)]
    if any("\0" in line for line in head):
        raise UserError(f"{path.name} holds NUL characters. Remove them, or try --encoding utf-16-le.")
    if not "".join(head).strip():
        raise UserError(f"{path.name} is empty.")
    _, delimiter, names, above, through = max((_layout(head, mark, wanted) for mark in DELIMITERS), key=lambda x: x[0])
    check_shape(0, len(names))
    if len(head) < HEAD_ROWS and not "".join(head[through:]).strip():
        return pd.DataFrame(columns=names), delimiter, above

    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t\x1a{delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    keys = [str(i) for i in range(len(names))]
    try:
        with _bytes(path) as stream:
            table = pyarrow.csv.read_csv(
                stream,
                # On one thread, an error knows its row.
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=2**24, skip_rows=through, column_names=keys, encoding=encoding
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
            )
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise _wrong_encoding(path, encoding) from None
        if not ragged:
            raise
        row = ragged[0]
        raise UserError(
            f"Row {row.number} of {path.name} has {row.actual_columns} cells, but the header has {len(names)}: "
            f"{row.text[:80]!r}. Remove or complete it, and put quotes around values with {DELIMITERS[delimiter]}."
        ) from None
    if any(pc.any(pc.match_substring(column, end)).as_py() for column in table.columns for end in "\r\n"):
        _check_quotes(path, encoding, delimiter, through)
    cells = pa.table([_trimmed(column) for column in table.columns], keys)
    return cells.to_pandas(types_mapper=pd.ArrowDtype).set_axis(names, axis=1), delimiter, above


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(pc.replace_substring(column, "\u00a0", " "))
    return pc.if_else(pc.equal(column, pa.scalar("", column.type)), pa.scalar(None, column.type), column)


def _layout(head: list[str], delimiter: str, wanted: Collection[str]) -> tuple[tuple, str, list[str], int, int]:
    """How well a delimiter fits, itself, the header's names, and the line counts before and through the header."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    at, hits = find_header(rows, wanted)
    width = len(rows[at])
    fit = (hits, width > 1, sum(len(row) == width for row in rows), width)
    return fit, delimiter, rows[at], ends[at - 1] if at else 0, ends[at]


def _check_quotes(path: Path, encoding: str, delimiter: str, skipped: int) -> None:
    """A cell with a line break may be a stray quote that has swallowed the rows below it."""
    with _text(path, encoding) as file:
        reader = csv.reader(islice(file, skipped, None), delimiter=delimiter, strict=True)
        done = 0
        try:
            for _ in reader:
                done = reader.line_num
        except csv.Error:
            line = skipped + done + 1
            raise UserError(f'Line {line} of {path.name} has a stray quote ("). Close it or remove it.') from None


def _wrong_encoding(path: Path, encoding: str) -> UserError:
    return UserError(
        f"{path.name} is not {encoding} text. Save it as UTF-8, or give its encoding: --encoding cp1252 suits "
        "Western Windows, and --encoding utf-16 a spreadsheet's 'Unicode text'."
    )


def _text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_bytes(path), encoding, newline="")


def _bytes(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
            if len(files) != 1:
                raise UserError(f"{path.name} holds {len(files)} files. Unpack it, and name one of them.")
            return archive.open(files[0])
    if suffix == ".xz":
        return lzma.open(path)
    return pa.input_stream(str(path), compression={".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(suffix))
