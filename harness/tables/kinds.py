"""Decides what each untyped column holds, and converts it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.errors import UserError
from harness.tables import dates, parsing
from harness.tables.columns import TEXT, as_category, frame_of, is_untyped, map_columns, quoted, spell
from harness.tables.options import TableOptions


@dataclass(frozen=True)
class Reading:
    """How a table's doubtful spellings were settled. New rows for the same task are read alike."""

    #: The decimal mark, if any value showed it.
    decimal: str | None = None
    #: The format of each column of dates.
    dates: Mapping[str, str] = field(default_factory=dict)


@dataclass
class _Cells:
    """A column as its distinct strings, so that each is parsed once."""

    name: str
    column: pd.Series
    category: pd.Categorical
    #: Whether a role, such as that of the weights, leaves it no other kind.
    bound: bool

    @cached_property
    def _all(self) -> pd.Series:
        return pd.Series(self.category.categories, dtype="string[pyarrow]").str.strip()

    @cached_property
    def _filled(self) -> np.ndarray:
        return ~parsing.gaps(self._all)

    @cached_property
    def values(self) -> pd.Series:
        """The distinct strings, without those that stand for a gap."""
        return self._all[self._filled]

    @cached_property
    def readings(self) -> dict[str, np.ndarray]:
        """The values as numbers, under each decimal mark."""
        point = parsing.numbers(self.values, ".")
        return {".": point, ",": parsing.numbers(self.values, ",") if self._may_use_comma else point}

    @property
    def _may_use_comma(self) -> bool:
        """Whether the decimal mark may be a comma. A workbook's true numbers are spelt with a point here."""
        held = [] if self.column.dtype != object else self.column.dropna().unique()
        if any(not isinstance(value, str) and "." in spell(value) for value in held):
            return False
        return bool(self.values.str.contains("[.,]").any())

    @cached_property
    def marks(self) -> list[str]:
        """The decimal marks under which every value is a number."""
        return [mark for mark, reading in self.readings.items() if not np.isnan(reading).any()]

    @cached_property
    def is_boolean(self) -> bool:
        if len(self.values) > 2:
            return False
        words = self.values.str.lower()
        return words.is_unique and bool(words.isin(["true", "false"]).all())

    @cached_property
    def durations(self) -> np.ndarray | None:
        return parsing.durations(self.values)

    def spread(self, parsed: np.ndarray) -> np.ndarray:
        """Expands an array with one entry per value to one entry per row."""
        full = np.full(len(self._filled) + 1, None, dtype=parsed.dtype)
        full[np.flatnonzero(self._filled)] = parsed
        return full[self.category.codes]

    @property
    def other_kind(self) -> str:
        """The end of a remedy, which offers to read the column as categories where that would help."""
        return "." if self.bound else f", or give the column's kind: --kinds '{self.name}=category'."

    def refuse(self, problem: str, bad: np.ndarray, remedy: str) -> UserError:
        row = np.flatnonzero(self.spread(bad.astype(float)) == 1)[0]
        place = self.column.index[row] if self.column.index.dtype.kind == "i" else row
        return UserError(f"Column {self.name!r} {problem} {self.category[row]!r} in data row {place + 1}. {remedy}")


def assign_kinds(
    frame: pd.DataFrame, options: TableOptions, usual_decimal: str | None = ".", known: Reading | None = None
) -> tuple[pd.DataFrame, list[str], Reading]:
    """Types the untyped columns and those in `options.kinds`. Also returns notes on every doubtful decision.

    `usual_decimal` is the mark to assume for 1.234 when no other value in the table settles it. What is `known` from
    the training rows comes before that.
    """
    known = known or Reading()
    places = [i for i, (name, dtype) in enumerate(frame.dtypes.items()) if _is_open(dtype, options.kinds.get(name))]
    if not places:
        return frame, [], Reading()
    originals = [column for _, column in frame.items()]
    found = map_columns(lambda i: _first_look(originals[i], options), places, len(frame))
    looks = dict(zip(places, found, strict=True))
    pending = {i: cells for i, cells in looks.items() if isinstance(cells, _Cells)}
    done = {i: plain for i, plain in looks.items() if not isinstance(plain, _Cells)}
    shown = {mark for _, mark in done.values() if mark}
    formats = {str(frame.columns[i]): dates.ISO for i, (values, _) in done.items() if values.dtype.kind == "M"}

    doubts: dict[str, list[str]] = {}
    kinds = {i: options.kinds.get(frame.columns[i]) or _guess(cells, doubts) for i, cells in pending.items()}
    shown |= {cells.marks[0] for i, cells in pending.items() if kinds[i] == "numeric" and len(cells.marks) == 1}
    shown = shown or set(known.decimal or "")
    columns: dict[int, Any] = {i: done[i][0] if i in done else column.array for i, column in enumerate(originals)}
    for i, cells in pending.items():
        if kinds[i] == "numeric":
            columns[i] = cells.spread(_numbers(cells, options.decimal, shown, usual_decimal))
        elif kinds[i] == "date":
            formats[cells.name], days = _dates(cells, options.date_format, known.dates.get(cells.name, ""))
            columns[i] = cells.spread(days)
        else:
            columns[i] = cells.category if kinds[i] == "category" else cells.category.astype(TEXT)
    notes = [f"Read as categories, {why}: {quoted(names)}." for why, names in doubts.items()]
    assumed = any(
        kinds[i] == "numeric" and cells.values.str.contains(".", regex=False).any() for i, cells in pending.items()
    )
    decimal = options.decimal or (min(shown) if len(shown) == 1 else usual_decimal if assumed and not shown else None)
    return frame_of(columns.values(), frame.columns, frame.index), notes, Reading(decimal, formats)


def _is_open(dtype: Any, wanted: str | None) -> bool:
    """Whether a column of this dtype has yet to be given a kind, or the `wanted` one."""
    settled = not wanted or dtype.kind in {"numeric": "biufm", "date": "M"}.get(wanted, "")
    return is_untyped(dtype) or not settled


def _first_look(column: pd.Series, options: TableOptions) -> tuple[np.ndarray, str] | _Cells:
    """A column's plain numbers or dates, with the decimal mark that they show. Failing that, its distinct cells."""
    name: Any = column.name
    wanted = options.kinds.get(name)
    if wanted in (None, "numeric") and (plain := parsing.plain(column, options.decimal)):
        return plain
    if wanted in (None, "date") and not options.date_format and (iso := dates.plain(column)) is not None:
        return iso, ""
    return _Cells(str(name), column, as_category(column), name in (options.target, options.time, options.weight))


def _guess(cells: _Cells, doubts: dict[str, list[str]]) -> str:
    values = cells.values
    if cells.is_boolean or cells.durations is not None:
        return "numeric"
    if dates.like_dates(values).mean() >= 0.8:
        return "date"
    alike = parsing.like_numbers(values)
    if alike.any() or values.str.contains("[0-9][eE]").any():
        # Leading zeros, and more digits than a float holds, would merge distinct codes.
        if parsing.matches(values, r"\d+").all() and parsing.matches(values, r"0\d+|\d{16,}").any():
            doubts.setdefault("being codes with leading zeros or over 15 digits", []).append(cells.name)
            return "category"
        number = ~np.isnan(cells.readings["."]) | ~np.isnan(cells.readings[","])
        if number.all() or (number.sum() > 5 and number.mean() >= 0.8):
            return "numeric"
        if np.nanmean(cells.spread((number | alike).astype(float))) >= 0.5:
            doubts.setdefault("although many values look like numbers", []).append(cells.name)
            return "category"
    varied = len(values) > min((cells.category.codes >= 0).sum() / 2, 1000)
    # Chinese, Japanese and Thai put no spaces between words.
    wordy = parsing.matches(values, r"(?s:\S+\s+\S+\s.*|.*[^\x00-\x7f]{12}.*|.*[ぁ-鿿]{6}.*)").mean() >= 0.5
    return "text" if varied and wordy else "category"


def _numbers(cells: _Cells, given: str | None, shown: set[str], usual: str | None) -> np.ndarray:
    if cells.is_boolean:
        return (cells.values.str.lower() == "true").to_numpy(dtype=np.float64)
    if cells.durations is not None:
        return cells.durations
    marks = [given] if given else cells.marks
    if not marks or marks[0] not in cells.marks:
        bad = np.isnan(cells.readings[given or min(".,", key=lambda mark: np.isnan(cells.readings[mark]).sum())])
        problem = "must hold numbers, but has" if bad.all() and cells.bound else "holds numbers, but also"
        raise cells.refuse(problem, bad, f"Correct or empty such cells{cells.other_kind}")
    if len(marks) == 2 and (differ := cells.readings["."] != cells.readings[","]).any():
        if len(shown) == 1:
            marks = list(shown)
        elif shown or not usual or not cells.values[differ].str.contains(usual, regex=False).all():
            raise cells.refuse(
                "holds numbers that can be read two ways, such as",
                differ,
                "Give the decimal mark: --decimal . or --decimal ,",
            )
    return cells.readings[marks[0]]


def _dates(cells: _Cells, given: str | None, known: str) -> tuple[str, np.ndarray]:
    """A column's date format and its dates. Of two formats, the one that begins as the `known` one does is taken."""
    if cells.values.empty:
        return "", np.array([], dtype="datetime64[us]")
    found = dates.readings(cells.values, given)
    found = {form: days for form, days in found.items() if form[:2] == known[:2]} or found
    readings = list(found.values())
    remedy = f"Give a format such as --date-format %d/%m/%Y{cells.other_kind}"
    if len(readings) > 1:
        raise cells.refuse("holds dates that can be read two ways, such as", readings[0] != readings[1], remedy)
    if not readings:
        odd = ~dates.like_dates(cells.values)
        if odd.any() and not odd.all():
            raise cells.refuse("holds dates, but also", odd, f"Correct or empty such cells. {remedy}")
        raise UserError(f"No one format fits the dates in column {cells.name!r} ({quoted(cells.values, 3)}). {remedy}")
    return next(iter(found.items()))
