"""Brings new rows into the form of a task's features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data.features import Column, Features
from harness.data.leakage import ID_NAME
from harness.data.roles import group_codes
from harness.errors import UserError, naming
from harness.tables import reading
from harness.tables.columns import canonical, quoted, spell, spelt_as
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.options import TableOptions


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows to predict, in their file's order."""

    #: The columns that identify a row, with the types that they came with.
    typed_ids: pd.DataFrame
    X: pd.DataFrame
    lists: np.ndarray | None
    #: The columns of the labels and the weights, as far as the file has them.
    outcomes: reading.RawTable
    #: How the file's doubtful spellings were settled.
    reading: Reading

    @property
    def ids(self) -> pd.DataFrame:
        """The columns that identify a row, as text."""
        text = {
            name: column.astype(object).where(column.notna(), "").map(spell) for name, column in self.typed_ids.items()
        }
        return pd.DataFrame(text, index=self.X.index, dtype="string")


def read(features: Features, given: Path | pd.DataFrame, options: TableOptions) -> NewRows:
    """Reads new rows from a table, or a table file, with the columns that the task was made of."""
    origins = set(features.origins.values())
    wanted = origins.union(options.columns, features.ids)
    if isinstance(given, Path):
        path, table = given, reading.read(given, options, wanted)
    else:
        path, table = Path("The table"), reading.of_frame(given, wanted)
    frame = table.numbered(options.roles)
    if features.ranked and options.rank_within not in frame.columns:
        if options.rank_within is None:
            raise UserError(f"{features.name} ranks within lists. Name the new rows' list column with --rank-within.")
        raise UserError(f"{path.name} lacks the column {options.rank_within!r}, within which rows are ranked.")
    named = {*options.identifying, *features.ids}
    extra = set(frame.columns) - origins - {options.target}
    ids = [name for name in frame.columns if name in named or (name in extra and ID_NAME.search(name))]
    if not ids and len(frame) and isinstance(given, Path):
        # Only its position then says which row a prediction is for, so a row of empty cells must keep its place.
        frame = frame.reindex(range(frame.index[-1] + 1))
    lists = frame[options.rank_within] if features.ranked else None
    return conform(features, table.with_types(frame[ids]), replace(table, frame=frame), lists, options, path)


def conform(
    features: Features, ids: pd.DataFrame, table: reading.RawTable, lists: Any, options: TableOptions, path: Path
) -> NewRows:
    """Gives new rows the task's columns and kinds. A category that the task has not seen becomes unknown."""
    frame = table.frame.rename(columns=str)
    kinds = {column.origin: column.kind for column in features.columns}
    if absent := [name for name in kinds if name not in frame.columns]:
        raise UserError(f"{path.name} lacks columns that {features.name} has: {quoted(absent, 10)}. Add them.")
    if frame.empty:
        raise UserError(f"{path.name} has no rows.")
    if len(ids) != len(frame) or (lists is not None and len(lists) != len(frame)):
        raise UserError(f"The ids, features and lists read from {path.name} differ in length.")
    with naming(path.name):
        typed, _, found = assign_kinds(
            frame[list(kinds)], replace(options, kinds=kinds), table.usual_decimal, features.reading
        )
        columns = {column.name: _values(column, typed[column.origin]) for column in features.columns}
    rows = pd.RangeIndex(len(frame))
    codes = None if lists is None else group_codes(pd.Series(lists))
    outcomes = replace(table, frame=frame.loc[:, frame.columns.isin([options.target, options.weight])])
    return NewRows(ids.set_axis(rows), pd.DataFrame(columns, index=rows), codes, outcomes, found)


def surprises(features: Features, X: pd.DataFrame, found: Reading | None = None) -> Iterator[str]:
    """Notices about columns and rows that are unknown far more often than in training, and dates in another order."""
    unknown = X.isna()
    shares = unknown.mean()
    if names := [column.origin for column in features.columns if shares[column.name] - column.unknown > 0.5]:
        yield f"In most new rows these columns are empty or hold unseen categories: {quoted(names)}."
    gaps = unknown.sum(axis=1)
    if len(rows := np.flatnonzero((gaps > features.most_unknown) & (gaps >= X.shape[1] / 2))):
        yield f"Scored, although mostly empty, as a total or a row of units is: the new rows {quoted(rows + 1)}."
    for name, form in found.dates.items() if found else ():
        if {form[:2], (known := features.reading.dates.get(name, ""))[:2]} == {"%d", "%m"}:
            yield f"The dates in {name!r} are read as {form}, although those in training were {known}."


def _values(column: Column, typed: pd.Series) -> Any:
    values = canonical(typed)
    if column.kind == "category":
        known = pd.Index(column.categories, dtype=object)
        return spelt_as(values, known, one_by_one=True).set_categories(known)
    return values if column.kind == "text" else values.astype(column.dtype)
