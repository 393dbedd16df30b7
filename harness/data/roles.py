"""Reads the columns that say how rows are split and weighed: groups, lists, times, folds and weights."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.errors import UserError
from harness.tables import dates, parsing
from harness.tables.columns import as_category, canonical, quoted, spell, without
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.options import ROLES, TableOptions

MAX_FOLDS = 100
#: The index of a column that joins the training rows and a test set: whether a row is tested, and its place there.
JOINED_INDEX = ["in the test set", "data row"]
#: Frameworks hold the weights in 32-bit floats.
_HEAVIEST = 1e30
#: About so many rows decide how a column of times is spelt.
_SAMPLE = 2000


class Columns(NamedTuple):
    """A table's typed features, and the columns with a role, by their fields in a `Dataset`."""

    X: pd.DataFrame
    roles: dict[str, Any]
    notes: list[str]
    reading: Reading


def separate(
    frame: pd.DataFrame, options: TableOptions, usual_decimal: str | None = ".", known: Reading | None = None
) -> Columns:
    """Takes the dropped columns and those with a role out of a frame, and types the rest. A time stays a feature."""
    named = {field: name for option, field in ROLES.items() if (name := getattr(options, option)) is not None}
    kinds = {**options.kinds, **({options.weight: "numeric"} if options.weight else {})}
    removed = {*options.drop, *(name for field, name in named.items() if field != "times")}
    untyped = frame.drop(columns=list(removed - {options.time, options.weight}), errors="ignore")
    if options.time and (given := kinds.pop(options.time, None)) == "numeric":
        kinds[options.time] = given
    elif options.time:
        untyped[options.time], kind = _as_times(options.time, frame[options.time], options.date_format)
        kinds |= {options.time: given} if given == "date" else kind
    typed, notes, reading = assign_kinds(untyped, replace(options, kinds=kinds), usual_decimal, known)
    roles = {field: (typed if field in ("times", "weights") else frame)[name] for field, name in named.items()}
    return Columns(without(typed, removed), roles, notes, reading)


def group_codes(values: pd.Series) -> np.ndarray:
    """One code per value, and one of its own for each row without a value."""
    codes = pd.factorize(values)[0].astype(np.int64)
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes


def weights(values: pd.Series) -> np.ndarray:
    """The weights as floats, with NaN for a gap. Refuses negative ones."""
    name = values.name if isinstance(values.name, str) else "weights"
    typed = assign_kinds(values.to_frame(name), TableOptions(weight=name, kinds={name: "numeric"}))[0][name]
    numbers = canonical(typed) if typed.dtype.kind == "m" else typed.to_numpy(np.float64, na_value=np.nan)
    refuse(values, numbers < 0, "a negative weight", "Weights must be 0 or more.")
    refuse(values, numbers > _HEAVIEST, f"a weight above {_HEAVIEST:g}", "Correct them, or scale all weights down.")
    if not (numbers > 0).any():
        raise UserError("No row has a weight above 0.")
    return numbers


def times(values: pd.Series) -> np.ndarray:
    """The times as numbers, which for dates count days since 1970. Refuses gaps."""
    name = values.name if isinstance(values.name, str) else "times"
    column, kinds = _as_times(name, values, None)
    typed = assign_kinds(column.to_frame(name), TableOptions(time=name, kinds=kinds))[0][name]
    if isinstance(typed.dtype, pd.CategoricalDtype):
        typed = typed.cat.codes.where(typed.notna())
    numbers = canonical(typed).astype(np.float64)
    refuse(values, np.isnan(numbers), "no time", "They are neither past nor future: fill them in, or remove them.")
    return numbers


def folds(values: pd.Series) -> np.ndarray:
    """Each row's fold from 0 on, in the order of the values, and -1 for a row that always trains."""
    category = as_category(values)
    names = pd.Series(category.categories, dtype="string[pyarrow]").str.strip().str.lower()
    refuse(values, np.append(names == "", True).astype(bool)[category.codes], "no fold", "Give -1 to always train.")
    numbers = parsing.numbers(names, ".")
    trains, tests = parsing.matches(names, "train(ing)?") | (numbers == -1), parsing.matches(names, "test(ing)?")
    # Beside a part that is named the test set, a validation part is the adapter's to use.
    trains = ~tests if trains.any() and tests.any() else trains
    # Fold10 comes after Fold9.
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in names]
    keys = np.array(padded, dtype=object) if np.isnan(numbers[~trains]).any() else numbers
    codes = np.full(len(names), -1)
    codes[~trains] = np.unique(keys[~trains], return_inverse=True)[1]
    if len(set(codes)) < 2:
        raise UserError(f"The folds are all {quoted(names)}, so no row can be tested apart from training.")
    if codes.max() >= MAX_FOLDS:
        raise UserError(f"There are {codes.max() + 1:,} folds, and the limit is {MAX_FOLDS}. Did you mean --group?")
    return codes[category.codes]


def row_numbers(index: pd.Index) -> np.ndarray:
    """Each row's place in its table, from 0. A file's index keeps that across the blank rows that were left out."""
    return index.to_numpy() if index.dtype.kind == "i" else np.arange(len(index))


def refuse(values: pd.Series, bad: np.ndarray, fault: str, remedy: str) -> None:
    """Raises a `UserError` that counts the `bad` rows and names the first, if there are any."""
    if bad.any():
        joined = values.index.names == JOINED_INDEX
        tested, first = values.index[bad.argmax()] if joined else (False, row_numbers(values.index)[bad.argmax()])
        column = f" in {values.name!r}" if isinstance(values.name, str) else ""
        raise UserError(
            f"{'the test set: ' * bool(tested)}Rows with {fault}{column}: {bad.sum():,}, "
            f"first in data row {first + 1}. {remedy}"
        )


def _as_times(name: str, column: pd.Series, date_format: str | None) -> tuple[pd.Series, dict[str, str]]:
    """A column of times, and the kind to read it as unless its dtype orders it already."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.start_time, {}
    if column.dtype.kind in "bmM" or getattr(column.dtype, "ordered", False):
        return column, {}
    filled = column.dropna()
    sample = filled.iloc[:: len(filled) // _SAMPLE + 1]
    if is_number := column.dtype.kind in "iuf":
        sample = _digits(sample)
    values = pd.Series(as_category(sample).categories, dtype="string[pyarrow]").str.strip()
    values = values[~parsing.gaps(values)]
    if values.empty or parsing.durations(values) is not None:
        return column, {name: "numeric"}
    if (date_format and dates.have_format(values, date_format)) or dates.out_of_order_as_numbers(values):
        return _digits(column) if is_number else column, {name: "date"}
    if np.mean(~np.isnan(parsing.under_either_mark(values))) >= 0.8:
        return column, {name: "numeric"}
    if not values.str.contains(r"\d").any():
        raise UserError(f"Times must be dates or numbers, but {name!r} holds {quoted(values, 3)}.")
    return column, {name: "date"}


def _digits(numbers: pd.Series) -> pd.Series:
    """Numbers as they stood in a file, if they were dates: 3.202 was the month 3.2020."""
    spelt = {
        value: f"{value:.4f}" if value % 1 and round(value, 4) == value else spell(value)
        for value in set(numbers.dropna())
    }
    return numbers.astype(object).map(spelt)
