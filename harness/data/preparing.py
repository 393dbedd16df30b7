"""Checks a `Dataset` and makes a `Task` of it."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from harness.data import copies as repeats
from harness.data import given, leakage, own_metric, roles
from harness.data.dataset import Dataset
from harness.data.given import as_series
from harness.data.rows import RowData, is_one_test_set
from harness.data.targets.target import Target, encode
from harness.data.task import Task
from harness.errors import UserError, naming, unknown
from harness.scoring import metric
from harness.scoring.metric import Metric, Truth
from harness.tables.columns import canonical, frame_of, quoted, safe_names, without
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.limits import check_shape
from harness.tables.options import TASKS, TableOptions
from harness.text import counted


def prepare(name: str, dataset: Dataset, screen: bool = True, keep: Collection[str] = ()) -> Task:
    """Makes a task of a dataset, or raises a `UserError` if it cannot be benchmarked.

    With `screen`, it looks for leaks, and leaves out the columns that look like ids unless it is to `keep` them.
    """
    with naming(name):
        return _prepare(name, dataset, screen, keep)


def _prepare(name: str, dataset: Dataset, screen: bool, keep: Collection[str]) -> Task:
    _check(dataset)
    training_rows, has_test, dataset = len(dataset.X), dataset.test is not None, _with_test_rows(dataset)
    places = np.concatenate([np.arange(training_rows), np.arange(len(dataset.X) - training_rows)])
    weights = None if dataset.weights is None else roles.weights(as_series(dataset.weights))
    used = np.ones(len(dataset.X), dtype=bool) if weights is None else weights != 0
    weightless = [f"Left out, as their weight is 0: {counted(int((~used).sum()), 'row')}."] * (not used.all())
    target, known, y, label_notes, label_warnings = encode(as_series(dataset.y)[used], dataset.positive, dataset.task)
    used[used.copy()] = known
    if has_test:
        given.check_sides(np.asarray(dataset.folds), used)
    rows, strata = slice(None) if used.all() else used, target.strata(y)
    if weights is not None:
        roles.refuse(as_series(dataset.weights), np.isnan(weights) & used, "no weight", "Give 0 to leave one out.")
        weights = weights[rows]
    times = None if dataset.times is None else roles.times(as_series(dataset.times).iloc[rows])
    folds = None if dataset.folds is None else roles.folds(as_series(dataset.folds).iloc[rows])
    X, origins, dates, kind_notes, reading = _features(dataset.X.iloc[rows])
    notes = [*dataset.notes, *weightless, *label_notes, *kind_notes]
    warnings = [*dataset.warnings, *label_warnings]

    def codes(what: str) -> np.ndarray | None:
        values = getattr(dataset, what)
        if values is None:
            return None
        values = as_series(values).iloc[rows]
        if gaps := int(values.isna().sum()):
            notes.append(f"Rows with no value for their {what}, each of which stands alone: {gaps:,}.")
        return roles.group_codes(values)

    # A test file may count its rows afresh.
    counted_once = X[folds < 0] if is_one_test_set(folds) else X
    found = [column for column in leakage.ids(counted_once) if column not in dates] if screen else []
    ids = tuple(origins[column] for column in found if origins[column] not in {*keep, *map(str, dataset.roles)})
    if ids:
        notes.append(f"Left out, as row counters or unique ids: {quoted(ids)}. To keep one, name it in --kinds.")
        origins = {column: origin for column, origin in origins.items() if origin not in ids}
        X = without(X, list(X.columns.difference(list(origins))))
        if X.shape[1] == 0:
            raise UserError(f"The table has no column left to learn from. {notes[-1]}")
    lists = codes("lists")
    groups = lists if dataset.groups is None else codes("groups")
    # An id would hide that two rows are otherwise the same.
    without_ids, copies = without(X, found), None
    if groups is None and times is None:
        copies = _copies(without_ids, strata, codes("copies"), notes if folds is None else [])
    groups = _checked_groups(groups, lists, target, notes)
    side = None if dataset.side is None else _features(dataset.side.iloc[rows])[0]
    truth = None if dataset.truth is None else np.asarray(dataset.truth, dtype=np.float64)[rows]
    if truth is not None and target.kind != "binary":
        raise UserError("truth is the probability of the positive class, and so needs two classes.")
    data = RowData(X, y, groups, lists, copies, side, truth, weights, times, folds)
    if folds is not None:
        given.check_splits(data, target)
        warnings += given.copies_in_test(repeats.row_codes(without_ids), folds)

    main = _main_metric(dataset, target, data, warnings)
    if leaks := leakage.leaks(X, strata, copies if groups is None else groups) if screen else []:
        warnings.append(
            f"Suspected leak: the label can be read almost without error from {quoted(map(origins.get, leaks))}. "
            "Drop any column that is not known before the outcome."
        )
    safe = {origin: column for column, origin in origins.items()}
    return Task(
        name=name,
        rows=data,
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
        screened=screen,
        row_numbers=places[rows],
    )


def _with_test_rows(dataset: Dataset) -> Dataset:
    """The dataset with its given test set, if it has one, as further rows."""
    if (test := given.as_dataset(dataset.test)) is None:
        return dataset
    with naming("the test set"):
        if not isinstance(test, Dataset):
            raise UserError(f"It must be (X, y) or a Dataset, not {type(test).__name__}.")
        _check(test)
    return given.joined(dataset, test)


def _main_metric(dataset: Dataset, target: Target, rows: RowData, warnings: list[str]) -> Metric:
    main = own_metric.find(dataset.metric or target.main_metric(rows.lists is not None))
    if mismatch := main.mismatch(target.kind, rows.y):
        numbered = "regression" in main.tasks and len(target.classes) > 2 and all(map(str.isdecimal, target.classes))
        raise UserError(f"{mismatch} Choose another --metric{', or give --task regression' * numbered}.")
    main, doubts = own_metric.tried(main, Truth(rows.y, target.constant(rows.y), rows.lists, rows.weights))
    warnings += doubts
    return main


def _checked_groups(
    groups: np.ndarray | None, lists: np.ndarray | None, target: Target, notes: list[str]
) -> np.ndarray | None:
    """The groups that a split keeps whole. Refuses groups that allow no split, and lists that allow no ranking."""
    if groups is not None and groups.max() == 0:
        raise UserError("All rows are in one group or list, so none can be set aside for testing.")
    if groups is None or lists is None:
        return groups
    if target.kind != "binary":
        found = f"has {len(target.classes)}" if target.classes else "is a number"
        raise UserError(f"Ranking within lists needs two classes, but the target {found}.")
    if lists.max() + 1 == len(lists):
        raise UserError("Every list has a single row, so there is nothing to rank. Choose the column that rows share.")
    return groups if lists is groups else _keeping_lists_whole(groups, lists, notes)


def _copies(X: pd.DataFrame, y: np.ndarray, declared: np.ndarray | None, notes: list[str]) -> np.ndarray | None:
    """The codes of the rows that a split keeps together, if any. A note says what becomes of repeated rows."""
    codes = repeats.row_codes(X) if declared is None else declared
    if not (repeated := len(y) - codes.max() - 1):
        return None
    if declared is None and (codes.max() == 0 or repeats.are_natural(X, y, codes)):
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
    for what in ("y", "groups", "lists", "copies", "truth", "weights", "times", "folds", "side"):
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
    if dataset.task not in (None, *TASKS):
        raise unknown("task", str(dataset.task), TASKS)
    if absent := set(map(str, dataset.roles)) - set(map(str, X.columns)):
        raise unknown("column in roles", min(absent), map(str, X.columns))


def _features(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str], tuple[str, ...], list[str], Reading]:
    """The canonical frame, its columns' original names, those that were dates, notes, and how it was read."""
    original = [str(name) for name in frame.columns]
    names = safe_names(original)
    frame, notes, reading = assign_kinds(frame, TableOptions())
    columns = [canonical(column) for _, column in frame.items()]
    dates = tuple(name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype.kind == "M")
    origins = dict(zip(names, original, strict=True))
    return frame_of(columns, names, pd.RangeIndex(len(frame))), origins, dates, notes, reading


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
