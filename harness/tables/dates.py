"""Reads dates as people write them. Except for `plain`, functions take distinct strings."""

import contextlib
import re
import warnings
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.tables.parsing import all_match, cells_of, matches, numbers

ISO = "ISO8601"
_MINUTES = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_CLOCKS = ("", *_MINUTES, *(clock + zone for clock in _MINUTES for zone in ("%z", " %z")))
_NAMED = ("%d %b %Y", "%b %d, %Y", "%b %d %Y", "%d-%b-%Y", "%d/%b/%Y", "%b-%d-%Y")
_DAYS = [
    *(mark.join([*order, year]) for mark in "/.-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    *(day.replace("%b", month) for day in _NAMED for month in ("%b", "%B")),
    *("%d-%b-%y", "%d %b %y", "%d/%b/%y", "%d%b%Y", "%Y-%m-%d", "%Y/%m/%d", "%Y-%b-%d"),
]
#: These are tried only on a column that is known to hold dates.
_PERIODS = ("%m.%Y", "%m/%Y", "%m-%Y", "%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y-%b", "%Y %b", "%YM%m")
_PACKED = ("%d%m%Y", "%m%d%Y")
_YEAR, _MONTH = r"(?:19|20)\d\d", "(?:0?[1-9]|1[0-2])"
_PACKED_DATE = rf"[0-3]?\d[0-3]\d{_YEAR}"
_NAME = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? "
_DATE = (
    rf"(?:{_WEEKDAY})?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d\d?,? \d{4}"
    rf"|\d\d{_NAME}{_YEAR}|\d\d?/{_NAME}/(?:\d{{4}}|\d\d)|\d{{4}}-{_NAME}-\d\d|{_NAME}-\d\d-\d{{4}})"
    r"(?:(?:[T :]|, )\d\d?:\d\d.*)?"
)
#: What no format covers, and what takes its place: a weekday, a name for UTC, and the marks before the clock.
_REWRITES = {f"^{_WEEKDAY}": "", " ?(?:UTC|GMT)$": "", r"(\d), (\d\d?:)": r"\1 \2", r"(\d{4}):(\d\d:)": r"\1 \2"}


def plain(column: pd.Series) -> np.ndarray | None:
    """A short cut for a file's column that holds nothing but ISO dates and times."""
    cells = cells_of(column)
    if cells is not None and cells.null_count < len(cells) and all_match(cells, r"\d{4}-\d\d-\d\d.*"):
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                return cells.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
    return None


def like_dates(values: pd.Series) -> np.ndarray:
    """Which strings have the shape of a date."""
    return matches(values, _DATE)


def like_serial_dates(numbers: np.ndarray) -> bool:
    """Whether all the numbers could be a spreadsheet's counts of days, for the years 1982 to 2050."""
    return bool(len(numbers)) and bool(((numbers >= 30_000) & (numbers <= 55_000)).all())


def out_of_order_as_numbers(values: pd.Series) -> bool:
    """Whether all are dates such as 31012024, 11.2024 or 2024.9, which read as numbers would not sort by time."""
    if matches(values, _PACKED_DATE).all():
        return any(have_format(values.str.pad(8, fillchar="0"), form) for form in _PACKED)
    return any(matches(values, pattern).all() for pattern in (rf"{_MONTH}\.{_YEAR}", rf"{_YEAR}\.{_MONTH}"))


def readings(values: pd.Series, given: str | None) -> dict[str, np.ndarray]:
    """Every distinct way to read all the strings as dates, by its format. More than one means they are ambiguous."""
    if given and (reading := _parsed(values, given)) is not None:
        return {given: reading}
    if like_serial_dates(numbers(values[:1], ".")) and like_serial_dates(days := numbers(values, ".")):
        return {"serial": np.datetime64("1899-12-30", "us") + np.round(days * 86_400).astype("timedelta64[s]")}
    values = _rewritten(values)
    is_packed = matches(values, _PACKED_DATE).all()
    if not is_packed and re.match(r"\d{4}", values.iloc[0]) and (reading := _parsed(values, ISO)) is not None:
        return {ISO: reading}
    forms = _PACKED if is_packed else (*(day + clock for day in _DAYS for clock in _CLOCKS), *_PERIODS)
    found: dict[str, np.ndarray] = {}
    first, sample = values.iloc[0], values[:: len(values) // 100 + 1]
    for form in forms:
        likely = _has_format(first, form) and (len(values) < 5000 or have_format(sample, form))
        reading = _parsed(values, form) if likely else None
        if reading is not None and not any(np.array_equal(reading, other) for other in found.values()):
            found[form] = reading
    return found


def have_format(values: pd.Series, form: str) -> bool:
    """Whether all the strings are dates in this format."""
    return _parsed(values, form) is not None


def _rewritten(values: pd.Series) -> pd.Series:
    """The strings in spellings that a format covers. A quarter becomes its first month."""
    for pattern, replacement in _REWRITES.items():
        if re.search(pattern, values.iloc[0]):
            values = values.str.replace(pattern, replacement, regex=True)
    if matches(values, _PACKED_DATE).all():
        # A number has lost its leading zero.
        return values.str.pad(8, fillchar="0")
    if matches(values, r"(?i:\d{4}[ -]?Q[1-4]|Q[1-4][ /-]?\d{4})").all():
        quarter = values.str.extract(r"[Qq](\d)")[0].astype(int)
        year = values.str.replace(r"[Qq]\d|\W", "", regex=True)
        return year + "-" + (3 * quarter - 2).astype(str).str.zfill(2).astype(year.dtype)
    return values


def _has_format(text: str, form: str) -> bool:
    """Whether one string has this format. Most are ruled out by their marks, which spares compiling them."""
    if any(form.count(mark) > text.count(mark) for mark in "/.-,:") or (":" in text) != (":" in form):
        return False
    try:
        # pandas reads nanoseconds, and Python only microseconds.
        datetime.strptime(re.sub(r"(\.\d{6})\d+", r"\1", text), form)
    except ValueError:
        return False
    return True


def _parsed(values: pd.Series, form: str) -> np.ndarray | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            found = pd.to_datetime(values.astype(object), format=form, utc=True, errors="coerce", cache=False)
        reading = found.to_numpy("datetime64[us]").copy()
        # pandas 2 reads only the years 1678 to 2261, and 9999-12-31 is a common way to say "never".
        for place in np.flatnonzero(found.isna()):
            text = values.iloc[place]
            date = datetime.fromisoformat(text.replace("/", "-")) if form == ISO else datetime.strptime(text, form)
            reading[place] = date.replace(tzinfo=None)
    except (ValueError, re.error):
        return None
    return reading
