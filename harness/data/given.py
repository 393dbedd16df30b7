"""Joins a given test set to its training rows, and checks the splits that a user gives."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data import roles
from harness.data.dataset import Dataset
from harness.data.rows import RowData, is_one_test_set
from harness.data.targets.target import Target
from harness.errors import UserError, naming
from harness.tables.columns import as_category, is_untyped, kind_of, quoted, spelt_as
from harness.tables.kinds import assign_kinds
from harness.tables.options import TableOptions


def as_dataset(test: Any) -> Any:
    """A test set of the form `(X, y)` as a `Dataset`, and anything else as it is."""
    return Dataset(*test) if isinstance(test, tuple | list) and len(test) == 2 else test


def check_columns(training: pd.Index, test: pd.Index) -> None:
    """Refuses a test set whose columns are not those of the training rows. Their order is free."""
    odd = {"lacks": training.difference(test, sort=False), "also has": test.difference(training, sort=False)}
    if faults := [f"{verb} {quoted(names, 10)}" for verb, names in odd.items() if len(names)]:
        raise UserError(f"The test set {' and '.join(faults)}. Give both the same columns, or --drop the others.")


def kinds_of(X: pd.DataFrame) -> dict[str, str]:
    """The kind of each column of a typed frame."""
    return {name: "date" if column.dtype.kind == "M" else kind_of(column) for name, column in X.items()}


def joined(training: Dataset, test: Dataset) -> Dataset:
    """One dataset whose fold 0 is the test set. The training rows alone decide each column's kind."""
    if training.folds is not None:
        raise UserError("Give either a test set or folds, not both.")
    X, other = training.X.rename(columns=str), test.X.rename(columns=str)
    check_columns(X.columns, other.columns)
    if not other.columns.equals(X.columns) and not (X.columns.is_unique and other.columns.is_unique):
        raise UserError("Columns that share a name must stand in the same order in the test set. Rename them.")
    X, notes, reading = assign_kinds(X, TableOptions())
    with naming("the test set"):
        other = other if other.columns.equals(X.columns) else other[X.columns]
        other = assign_kinds(other, TableOptions(kinds=kinds_of(X)), known=reading)[0]
    columns = [_stacked(X.iloc[:, i], other.iloc[:, i]) for i in range(X.shape[1])]
    folds = np.repeat([-1, 0], [len(X), len(other)])
    places = np.concatenate([roles.row_numbers(part.index) for part in (X, other)])
    index = pd.MultiIndex.from_arrays([folds == 0, places], names=roles.JOINED_INDEX)
    fields: dict[str, Any] = {"X": pd.concat(columns, axis=1).set_axis(X.columns, axis=1), "copies": None}
    for field in ("y", "groups", "lists", "weights", "times", "truth"):
        ours, theirs = getattr(training, field), getattr(test, field)
        if (ours is None) != (theirs is None):
            raise UserError(f"Only one of the training rows and the test set has {field}. Give them to both.")
        if ours is not None:
            fields[field] = _stacked(as_series(ours), as_series(theirs)).set_axis(index)
    if training.side is not None:
        fields["side"] = training.side.reset_index(drop=True).reindex(range(len(X) + len(other)))
    return replace(training, **fields, folds=folds, test=None, notes=(*training.notes, *notes, *test.notes))


def check_sides(folds: np.ndarray, used: np.ndarray) -> None:
    """Refuses a joined dataset in which no row of the training rows or of the test set is `used`."""
    if not used[folds < 0].any():
        raise UserError("No training row has both a label and a weight above 0.")
    if not used[folds == 0].any():
        raise UserError("No row of the test set has both a label and a weight above 0.")


def as_series(values: Any) -> pd.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind in "SU":
        values = values.astype(object)
    return pd.Series(values)


def check_splits(rows: RowData, target: Target) -> None:
    """Refuses given splits that cut a group, test an unseen class, or train on the future."""
    folds = rows.folds
    assert folds is not None
    single = is_one_test_set(folds)
    if rows.groups is not None and (cut := int((pd.Series(folds).groupby(rows.groups).nunique() > 1).sum())):
        noun, option = ("Lists", "--rank-within") if rows.groups is rows.lists else ("Groups", "--group")
        where = "in both training and the test set" if single else "in more than one fold"
        raise UserError(f"{noun} with rows {where}: {cut:,}. Keep each on one side, or leave out {option}.")
    for fold in range(folds.max() + 1):
        if unseen := target.unseen(rows.y[folds != fold]):
            holder = "The test set" if single else "One fold"
            raise UserError(f"{holder} has classes that no training row has: {quoted(unseen)}. Move or remove them.")
    if rows.times is not None and not single:
        raise UserError("Given folds train on each other, and so on the future. Leave out --time or --fold-column.")
    if rows.times is not None and (early := int((rows.times[folds == 0] <= rows.times[folds < 0].max()).sum())):
        raise UserError(
            f"Test rows that are no later than the last training row: {early:,}. Remove them, or leave out --time."
        )


def copies_in_test(codes: np.ndarray, folds: np.ndarray) -> list[str]:
    """A line that counts the test rows which have the code of one of their training rows, if there are any."""
    spread = pd.Series(folds).groupby(codes).transform("nunique").to_numpy() > 1
    count, tested = int((spread & (folds >= 0)).sum()), int((folds >= 0).sum())
    return [f"Test rows that are copies of training rows: {count:,} of {tested:,}."] * bool(count)


def _stacked(first: pd.Series, second: pd.Series) -> pd.Series:
    """One column of the two, in which the second's values are spelt as the first spells them."""
    parts, kinds = [first, second], {first.dtype.kind, second.dtype.kind}
    if kinds == {"M"}:
        parts = [pd.to_datetime(part, utc=True) for part in parts]
    elif kinds <= set("iuf") and first.dtype != second.dtype:
        # As floats, long ids would run together.
        parts = [part.astype("float64" if "f" in kinds else "Int64") for part in parts]
    elif first.dtype != second.dtype or (is_untyped(first.dtype) and not isinstance(first.dtype, pd.PeriodDtype)):
        known = as_category(first)
        both = pd.api.types.union_categoricals([known, spelt_as(as_category(second), known.categories)])
        return pd.Series(both if isinstance(first.dtype, pd.CategoricalDtype) else both.astype(object), name=first.name)
    return pd.concat(parts, ignore_index=True)
