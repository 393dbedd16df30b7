"""Makes a task of a table and of what the user says about its columns."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from harness.data import labels
from harness.data.columns import as_category, kind_of, quoted
from harness.data.dataset import Dataset
from harness.data.files import RawTable
from harness.data.kinds import Reading, assign_kinds
from harness.data.options import TableOptions
from harness.data.spellings import like_serial_dates
from harness.data.task import Task, prepare
from harness.errors import UserError, unknown


def to_task(name: str, table: RawTable, options: TableOptions, source: str) -> Task:
    """The target, group, list and dropped columns are not features."""
    try:
        dataset, reading = _dataset(table, options, source)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    task = prepare(name, dataset, keep=options.kinds)
    kinds = Counter("date" if column in task.dates else kind_of(values) for column, values in task.X.items())
    classes = f"positive class {task.classes[1]!r}" if len(task.classes) == 2 else f"{len(task.classes)} classes"
    summary = (
        f"Read {source}{', ' if table.how else ''}{table.how}: {len(task.y):,} rows; "
        f"features: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}; "
        f"target {options.target!r}, {classes}."
    )
    notes = [summary, *task.notes]
    numbers = task.X.select_dtypes("number").items()
    serial = (
        name for name, values in numbers if name not in task.dates and like_serial_dates(values.dropna().to_numpy())
    )
    if doubtful := [task.origins[name] for name in serial if task.origins[name] not in options.kinds]:
        notes.append(f"Read as numbers, but may be a spreadsheet's dates: {quoted(doubtful)}. If so: --kinds NAME=date")
    if empty := [task.origins[column] for column, values in task.X.items() if values.isna().all()]:
        notes.append(f"Empty in every row: {quoted(empty)}.")
    return replace(task, notes=tuple(notes), reading=reading)


def _dataset(table: RawTable, options: TableOptions, source: str) -> tuple[Dataset, Reading]:
    frame = table.numbered(options.roles)
    if options.target is None:
        raise UserError(f"Name the column to predict with --target. The columns are {quoted(frame.columns, 30)}.")
    others = [name for name in (options.group, options.rank_within, *options.drop) if name is not None]
    for column in options.columns:
        if column not in frame.columns:
            raise unknown("column", column, frame.columns)
    if options.target in others:
        raise UserError(f"The target {options.target!r} cannot also be dropped, a group or a list.")
    if frame.empty:
        raise UserError("The table has no rows.")

    y = frame[options.target]
    if options.kinds.get(options.target) == "category":
        y = pd.Series(as_category(y), index=frame.index)
    # A total or a remark under the table has no label, and must not decide a column's kind.
    labelled = labels.named(y)[0].codes >= 0
    X = frame.drop(columns=[options.target, *others])
    X, notes, reading = assign_kinds(X if labelled.all() else X[labelled], options, table.usual_decimal)
    if not labelled.all():
        # They come back empty, for `prepare` to count.
        X = X.set_axis(labelled.nonzero()[0]).reindex(range(len(frame))).set_axis(frame.index)
    dataset = Dataset(
        X,
        y,
        positive=options.positive,
        metric=options.metric,
        groups=None if options.group is None else frame[options.group],
        lists=None if options.rank_within is None else frame[options.rank_within],
        source=source,
        notes=tuple(notes),
    )
    return dataset, reading


def with_options(dataset: Dataset, options: TableOptions) -> Dataset:
    """A dataset that is defined in code, with what the user says about its columns, its classes and its metric."""
    X, moved = dataset.X, [name for name in (options.group, options.rank_within, *options.drop) if name is not None]
    if (moved or options.kinds) and isinstance(X, pd.DataFrame):
        X = X.rename(columns=str)
        for column in (column for column in (*moved, *options.kinds) if column not in X.columns):
            raise unknown("column", column, X.columns)
        dataset = replace(
            dataset,
            X=assign_kinds(X.drop(columns=moved), options)[0],
            groups=dataset.groups if options.group is None else X[options.group],
            lists=dataset.lists if options.rank_within is None else X[options.rank_within],
            roles={name: role for name, role in dataset.roles.items() if str(name) not in moved},
        )
    if options.positive is not None:
        if dataset.truth is not None:
            raise UserError("A simulation has its own positive class. Leave out --positive.")
        dataset = replace(dataset, positive=options.positive)
    return replace(dataset, metric=options.metric or dataset.metric)
