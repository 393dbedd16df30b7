"""Reads a table file of any supported format, without yet deciding what its text means."""

import lzma
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data import delimited
from harness.data.columns import is_untyped, quoted, spell
from harness.data.limits import MAX_FILE_BYTES, check_shape
from harness.data.options import TableOptions
from harness.errors import UserError, unknown

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ".data", "")


@dataclass(frozen=True, eq=False)
class RawTable:
    #: With unique names. Blank rows are gone, and the index keeps each row's place.
    frame: pd.DataFrame
    #: The format, for a note.
    how: str
    #: What 1.234 means when nothing else says. Files with semicolons come from both conventions.
    usual_decimal: str | None = "."


def stem(path: Path) -> str:
    """`sales` for `sales.csv.gz`."""
    return _unpacked(path).stem


def read(path: Path, options: TableOptions, wanted: Collection[str]) -> RawTable:
    """`wanted` are names expected in the header, by which the sheet, the header and the delimiter are found."""
    if not path.is_file():
        raise UserError(f"{path} is a folder. Name a table file." if path.is_dir() else f"There is no file {path}.")
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise UserError(f"{path.name} has {size / 2**30:.1f} GB, and the limit is {MAX_FILE_BYTES >> 30}. Take a part.")
    suffix, delimiter, above = path.suffix.lower(), None, 0
    try:
        if suffix in (".parquet", ".pq"):
            frame, how = _parquet(path), "Parquet"
        elif suffix in (".xlsx", ".xlsm"):
            frame, sheet, above = _workbook(path, options.sheet, wanted)
            how = f"sheet {sheet!r}"
        elif _unpacked(path).suffix.lower() in _DELIMITED:
            frame, delimiter, above = delimited.read(path, options.encoding, wanted)
            how = f"separated by {delimited.DELIMITERS[delimiter]}"
        else:
            raise UserError(f"Cannot read {path.name}. Save it as CSV, TSV, Parquet or xlsx.")
    except (OSError, EOFError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as e:
        raise UserError(f"Cannot read {path.name}, which may be damaged or not what its name says: {e}") from e
    check_shape(*frame.shape)
    frame, repeats = _tidy(frame, path)
    if above:
        how += f", header in line {above + 1}"
    if repeats:
        how += f" (repeats of the header left out: {repeats:,})"
    frame.columns = _respelt(list(frame.columns), wanted)
    return RawTable(frame, how, None if delimiter == ";" else ".")


def _respelt(names: list[str], wanted: Collection[str]) -> list[str]:
    """Takes `CHURN` for the wanted `churn`, unless another column could be meant."""
    absent = {name.casefold(): name for name in set(wanted).difference(names)}
    alike = Counter(name.casefold() for name in names)
    return [
        absent.get(name.casefold(), name) if name not in wanted and alike[name.casefold()] == 1 else name
        for name in names
    ]


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        # As floats, long ids with gaps would run together.
        frame = file.read().to_pandas(integer_object_nulls=True)
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)


def _workbook(path: Path, sheet: str | None, wanted: Collection[str]) -> tuple[pd.DataFrame, str, int]:
    # openpyxl warns of every style and extension that it does not know.
    with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, engine="openpyxl") as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        headers = {}
        for name in book.sheet_names if sheet is None else [sheet]:
            head = book.parse(name, header=None, dtype=object, na_filter=False, nrows=delimited.HEAD_ROWS)
            if not head.empty:
                headers[name] = delimited.find_header(head.map(spell).to_numpy().tolist(), wanted)
        if not headers:
            raise UserError(f"{path.name} is empty." if sheet is None else f"Sheet {sheet!r} is empty.")
        most = max(hits for _, hits in headers.values())
        fitting = [name for name, (_, hits) in headers.items() if hits == most]
        if len(fitting) > 1:
            raise UserError(f"Several sheets of {path.name} could be meant: {quoted(fitting)}. Give one with --sheet.")
        cells = book.parse(fitting[0], header=None, dtype=object, na_filter=False)
    at = headers[fitting[0]][0]
    body = pd.DataFrame(np.frompyfunc(_trimmed, 1, 1)(cells.to_numpy()[at + 1 :]), dtype=object)
    return body.set_axis([spell(name) for name in cells.iloc[at]], axis=1), fitting[0], at


def _trimmed(cell: Any) -> Any:
    return (cell.replace("\u00a0", " ").strip() or None) if isinstance(cell, str) else cell


def _tidy(frame: pd.DataFrame, path: Path) -> tuple[pd.DataFrame, int]:
    """Without blank rows, blank margins and the headers of files pasted end to end, which it counts."""
    names = [" ".join(str(name).split()) if "\n" in str(name) else str(name).strip() for name in frame.columns]
    filled = frame.notna().to_numpy(dtype=bool)
    kept = [i for i, name in enumerate(names) if name or filled[:, i].any()]
    names = [names[i] or f"unnamed_{place}" for place, i in enumerate(kept, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{path.name} has more than one column named {quoted(twice)}. Rename or remove one.")
    frame = frame.iloc[:, kept].set_axis(names, axis=1)
    repeats = np.arange(len(frame) if len(names) > 1 else 0)
    for name, column in frame.items():
        if len(repeats) and not name.startswith("unnamed_"):
            same = column.iloc[repeats].isin([name, f"\ufeff{name}"]) if is_untyped(column.dtype) else []
            repeats = repeats[np.flatnonzero(same)]
    rows = filled.any(axis=1)
    rows[repeats] = False
    return frame if rows.all() else frame[rows], len(repeats)
