"""Checks a `Dataset` and makes a `Task` of it."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from harness.data import copies as repeats
from harness.data import leakage
from harness.data.dataset import Dataset
from harness.data.rows import RowData
from harness.data.targets.target import encode
from harness.data.task import Task
from harness.errors import UserError, naming, unknown
from harness.scoring import metric
from harness.tables.columns import canonical, quoted, safe_names
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.limits import check_shape
from harness.tables.options import TableOptions


def prepare(name: str, dataset: Dataset, screen: bool = True, keep: Collection[str] = ()) -> Task:
    """Makes a task of a dataset, or raises a `UserError` if it cannot be benchmarked.

    With `screen`, it looks for leaks, and leaves out the columns that look like ids unless it is to `keep` them.
    """
    with naming(name):
        return _prepare(name, dataset, screen, keep)


def _prepare(name: str, dataset: Dataset, screen: bool, keep: Collection[str]) -> Task:
    _check(dataset)
    target, known, y, label_notes, label_warnings = encode(_series(dataset.y), dataset.positive)
    rows, strata = slice(None) if known.all() else known, target.strata(y)
    X, origins, dates, kind_notes, reading = _features(dataset.X.iloc[rows])
    notes = [*dataset.notes, *label_notes, *kind_notes]
    warnings = [*dataset.warnings, *label_warnings]

    def codes(what: str) -> np.ndarray | None:
        values = getattr(dataset, what)
        if values is None:
            return None
        values = _series(values).iloc[rows]
        if gaps := int(values.isna().sum()):
            notes.append(f"Rows with no value for their {what}, each of which stands alone: {gaps:,}.")
        return group_codes(values)

    found = [column for column in leakage.ids(X) if column not in dates] if screen else []
    ids = tuple(origins[column] for column in found if origins[column] not in {*keep, *map(str, dataset.roles)})
    if ids:
        notes.append(f"Left out, as row counters or unique ids: {quoted(ids)}. To keep one, name it in --kinds.")
        origins = {column: origin for column, origin in origins.items() if origin not in ids}
        X = X[list(origins)]
        if X.shape[1] == 0:
            raise UserError(f"The table has no column left to learn from. {notes[-1]}")
    lists = codes("lists")
    groups = lists if dataset.groups is None else codes("groups")
    copies = None
    if groups is None:
        # An id would hide that two rows are otherwise the same.
        copies = _copies(X.drop(columns=found, errors="ignore"), strata, codes("copies"), notes)
    elif groups.max() == 0:
        raise UserError("All rows are in one group or list, so none can be set aside for testing.")
    elif lists is not None and lists is not groups:
        groups = _keeping_lists_whole(groups, lists, notes)
    if lists is not None and len(target.classes) > 2:
        raise UserError(f"Ranking within lists needs two classes, but the target has {len(target.classes)}.")
    if lists is not None and lists.max() + 1 == len(y):
        raise UserError("Every list has a single row, so there is nothing to rank. Choose the column that rows share.")

    main = metric.find(dataset.metric or target.main_metric(lists is not None))
    if target.kind not in main.tasks:
        raise UserError(
            f"{main.name} needs two classes, but the target has {len(target.classes)}. Choose another --metric."
        )
    if leaks := leakage.leaks(X, strata, copies if groups is None else groups) if screen else []:
        warnings.append(
            f"Suspected leak: the label can be read almost without error from {quoted(map(origins.get, leaks))}. "
            "Drop any column that is not known before the outcome."
        )
    safe = {origin: column for column, origin in origins.items()}
    side = None if dataset.side is None else _features(dataset.side.iloc[rows])[0]
    truth = None if dataset.truth is None else np.asarray(dataset.truth, dtype=np.float64)[rows]
    return Task(
        name=name,
        rows=RowData(X, y, groups, lists, copies, side, truth),
        target=target,
        metric=main,
        metrics=tuple(({one: metric.find(one) for one in target.recorded} | {main.name: main}).values()),
        roles={safe[str(column)]: role for column, role in dataset.roles.items()},
        source=dataset.source,
        notes=tuple(notes),
        warnings=tuple(warnings),
        origins=origins,
        dates=dates,
        ids=ids,
        reading=reading,
    )


def group_codes(values: pd.Series) -> np.ndarray:
    """One code per value, and one of its own for each row without a value."""
    codes = pd.factorize(values)[0].astype(np.int64)
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes


def _copies(X: pd.DataFrame, y: np.ndarray, given: np.ndarray | None, notes: list[str]) -> np.ndarray | None:
    """The codes of the rows that a split keeps together, if any. A note says what becomes of repeated rows."""
    codes = repeats.row_codes(X) if given is None else given
    if not (repeated := len(y) - codes.max() - 1):
        return None
    if given is None and (codes.max() == 0 or repeats.are_natural(X, y, codes)):
        notes.append(
            f"Rows that repeat another: {repeated:,}. Few distinct values explain that, so they are split freely."
        )
        return None
    notes.append(f"Rows that repeat another: {repeated:,}. Such copies are kept together, unless --split is random.")
    return codes


def _check(dataset: Dataset) -> None:
    X = dataset.X
    for what, frame in (("X", X), ("side", X if dataset.side is None else dataset.side)):
        if not isinstance(frame, pd.DataFrame):
            raise UserError(f"{what} must be a pandas DataFrame, not {type(frame).__name__}.")
    if not len(X):
        raise UserError("The table has no rows.")
    if not X.shape[1]:
        raise UserError("The table has no column left to learn from.")
    check_shape(*X.shape)
    for what in ("y", "groups", "lists", "copies", "truth", "side"):
        values = getattr(dataset, what)
        if values is None and what != "y":
            continue
        shape = (len(values),) if isinstance(values, list | tuple) else np.shape(values)
        if shape[:1] != (len(X),) or (len(shape) > 1 and what != "side"):
            raise UserError(f"{what} needs one value for each of the {len(X):,} rows of X, but has the shape {shape}.")
        index = values.index if isinstance(values, pd.Series | pd.DataFrame) else X.index
        if not index.equals(X.index) and index.is_unique and index.isin(X.index).all():
            raise UserError(
                f"{what} has the index of X in another order, and rows are matched by position. "
                f"Pass {what}.loc[X.index] to match them by index, or reset both indexes."
            )
    if absent := set(map(str, dataset.roles)) - set(map(str, X.columns)):
        raise unknown("column in roles", min(absent), map(str, X.columns))


def _series(values: Any) -> pd.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind in "SU":
        values = values.astype(object)
    return pd.Series(values)


def _features(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str], tuple[str, ...], list[str], Reading]:
    """The canonical frame, its columns' original names, those that were dates, notes, and how it was read."""
    original = [str(name) for name in frame.columns]
    names = safe_names(original)
    frame, notes, reading = assign_kinds(frame, TableOptions())
    columns = {name: canonical(column) for name, (_, column) in zip(names, frame.items(), strict=True)}
    dates = tuple(name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype.kind == "M")
    origins = dict(zip(names, original, strict=True))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(frame))), origins, dates, notes, reading


def _keeping_lists_whole(groups: np.ndarray, lists: np.ndarray, notes: list[str]) -> np.ndarray:
    """Joins groups that share a list: half a list is easier to rank than a whole one."""
    if pd.Series(groups).groupby(lists).nunique().max() == 1:
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = groups.max() + lists.max() + 2
    links = coo_array((np.ones(len(groups)), (groups, lists + groups.max() + 1)), shape=(size, size))
    count, component = connected_components(links, directed=False)
    if count == 1:
        raise UserError("The lists cut across the groups, so no split can keep both whole. Leave out the groups.")
    notes.append(f"Groups that share a list are kept together, which leaves {count:,} of {groups.max() + 1:,}.")
    return pd.factorize(component[groups])[0].astype(np.int64)
