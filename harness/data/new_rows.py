"""Brings unlabelled rows into the form of a task's features."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.data.leakage import ID_NAME
from harness.data.roles import group_codes
from harness.data.task import Task
from harness.errors import UserError, naming
from harness.tables import reading
from harness.tables.columns import as_category, canonical, kind_of, quoted, spelt_as
from harness.tables.kinds import assign_kinds
from harness.tables.options import TableOptions


class NewRows(NamedTuple):
    """Unlabelled rows, in their file's order."""

    #: The columns that identify a row, as text.
    ids: pd.DataFrame
    X: pd.DataFrame
    lists: np.ndarray | None


def read(task: Task, path: Path, options: TableOptions) -> NewRows:
    """Reads new rows from a table file with the columns that the task was made of."""
    features = set(task.origins.values())
    table = reading.read(path, options, features.union(options.columns))
    frame = table.numbered(options.roles)
    if task.rows.lists is not None and options.rank_within not in frame.columns:
        if options.rank_within is None:
            raise UserError(f"{task.name} ranks within lists. Name their column in {path.name} with --rank-within.")
        raise UserError(f"{path.name} lacks the column {options.rank_within!r}, within which rows are ranked.")
    named = {options.group, options.rank_within, *options.drop, *task.ids}
    extra = set(frame.columns) - features - {options.target}
    ids = [name for name in frame.columns if name in named or (name in extra and ID_NAME.search(name))]
    if not ids and len(frame):
        # Only its position then says which row a prediction is for, so a row of empty cells must keep its place.
        frame = frame.reindex(range(frame.index[-1] + 1))
    lists = None if task.rows.lists is None else frame[options.rank_within]
    return conform(task, frame[ids], replace(table, frame=frame), lists, options, path)


def conform(
    task: Task, ids: pd.DataFrame, table: reading.RawTable, lists: Any, options: TableOptions, path: Path
) -> NewRows:
    """Gives new rows the task's columns and kinds. A category that the task has not seen becomes unknown."""
    frame = table.frame.rename(columns=str)
    if absent := [name for name in task.origins.values() if name not in frame.columns]:
        raise UserError(f"{path.name} lacks columns that {task.name} has: {quoted(absent, 10)}. Add them.")
    if frame.empty:
        raise UserError(f"{path.name} has no rows.")
    if len(ids) != len(frame) or (lists is not None and len(lists) != len(frame)):
        raise UserError(f"The ids, features and lists read from {path.name} differ in length.")
    kinds = {task.origins[name]: "date" if name in task.dates else kind_of(known) for name, known in task.X.items()}
    with naming(path.name):
        frame = assign_kinds(frame[list(kinds)], replace(options, kinds=kinds), table.usual_decimal, task.reading)[0]
    columns = {}
    for name, known in task.X.items():
        values = canonical(frame[task.origins[name]])
        if kind_of(known) == "category":
            columns[name] = spelt_as(values, known.cat.categories).set_categories(known.cat.categories)
        else:
            columns[name] = values.astype(known.dtype)
    rows = pd.RangeIndex(len(frame))
    text = {name: as_category(column).astype("string").fillna("") for name, column in ids.items()}
    codes = None if lists is None else group_codes(pd.Series(lists))
    return NewRows(pd.DataFrame(text, index=rows), pd.DataFrame(columns, index=rows), codes)


def surprises(task: Task, X: pd.DataFrame) -> Iterator[str]:
    """Notices about columns and rows that are unknown far more often than in training."""
    rise = X.isna().mean() - task.X.isna().mean()
    if names := [task.origins[name] for name in rise.index[rise > 0.5]]:
        yield f"In most new rows these columns are empty or hold unseen categories: {quoted(names)}."
    gaps, usual = X.isna().sum(axis=1), task.X.isna().sum(axis=1).max()
    if len(rows := np.flatnonzero((gaps > usual) & (gaps >= X.shape[1] / 2))):
        yield f"Scored, although mostly empty, as a total or a row of units is: the new rows {quoted(rows + 1)}."
