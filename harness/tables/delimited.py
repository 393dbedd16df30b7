"""Reads CSV and its relatives, with every cell as text."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from harness.errors import UserError
from harness.tables import packed
from harness.tables.columns import frame_of, map_columns
from harness.tables.limits import check_shape
from harness.tables.options import TableOptions
from harness.tables.parsing import has_byte

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
HEAD_ROWS = 100
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int]:
    """Which row is the header, and how many wanted names it has. A title above it fills fewer cells."""
    cells = [[cell.strip().casefold() for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, cells))
    names = {name.casefold() for name in wanted}
    hits = [len(names.intersection(row)) for row in cells]
    best = max(range(len(rows)), key=lambda i: (hits[i], len(cells[i]) > 1, len(cells[i]) >= widest - 1))
    return best, hits[best]


def names_in(rows: Sequence[Sequence[str]], wanted: Collection[str], header: str | None) -> tuple[list[str], int]:
    """The columns' names, and the number of rows through the header. Refuses a row of data in the header's place."""
    if header == "none":
        return [str(number + 1) for number in range(max(map(len, rows)))], 0
    at = min(int(header), len(rows)) - 1 if header else find_header(rows, wanted)[0]
    names = [cell.strip() for cell in rows[at]]
    others = [[cell.strip() for cell in row] for row in rows if len(row) == len(names)]
    values = [set(column) for column in zip(*(row for row in others if row != names), strict=True)]
    numbered = names in ([str(number + start) for number in range(len(names))] for start in (0, 1))
    like_data = (name in column or _NUMBER.fullmatch(name) for name, column in zip(names, values, strict=False))
    if not header and not numbered and values and all(like_data):
        raise UserError(
            f"The file seems to have no header. Pass --header none to name its columns 1 to {len(names)}, or give the "
            "header's line, as in --header 1."
        )
    return list(rows[at]), at + 1


def read(path: Path, options: TableOptions, wanted: Collection[str]) -> tuple[pd.DataFrame, str, int]:
    """The cells under the header's names, the delimiter, and the number of lines above the header."""
    encoding = options.encoding or "utf-8"
    try:
        return _read(path, encoding, wanted, options.header)
    except UnicodeError:
        raise _wrong_encoding(path, encoding) from None
    except LookupError:
        raise UserError(f"Unknown encoding {encoding!r}. Common ones are utf-8, cp1252 and utf-16.") from None


def _read(path: Path, encoding: str, wanted: Collection[str], header: str | None) -> tuple[pd.DataFrame, str, int]:
    csv.field_size_limit(2**31 - 1)
    with _text(path, encoding) as file:
        head = [line.lstrip("\ufeff") for line in islice(file, HEAD_ROWS)]
    if any("\0" in line for line in head):
        raise UserError(f"{path.name} holds NUL characters. Remove them, or try --encoding utf-16-le.")
    if not "".join(head).strip():
        raise UserError(f"{path.name} is empty.")
    delimiter = max(DELIMITERS, key=lambda mark: _delimiter_score(head, mark, () if header == "none" else wanted))
    rows, ends = _rows(head, delimiter)
    names, count = names_in(rows, wanted, header)
    above, through = ends[max(0, count - 1)], ends[count]
    # R writes each row's name first, and none for that column.
    body = [row for row in rows[count:-1] if row]
    row_names = bool(body) and all(len(row) == len(names) + 1 for row in body) and any(row[-1] for row in body)
    row_names = row_names and len({row[0] for row in body}) == len(body)
    check_shape(0, len(names))
    if len(head) < HEAD_ROWS and not "".join(head[through:]).strip():
        return pd.DataFrame(columns=names), delimiter, above

    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t\x1a{delimiter}"):
            return "skip"
        ragged.append(row)
        return "error"

    keys = [str(i) for i in range(len(names) + row_names)]
    try:
        with packed.stream(path) as stream:
            table = pyarrow.csv.read_csv(
                stream,
                # On one thread, an error knows its row.
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=2**24, skip_rows=through, column_names=keys, encoding=encoding
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.large_string()), strings_can_be_null=True, null_values=[""]
                ),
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
    if any(has_byte(column, b"\r\n") for column in table.columns):
        _check_quotes(path, encoding, delimiter, through)
    columns = map_columns(_trimmed, table.columns[row_names:], len(table))
    return frame_of(map(pd.arrays.ArrowExtensionArray, columns), names, pd.RangeIndex(len(table))), delimiter, above


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells without white space around them, and null where that leaves nothing."""
    chunks = []
    for cells in column.chunks:
        # As signed bytes, all white space is below "!", also that beyond ASCII.
        if np.frombuffer(cells.buffers()[2], np.int8).min(initial=ord("!")) < ord("!"):
            spaced = pc.replace_substring(cells, "\u00a0", " ") if has_byte(cells, b"\xa0") else cells
            if not (bare := pc.utf8_trim_whitespace(spaced)).equals(cells):
                cells = pc.if_else(pc.equal(bare, pa.scalar("", bare.type)), pa.scalar(None, bare.type), bare)
        chunks.append(cells)
    return pa.chunked_array(chunks, column.type)


def _rows(head: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The first rows' cells, and the number of lines before each row and after the last."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    return list(rows), [0, *ends]


def _delimiter_score(head: list[str], delimiter: str, wanted: Collection[str]) -> tuple[int, ...]:
    """How well a delimiter fits. Spaces are one only where no other is."""
    rows = _rows(head, delimiter)[0]
    at, hits = find_header(rows, wanted)
    width = len(rows[at])
    return hits, width > 1 and delimiter != " ", width > 1, sum(len(row) == width for row in rows), width


def _check_quotes(path: Path, encoding: str, delimiter: str, skipped: int) -> None:
    """Refuses a stray quote, which would swallow the rows below it into one cell with line breaks."""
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
    return io.TextIOWrapper(packed.stream(path), encoding, newline="")
