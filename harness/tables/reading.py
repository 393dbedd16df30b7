"""Reads a table file of any supported format, without yet deciding what its text means."""

import io
import itertools
import lzma
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.errors import UserError, unknown
from harness.tables import delimited, packed
from harness.tables.columns import composed, is_untyped, quoted, spell
from harness.tables.limits import check_bytes, check_shape
from harness.tables.options import TableOptions

_DAMAGE = (OSError, EOFError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, lzma.LZMAError, zlib.error)
_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ".data", ".train", ".test", "")


@dataclass(frozen=True, eq=False)
class RawTable:
    #: Blank rows are gone, and the index keeps each row's place.
    frame: pd.DataFrame
    #: The format, for a note.
    how: str = ""
    #: What 1.234 means when nothing else says. Files with semicolons come from both conventions.
    usual_decimal: str | None = "."
    #: The nullable dtype of each of a Parquet file's columns of integers, by its name in lower case.
    integers: Mapping[str, Any] = field(default_factory=dict)

    def with_types(self, part: pd.DataFrame) -> pd.DataFrame:
        """Some of its columns with their file's own types. Text, and integers with gaps, are held otherwise here."""
        typed = part.copy(deep=False)
        for name, column in part.items():
            if column.dtype == object and (dtype := self.integers.get(name.casefold())):
                typed[name] = pd.array(column.tolist(), dtype)
            elif column.dtype == "large_string[pyarrow]":
                typed[name] = column.to_numpy(object, na_value=None)
        return typed

    def numbered(self, unique: Collection[str]) -> pd.DataFrame:
        """The frame, with a number after each further column of one name. The `unique` names must not be doubled."""
        names = list(self.frame.columns)
        if doubled := [name for name in unique if names.count(name) > 1]:
            raise UserError(f"There is more than one column named {quoted(doubled)}. Rename or remove one.")
        taken = set(names)
        for place in np.flatnonzero(self.frame.columns.duplicated()):
            names[place] = next(new for n in itertools.count(2) if (new := f"{names[place]}_{n}") not in taken)
            taken.add(names[place])
        frame = _renamed(self.frame, names)
        # `convert_dtypes` makes every column of strings a `string`, which is no statement that it holds free text.
        strings = {name: object for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype)}
        return frame.astype(strings) if strings else frame


def of_frame(frame: pd.DataFrame, wanted: Collection[str]) -> RawTable:
    """A table from Python's memory. A level of its index becomes a column if it is `wanted` as one."""
    frame = frame.rename(columns=str)
    levels = [name for name in frame.index.names if name in wanted and name not in frame.columns]
    return RawTable(frame.reset_index(levels) if levels else frame)


def stem(path: Path) -> str:
    """A file's name without its format and compression: `sales` for `sales.csv.gz`."""
    return _unpacked(path).stem


def read(path: Path, options: TableOptions, wanted: Collection[str]) -> RawTable:
    """Reads a table file. The sheet, the header and the delimiter are found by the `wanted` column names."""
    if not path.is_file():
        raise UserError(f"{path} is a folder. Name a table file." if path.is_dir() else f"There is no file {path}.")
    suffix, delimiter, above = _unpacked(path).suffix.lower(), None, 0
    integers: dict[str, Any] = {}
    try:
        packed.check_size(path)
        if suffix in (".parquet", ".pq"):
            (frame, integers), how = _parquet(path), "Parquet"
        elif suffix in (".xlsx", ".xlsm"):
            frame, sheet, above = _workbook(path, options, wanted)
            how = f"sheet {sheet!r}"
        elif suffix == ".arff":
            frame, how = _arff(path, options.encoding), "ARFF"
        elif suffix in _DELIMITED:
            frame, delimiter, above = delimited.read(path, options, wanted)
            how = f"separated by {delimited.DELIMITERS[delimiter]}"
        else:
            raise UserError(f"Cannot read {path.name}. Save it as CSV, TSV, Parquet, ARFF or xlsx.")
    except MemoryError:
        raise UserError(f"{path.name} does not fit into this machine's memory. Take a part.") from None
    except _DAMAGE as error:
        raise UserError(f"Cannot read {path.name}, which may be damaged or not what its name says: {error}") from error
    check_shape(*frame.shape)
    frame, repeats = _tidy(frame)
    if above:
        how += f", header in line {above + 1}"
    if repeats:
        how += f" (repeats of the header left out: {repeats:,})"
    frame.columns = _respelt(list(frame.columns), wanted)
    return RawTable(frame, how, None if delimiter == ";" else ".", integers)


def _renamed(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The same values under other names. In pandas 2, `set_axis` copies them."""
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(names)
    return frame


def _respelt(names: list[str], wanted: Collection[str]) -> list[str]:
    """Takes `CHURN` for the wanted `churn`, unless another column could be meant."""
    absent = {name.casefold(): name for name in set(wanted).difference(names)}
    alike = Counter(name.casefold() for name in names)
    return [
        absent.get(name.casefold(), name) if name not in wanted and alike[name.casefold()] == 1 else name
        for name in names
    ]


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in packed.COMPRESSED else path


def _parquet(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table, and its `RawTable.integers`."""
    from pyarrow import parquet, types

    with parquet.ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        check_bytes(path.name, sum(file.metadata.row_group(n).total_byte_size for n in range(file.num_row_groups)))
        # As floats, long ids with gaps would run together.
        frame = file.read().to_pandas(integer_object_nulls=True)
        names = Counter(name.strip().casefold() for name in file.schema_arrow.names)
        integers = {
            name: str(column.type).replace("u", "U").replace("i", "I")
            for column in file.schema_arrow
            if types.is_integer(column.type) and names[name := column.name.strip().casefold()] == 1
        }
    return frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True), integers


def _arff(path: Path, encoding: str | None) -> pd.DataFrame:
    import arff

    with io.TextIOWrapper(packed.stream(path), encoding or "utf-8-sig") as file:
        # The library knows no dates, which are read from their text like any others.
        lines = (re.sub(r"(?i)^(@attribute\s.+?\s)date(\s+['\"].*)?\s*$", r"\1string", line) for line in file)
        try:
            table = arff.load(lines)
        except arff.ArffException as error:
            raise ValueError(error) from None
    frame = pd.DataFrame(table["data"], columns=[name for name, _ in table["attributes"]], dtype=object)
    types = {
        name: "category" if isinstance(kind, list) else object if kind == "STRING" else float
        for name, kind in table["attributes"]
    }
    return frame.astype(types)


def _workbook(path: Path, options: TableOptions, wanted: Collection[str]) -> tuple[pd.DataFrame, str, int]:
    sheet = options.sheet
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
    first_rows = cells[: delimited.HEAD_ROWS].map(spell).to_numpy().tolist()
    names, count = delimited.names_in(first_rows, wanted, options.header)
    body = pd.DataFrame(np.frompyfunc(_trimmed, 1, 1)(cells.to_numpy()[count:]), dtype=object)
    return body.set_axis(names, axis=1), fitting[0], max(0, count - 1)


def _trimmed(cell: Any) -> Any:
    return (cell.replace("\u00a0", " ").strip() or None) if isinstance(cell, str) else cell


def _tidy(frame: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Drops blank rows, blank margins and the headers of files pasted end to end, and counts those headers."""
    names = [" ".join(str(name).split()) if "\n" in str(name) else str(name).strip() for name in frame.columns]
    kept = [i for i, name in enumerate(names) if name or frame.iloc[:, i].notna().any()]
    names = [names[i] or f"unnamed_{place}" for place, i in enumerate(kept, 1)]
    frame = _renamed(frame if len(kept) == frame.shape[1] else frame.iloc[:, kept], [composed(name) for name in names])
    rows, repeats = np.zeros(len(frame), dtype=bool), np.arange(len(frame) if len(names) > 1 else 0)
    for name, column in frame.items():
        if rows.all() and not len(repeats):
            break
        rows |= column.notna().to_numpy(dtype=bool)
        if len(repeats) and not name.startswith("unnamed_"):
            same = column.iloc[repeats].isin([name, f"\ufeff{name}"]) if is_untyped(column.dtype) else []
            repeats = repeats[np.flatnonzero(same)]
    rows[repeats] = False
    return frame if rows.all() else frame[rows], len(repeats)
