"""Writes tables: Parquet, or CSV in which a user's text stays text for a spreadsheet."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd

from harness.errors import UserError
from harness.tables import packed
from harness.tables.columns import spell

_OTHER_FORMATS = (".xlsx", ".xlsm", ".xls", ".json", ".jsonl", ".feather", ".arrow", ".arff", *packed.COMPRESSED)

# A spreadsheet runs a cell that starts with one of these. Earlier apostrophes count too, so that it can be undone.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
#: So many cells are turned into text at a time.
_CELLS = 200_000


def to_csv(values: pd.DataFrame, header: bool = True) -> str:
    """The table as CSV, with an apostrophe before text that a spreadsheet would run as a formula. Numbers get none."""
    return _delimited(values, header, ",")


def unguard(cell: str) -> str:
    """A cell of `to_csv` without the apostrophe that it added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_parquet(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".parquet", ".pq")


def check_output(path: Path) -> None:
    """Raises a `UserError` unless `write` could make this file. Called before the work that fills it."""
    if os.path.lexists(path):
        raise UserError(f"{path} exists already. Delete it, or give another --output.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} for --output.")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"The folder {path.parent} cannot be written to. Give another --output.")
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"Cannot write a {path.suffix} file. Let --output end in .csv, .tsv or .parquet.")


def write(frames: Iterable[pd.DataFrame], path: Path | None) -> int:
    """Writes frames with the same columns and dtypes as one table, and returns its number of rows.

    The format is Parquet or TSV if the path ends so, and else CSV. None stands for standard output. The file appears
    whole or not at all, and never takes the place of another.
    """
    if path is None:
        return _write_text(frames, sys.stdout, ",")
    check_output(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        if is_parquet(path):
            rows = _write_parquet(frames, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                rows = _write_text(frames, file, "\t" if path.suffix.lower() in (".tsv", ".tab") else ",")
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        check_output(path)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)
    return rows


def _write_text(frames: Iterable[pd.DataFrame], file: IO[str], separator: str) -> int:
    rows = 0
    for number, frame in enumerate(frames):
        size = max(1, _CELLS // max(1, frame.shape[1]))
        for start in range(0, max(1, len(frame)), size):
            file.write(_delimited(frame.iloc[start : start + size], number == start == 0, separator))
        rows += len(frame)
    return rows


def _delimited(frame: pd.DataFrame, header: bool, separator: str) -> str:
    guarded = frame.rename(columns=_guarded)
    for place, (_, column) in enumerate(frame.items()):
        # Objects may be lists, which have no `unique`.
        texts = column if column.dtype == object else column.unique() if column.dtype.kind in "OU" else ()
        if any(_guarded(text) is not text for text in texts):
            # Unlike `map`, this keeps whole numbers beside a gap from becoming floats.
            cells = list(map(_guarded, column.to_numpy(object)))
            guarded.isetitem(place, pd.Series(cells, frame.index, dtype=object))
    # Python quotes a lone carriage return only if lines end with one. Outside quotes, it is taken off again.
    parts = guarded.to_csv(sep=separator, index=False, header=header, lineterminator="\r\n").split('"')
    parts[::2] = [part.replace("\r\n", "\n") for part in parts[::2]]
    return '"'.join(parts)


def _guarded(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> int:
    import pyarrow as pa
    from pyarrow import parquet

    tables = (pa.Table.from_pandas(_of_one_type(frame), preserve_index=False) for frame in frames)
    first = next(tables, pa.table({}))
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        rows = len(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))
            rows += len(table)
    return rows


def _of_one_type(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with text for each column that is empty or mixes numbers and words, as a workbook's may."""
    typed = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype == object and pd.api.types.infer_dtype(column) in ("mixed", "mixed-integer", "empty"):
            nested = column.map(pd.api.types.is_list_like).any()
            typed[name] = column if nested else column.map(spell, na_action="ignore").astype("string")
    return typed
