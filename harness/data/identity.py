"""Traces a task's rows back to the user's tables: their numbers and ids as they stand there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.data.task import Task
from harness.tables.options import TableOptions
from harness.tables.reading import RawTable


def traced(task: Task, tables: Sequence[RawTable], options: TableOptions) -> Task:
    """The task with the row numbers and ids of its table, and of its given test set if that is the second table."""
    tested = np.asarray(task.rows.folds) == 0 if len(tables) > 1 else np.zeros(len(task.y), dtype=bool)
    named = {*options.identifying, *task.ids}
    numbers, parts = task.row_numbers.copy(), []
    for place, table in enumerate(tables):
        own = tested == place
        ids = _ids(table.frame, named).take(numbers[own]).reset_index(drop=True)
        parts.append(table.with_types(ids) if table.integers else ids)
        # A file's index counts the rows of empty cells too. A DataFrame's may be anything, so its positions count.
        if table.how:
            numbers[own] = table.frame.index.to_numpy()[numbers[own]]
    if len(parts) > 1 and not parts[0].dtypes.equals(parts[1].dtypes):
        # As floats, long ids would run together.
        parts = [part.astype(object) for part in parts]
    return replace(task, row_numbers=numbers, id_values=pd.concat(parts, ignore_index=True))


def _ids(table: pd.DataFrame, named: set[str | None]) -> pd.DataFrame:
    """The named columns, after the levels of the index that have a name of their own."""
    columns = table.columns.map(str)
    levels = (place for place, name in enumerate(table.index.names) if name is not None and str(name) not in columns)
    values = {str(table.index.names[place]): table.index.get_level_values(place).array for place in levels}
    values |= {columns[place]: table.iloc[:, place].array for place in np.flatnonzero(columns.isin(named))}
    return pd.DataFrame(values, index=pd.RangeIndex(len(table)))
