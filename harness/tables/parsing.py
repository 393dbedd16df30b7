"""Reads numbers and dates as people write them. Except for `plain`, functions take distinct strings."""

import re
import warnings
from datetime import datetime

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
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_DAYS = [
    *(mark.join([*order, year]) for mark in "/.-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    *(day.replace("%b", month) for day in ("%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%Y") for month in ("%b", "%B")),
    "%d-%b-%y",
]
#: These are tried only on a column that is known to hold dates.
_MONTHS = ("%m.%Y", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y")
_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4})(?:[T ]\d\d?:\d\d.*)?"
)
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


def like_dates(values: pd.Series) -> np.ndarray:
    """Which strings have the shape of a date."""
    return matches(values, _DATE)


def durations(values: pd.Series) -> np.ndarray | None:
    """The strings as numbers of days, if all are spans of time such as `2 days 03:04:05`, `3:04:05` or `PT3H`."""
    if values.empty or not matches(values[:1], _DURATION).all() or not matches(values, _DURATION).all():
        return None
    days = pd.to_timedelta(values.astype(object), errors="coerce") / pd.Timedelta(days=1)
    return None if days.isna().any() else days.to_numpy(np.float64)


def like_serial_dates(numbers: np.ndarray) -> bool:
    """Whether all the numbers could be a spreadsheet's counts of days, for the years 1982 to 2050."""
    return bool(len(numbers)) and bool(((numbers >= 30_000) & (numbers <= 55_000)).all())


def dates(values: pd.Series, given: str | None) -> dict[str, np.ndarray]:
    """Every distinct way to read all the strings as dates, by its format. More than one means they are ambiguous."""
    if given and (reading := _dates(values, given)) is not None:
        return {given: reading}
    if like_serial_dates(days := numbers(values, ".")):
        return {"serial": np.datetime64("1899-12-30", "us") + np.round(days * 86_400).astype("timedelta64[s]")}
    year_first = re.match(r"\d{4}", values.iloc[0])
    readings: dict[str, np.ndarray] = {}
    for form in ["ISO8601"] if year_first else [*(day + clock for day in _DAYS for clock in _CLOCKS), *_MONTHS]:
        reading = _dates(values, form) if _dates(values[:1], form) is not None else None
        if reading is not None and not any(np.array_equal(reading, other) for other in readings.values()):
            readings[form] = reading
    return readings


def _dates(values: pd.Series, form: str) -> np.ndarray | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            found = pd.to_datetime(values.astype(object), format=form, utc=True, errors="coerce")
        reading = found.to_numpy("datetime64[us]").copy()
        # pandas 2 reads only the years 1678 to 2261, and 9999-12-31 is a common way to say "never".
        for place in np.flatnonzero(found.isna()):
            text = values.iloc[place]
            date = (
                datetime.fromisoformat(text.replace("/", "-")) if form == "ISO8601" else datetime.strptime(text, form)
            )
            reading[place] = date.replace(tzinfo=None)
    except ValueError:
        return None
    return reading
