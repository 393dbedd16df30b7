"""Reads the columns that say how rows are split and weighed: groups, lists, times, folds and weights."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.errors import UserError
from harness.tables import parsing
from harness.tables.columns import as_category, canonical, quoted
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.options import ROLES, TableOptions

MAX_FOLDS = 100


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
    kinds = {options.weight: "numeric"} if options.weight else {}
    if options.time and options.kinds.get(options.time) not in ("numeric", "date"):
        kinds |= _time_kind(options.time, frame[options.time])
    removed = {*options.drop, *(name for field, name in named.items() if field != "times")}
    untyped = frame.drop(columns=list(removed - {options.time, options.weight}), errors="ignore")
    typed, notes, reading = assign_kinds(
        untyped, replace(options, kinds={**options.kinds, **kinds}), usual_decimal, known
    )
    roles = {field: (typed if field in ("times", "weights") else frame)[name] for field, name in named.items()}
    return Columns(typed.drop(columns=list(removed), errors="ignore"), roles, notes, reading)


def group_codes(values: pd.Series) -> np.ndarray:
    """One code per value, and one of its own for each row without a value."""
    codes = pd.factorize(values)[0].astype(np.int64)
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes


def weights(values: pd.Series) -> np.ndarray:
    """The weights as floats, with NaN for a gap. Refuses negative ones."""
    frame = assign_kinds(values.to_frame("weights"), TableOptions(kinds={"weights": "numeric"}))[0]
    numbers = frame["weights"].to_numpy(np.float64, na_value=np.nan)
    refuse(values, numbers < 0, "a negative weight", "Weights must be 0 or more.")
    refuse(values, np.isinf(numbers), "an infinite weight", "Correct them.")
    if not (numbers > 0).any():
        raise UserError("No row has a weight above 0.")
    return numbers


def times(values: pd.Series) -> np.ndarray:
    """The times as numbers, which for dates count days since 1970. Refuses gaps."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    typed = assign_kinds(values.to_frame("times"), TableOptions(kinds=_time_kind("times", values)))[0]["times"]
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
    keys = names.to_numpy(object) if np.isnan(numbers[~trains]).any() else numbers
    codes = np.full(len(names), -1)
    codes[~trains] = np.unique(keys[~trains], return_inverse=True)[1]
    if len(set(codes)) < 2:
        raise UserError(f"The folds are all {quoted(names)}, so no row can be tested apart from training.")
    if codes.max() >= MAX_FOLDS:
        raise UserError(f"There are {codes.max() + 1:,} folds, and the limit is {MAX_FOLDS}. Did you mean --group?")
    return codes[category.codes]


def refuse(values: pd.Series, bad: np.ndarray, fault: str, remedy: str) -> None:
    """Raises a `UserError` that counts the `bad` rows and names the first, if there are any."""
    if bad.any():
        first = values.index[bad.argmax()] if values.index.dtype.kind == "i" else bad.argmax()
        column = f" in {values.name!r}" if isinstance(values.name, str) else ""
        raise UserError(f"Rows with {fault}{column}: {bad.sum():,}, first in data row {first + 1}. {remedy}")


def _time_kind(name: str, column: pd.Series) -> dict[str, str]:
    """The kind to read a column of times as, unless its dtype orders it already. 11.2024 is a month."""
    if column.dtype.kind in "biufmM" or getattr(column.dtype, "ordered", False):
        return {}
    values = pd.Series(as_category(column).categories, dtype="string[pyarrow]").str.strip()
    values = values[~values.str.lower().isin(parsing.GAPS)]
    if values.empty or parsing.durations(values) is not None:
        return {name: "numeric"}
    if parsing.matches(values, r"(0?[1-9]|1[0-2])\.(19|20)\d\d").all():
        return {name: "date"}
    if np.mean(~np.isnan(np.fmin(parsing.numbers(values, "."), parsing.numbers(values, ",")))) >= 0.8:
        return {name: "numeric"}
    if not values.str.contains(r"\d").any():
        raise UserError(f"Times must be dates or numbers, but {name!r} holds {quoted(values, 3)}.")
    return {name: "date"}
