"""Reads numbers and spans of time as people write them. A series of `values` holds distinct strings."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

#: Unknown wherever they stand in a column of numbers or dates, in any case.
GAPS = frozenset(
    {"", "?", "-", "--", ".", "–", "—", "\\n", "<na>", "na", "n/a", "n.a.", "nan", "nat", "nil", "none", "null"}
    | {"missing", "unknown", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
#: Those of the `GAPS` that programs write, as they spell them. Each has a `?`, an `N` or an `n`, and no number has.
_USUAL_GAPS = ("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
_USUAL_GAP = "|".join(map(re.escape, _USUAL_GAPS))
_CELLS = pd.ArrowDtype(pa.large_string())
_FIRST_CELLS = 1000
#: So many are converted at a time, which keeps the copies on the way small.
_CAST_CELLS = 2**16
_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = "[$€£¥₹]"
_DURATION = r"-?\d+ days?|(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?|P(?:\d+D)?T(?:[\d.]+[HMS])+"


def matches(values: pd.Series, pattern: str) -> np.ndarray:
    """Which strings match as a whole."""
    return values.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


def gaps(values: pd.Series) -> np.ndarray:
    """Which strings are among the `GAPS`."""
    return values.str.lower().isin(GAPS).to_numpy(dtype=bool)


def cells_of(column: pd.Series) -> pa.Array | pa.ChunkedArray | None:
    """The cells of a text file's column. None for any other column."""
    return pa.array(column.array) if column.dtype == _CELLS else None


def has_byte(cells: pa.Array | pa.ChunkedArray, wanted: bytes) -> bool:
    """False if no cell has any of these bytes. It searches whole buffers, which may hold other cells too."""
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    return any(byte in data for data in map(bytes, filter(None, buffers)) for byte in wanted)


def all_match(cells: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    """Whether the pattern matches each filled cell as a whole. Most columns that fail do so in their first cells."""
    parts = (cells[:_FIRST_CELLS], cells[_FIRST_CELLS:]) if len(cells) > 10 * _FIRST_CELLS else (cells,)
    return all(pc.all(pc.match_substring_regex(part, f"^(?:{pattern})$"), min_count=0).as_py() for part in parts)


def plain(column: pd.Series, decimal: str | None = None) -> tuple[np.ndarray, str] | None:
    """A short cut for a file's column that leaves no doubt: its numbers, and the decimal mark that they show, or "".

    With `decimal`, only that mark is tried.
    """
    if (cells := cells_of(column)) is None:
        return None
    mark = next((mark for mark in decimal or ".," if has_byte(cells, mark.encode())), "")
    has_gaps = has_byte(cells, b"?Nn")
    whole, exponent, gap = r"-?(?:0|[1-9]\d{0,14})", r"(?:[eE][+-]?\d\d?)?", f"|{_USUAL_GAP}" * has_gaps
    fraction = rf"(?:[{mark}]\d+)?" if mark else ""
    if not all_match(cells, f"{whole}{fraction}{exponent}{gap}"):
        return None
    # In 1.234, the mark may separate thousands.
    if mark and all_match(cells, rf"{whole}{exponent}|-?[1-9]\d{{0,2}}[{mark}]\d{{3}}{gap}"):
        return None
    values = np.empty(len(cells))
    for start in range(0, len(cells), _CAST_CELLS):
        part = cells[start : start + _CAST_CELLS]
        if has_gaps:
            part = pc.if_else(pc.is_in(part, pa.array(_USUAL_GAPS, part.type)), pa.scalar(None, part.type), part)
        part = pc.replace_substring(part, ",", ".") if mark == "," else part
        values[start : start + _CAST_CELLS] = part.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values, mark


def numbers(values: pd.Series, decimal: str) -> np.ndarray:
    """The values under this decimal mark, with NaN for whatever is no number."""
    plain = rf"[+-]?(?:\d+(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|[+-]?(?i:inf|infinity)"
    scale = np.ones(len(values))
    valid = matches(values, plain)
    if not valid.all():
        scale[matches(values, ".*%")] = 100
        values = values.str.replace(f"[{_SPACES}]?%$", "", regex=True).str.replace("−", "-")
        values = values.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
        # Amounts in several currencies are not on one scale.
        if sum(values.str.contains(sign, regex=False).any() for sign in _CURRENCY[1:-1]) == 1:
            values = values.str.replace(f"[{_SPACES}]?{_CURRENCY}[{_SPACES}]?", "", regex=True)
        thousands = f"[{_SPACES}'’{',' if decimal == '.' else '.'}]"
        grouped = matches(values, rf"[+-]?[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:[{decimal}]\d*)?")
        values = values.mask(grouped, values.str.replace(thousands, "", regex=True))
        valid = matches(values, plain)
    result = np.full(len(values), np.nan)
    result[valid] = values[valid].str.replace(",", ".").astype("float64[pyarrow]").to_numpy(np.float64)
    return result / scale


def under_either_mark(values: pd.Series) -> np.ndarray:
    """The values as numbers under whichever decimal mark fits each. Where both do, it is the lower number."""
    return np.fmin(numbers(values, "."), numbers(values, ","))


def like_numbers(values: pd.Series) -> np.ndarray:
    """Which strings are a number at heart, such as `12 kg`, `<5` or `USD 1.200`."""
    digits = "0-9０-９\u0660-\u0669\u06f0-\u06f9"
    prefix = rf"[^A-Za-z{digits}]{{0,3}}|[A-Z]{{3}} |R\$ ?"
    return matches(values, rf"(?:{prefix})[{digits}][{digits}.．,:'{_SPACES}]*\D{{0,8}}")


def durations(values: pd.Series) -> np.ndarray | None:
    """The strings as numbers of days, if all are spans of time such as `2 days 03:04:05`, `3:04:05` or `PT3H`."""
    if values.empty or not matches(values[:1], _DURATION).all() or not matches(values, _DURATION).all():
        return None
    days = pd.to_timedelta(values.astype(object), errors="coerce") / pd.Timedelta(days=1)
    return None if days.isna().any() else days.to_numpy(np.float64)
