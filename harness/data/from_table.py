"""Makes a task of a table and of what the user says about its columns."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.data import given, identity, roles
from harness.data.dataset import Dataset
from harness.data.preparing import prepare
from harness.data.targets import classes, numbers
from harness.data.task import Task
from harness.errors import UserError, naming, unknown
from harness.options import flag
from harness.tables.columns import as_category, quoted
from harness.tables.dates import like_serial_dates
from harness.tables.kinds import Reading
from harness.tables.options import ROLES, TableOptions
from harness.tables.reading import RawTable, of_frame, read


def to_task(name: str, table: RawTable, options: TableOptions, source: str) -> Task:
    """A task whose features are all columns but the target, the dropped ones and those with a role other than time."""
    with naming(name):
        test = _test_table(options, table.frame.columns)
        dataset, reading = _training_set(table, options, test)
    task = prepare(name, replace(dataset, source=source), keep=options.kept)
    tables = [replace(one, frame=one.numbered(options.roles)) for one in (table, test) if one]
    task = identity.traced(task, tables, options)
    declared = bool(options.task) or isinstance(dataset.y.dtype, pd.CategoricalDtype)  # type: ignore[union-attr]
    summary = f"Read {source}{', ' if table.how else ''}{table.how}: {_outline(task, options)}."
    return replace(task, notes=(summary, *task.notes, *_doubts(task, options, declared)), reading=reading)


def _outline(task: Task, options: TableOptions) -> str:
    """A table's rows, features and target in one line."""
    labels = task.target.classes
    target = f"positive class {labels[1]!r}" if len(labels) == 2 else f"{len(labels)} classes"
    target = target if labels else f"regression from {task.y.min():g} to {task.y.max():g}"
    features = ", ".join(f"{count:,} {kind}" for kind, count in Counter(task.kinds.values()).most_common())
    return f"{len(task.y):,} rows; features: {features}; target {options.target!r}, {target}"


def _doubts(task: Task, options: TableOptions, declared: bool) -> Iterator[str]:
    """Notes on what may have been misread. `declared` is whether the user has said what kind the target is."""
    labels = task.target.classes
    if len(labels) > 2 and all(label.isdecimal() for label in labels) and not declared:
        yield "The target's numbers are taken as classes. If they are amounts: --task regression"
    numeric = {column: values.to_numpy() for column, values in task.X.items() if task.kinds[column] == "numeric"}
    serial = (column for column, values in numeric.items() if like_serial_dates(values[~np.isnan(values)]))
    if doubtful := [task.origins[name] for name in serial if task.origins[name] not in options.kinds]:
        yield f"Read as numbers, but may be a spreadsheet's dates: {quoted(doubtful)}. If so: --kinds NAME=date"
    if empty := [task.origins[column] for column, values in task.X.items() if values.isna().all()]:
        yield f"Empty in every row: {quoted(empty)}."


def with_options(name: str, dataset: Dataset, options: TableOptions, screen: bool = True) -> Task:
    """The task of a dataset that is defined in code, with what the user says about its columns, classes and metric."""
    with naming(name):
        if isinstance(options.test, str | Path | pd.DataFrame):
            raise UserError("--test is for tables. A dataset that is defined in code takes Dataset(test=(X, y)).")
        test = given.as_dataset(dataset.test if options.test is None else options.test)
        tables = [RawTable(one.X) for one in (dataset, test) if isinstance(one, Dataset)]
        if isinstance(test, Dataset):
            with naming("the test set"):
                test = _with_columns(test, options)
        dataset = replace(_with_columns(dataset, options), test=test)
        if options.positive is not None:
            if dataset.truth is not None:
                raise UserError("A simulation has its own positive class. Leave out --positive.")
            dataset = replace(dataset, positive=options.positive)
    dataset = replace(dataset, metric=options.metric or dataset.metric, task=options.task or dataset.task)
    return identity.traced(prepare(name, dataset, screen, keep=options.kept), tables, options)


def _with_columns(dataset: Dataset, options: TableOptions) -> Dataset:
    """Applies the options that name columns of `X`."""
    named = replace(options, target=None).columns
    if not named or not isinstance(dataset.X, pd.DataFrame):
        return dataset
    _check_named(named, X := dataset.X.rename(columns=str))
    columns = roles.separate(X, options)
    left = {column: role for column, role in dataset.roles.items() if str(column) in columns.X or str(column) not in X}
    return replace(dataset, X=columns.X, roles=left, **columns.roles)


def _check_named(named: Iterable[str], frame: pd.DataFrame) -> None:
    for column in (column for column in named if column not in frame.columns):
        raise unknown("column", column, frame.columns)


def _training_set(table: RawTable, options: TableOptions, test: RawTable | None) -> tuple[Dataset, Reading]:
    frame = table.numbered(options.roles)
    if options.target is None:
        raise UserError(f"Name the column to predict with --target. The columns are {quoted(frame.columns, 30)}.")
    only_in_test = set(options.drop).intersection(test.frame.columns) if test else set()
    _check_named((column for column in options.columns if column not in only_in_test), frame)
    if options.target in (*options.roles[1:], *options.drop):
        raise UserError(f"The target {options.target!r} cannot also be dropped, or have another role.")
    y, kind = frame[options.target], options.kinds.get(options.target)
    task = options.task or {"category": "classification", "numeric": "regression"}.get(kind or "")
    task = "regression" if numbers.is_continuous(y, options.positive, task) else "classification"
    dataset, reading = _dataset(replace(table, frame=frame), replace(options, task=task))
    if test is None:
        return dataset, reading
    test = replace(test, frame=test.numbered(options.roles))
    if options.target not in test.frame or not _has_label(test.frame[options.target]).any():
        raise UserError(f"The test set has no labels in {options.target!r}. For unlabelled rows, use `predict`.")
    for option in ROLES:
        if (column := getattr(options, option)) is not None and column not in test.frame:
            raise UserError(f"The test set lacks {column!r}, which {flag(option)} names. Add that column to it.")
    given.check_columns(*(one.columns.drop(list(options.drop), errors="ignore") for one in (frame, test.frame)))
    with naming("the test set"):
        alike = replace(options, task=task, kinds={**options.kinds, **given.kinds_of(dataset.X)})
        return replace(dataset, test=_dataset(test, alike, reading)[0]), reading


def _test_table(options: TableOptions, columns: Iterable[str]) -> RawTable | None:
    if options.test is None:
        return None
    if isinstance(options.test, pd.DataFrame):
        return of_frame(options.test, {*columns, *options.columns})
    if not isinstance(options.test, str | Path):
        raise UserError(f"The test set of a table must be a file or a DataFrame, not {type(options.test).__name__}.")
    path, wanted = Path(options.test).expanduser(), {*columns, *options.columns}
    if options.sheet or options.header not in (None, "none"):
        # The training file's sheet and header line need not be this file's.
        with contextlib.suppress(UserError):
            if options.target in (table := read(path, options, wanted)).frame:
                return table
        options = replace(options, sheet=None, header="none" if options.header == "none" else None)
    return read(path, options, wanted)


def _has_label(labels: pd.Series) -> np.ndarray:
    return labels.notna().to_numpy() if labels.dtype.kind in "biuf" else classes.named(labels)[0].codes >= 0


def _dataset(table: RawTable, options: TableOptions, known: Reading | None = None) -> tuple[Dataset, Reading]:
    """The dataset of a table whose columns are checked, and whose `options.task` is settled."""
    frame, target, regression = table.frame, str(options.target), options.task == "regression"
    if frame.empty:
        raise UserError("The table has no rows.")
    y = frame[target]
    if options.kinds.get(target) == "category" and not regression:
        y = pd.Series(as_category(y), index=frame.index)
    # A total or a remark under the table has no label, and must not decide a column's kind.
    labelled, total = numbers.labelled(y) if regression else (_has_label(y), False)
    if not labelled.any():
        raise UserError("The target is empty in every row.")
    others = frame.drop(columns=target)
    X, fields, notes, reading = roles.separate(
        others if labelled.all() else others[labelled], options, table.usual_decimal, known
    )
    if regression:
        fields["y"] = pd.Series(numbers.parsed(y[labelled], options, table.usual_decimal, reading), index=X.index)
        notes += ["The last row is the total of the others, and so counts as having no label."] * total
    fields = {"y": y} | {name: _spread(values, labelled, frame.index) for name, values in (fields | {"X": X}).items()}
    settled = {"positive": options.positive, "metric": options.metric, "task": options.task, "notes": tuple(notes)}
    return Dataset(**fields, **settled), reading


def _spread(values: Any, labelled: np.ndarray, index: pd.Index) -> Any:
    """Puts empty rows back in the places of the unlabelled ones, for `prepare` to count."""
    if labelled.all():
        return values
    # As floats, long ids would run together.
    exact = values.astype("Int64") if values.ndim == 1 and values.dtype.kind == "i" else values
    return exact.set_axis(labelled.nonzero()[0]).reindex(range(len(index))).set_axis(index)
