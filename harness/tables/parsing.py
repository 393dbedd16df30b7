"""Reads numbers and spans of time as people write them. Except for `plain`, functions take distinct strings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

#: Unknown wherever they stand in a column of numbers or dates, in any case.
GAPS = frozenset(
    {"", "?", "-", "--", ".", "–", "—", "\\n", "<na>", "na", "n/a", "n.a.", "nan", "nat", "nil", "none", "null"}
    | {"missing", "unknown", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = "[$€£¥₹]"
_DURATION = r"-?\d+ days?|(?:-?\d+ days?,? \+?)?\d+:\d\d:\d\d(?:\.\d+)?|P(?:\d+D)?T(?:[\d.]+[HMS])+"


def matches(values: pd.Series, pattern: str) -> np.ndarray:
    """Which strings match as a whole."""
    return values.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


def plain(column: pd.Series) -> tuple[np.ndarray, bool] | None:
    """A short cut for a file's column that leaves no doubt: its numbers, and whether they show a decimal point."""
    if column.dtype != pd.ArrowDtype(pa.large_string()):
        return None
    cells = pa.array(column.array)

    def every(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(cells, f"^(?:{pattern})$"), min_count=0).as_py())

    whole = r"-?(?:0|[1-9]\d{0,14})"
    point = not every(whole)
    # In 1.234, the point may separate thousands.
    if point and (not every(rf"{whole}(?:\.\d+(?:[eE][+-]?\d\d?)?)?") or every(rf"{whole}(?:\.\d{{3}})?")):
        return None
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False), point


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
