"""Makes a task of a table and of what the user says about its columns."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from harness.data.dataset import Dataset
from harness.data.preparing import prepare
from harness.data.targets import classes
from harness.data.task import Task
from harness.errors import UserError, naming, unknown
from harness.tables.columns import as_category, kind_of, quoted
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.options import TableOptions
from harness.tables.parsing import like_serial_dates
from harness.tables.reading import RawTable


def to_task(name: str, table: RawTable, options: TableOptions, source: str) -> Task:
    """A task whose features are all columns but the target, the group, the list and the dropped ones."""
    with naming(name):
        dataset, reading = _dataset(table, options, source)
    task = prepare(name, dataset, keep=options.kinds)
    kinds = Counter("date" if column in task.dates else kind_of(values) for column, values in task.X.items())
    labels = task.target.classes
    described = f"positive class {labels[1]!r}" if len(labels) == 2 else f"{len(labels)} classes"
    summary = (
        f"Read {source}{', ' if table.how else ''}{table.how}: {len(task.y):,} rows; "
        f"features: {', '.join(f'{count:,} {kind}' for kind, count in kinds.most_common())}; "
        f"target {options.target!r}, {described}."
    )
    notes = [summary, *task.notes]
    numbers = task.X.select_dtypes("number").drop(columns=list(task.dates))
    serial = (column for column, values in numbers.items() if like_serial_dates(values.dropna().to_numpy()))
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
    labelled = classes.named(y)[0].codes >= 0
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


def with_options(name: str, dataset: Dataset, options: TableOptions, screen: bool = True) -> Task:
    """The task of a dataset that is defined in code, with what the user says about its columns, classes and metric."""
    moved = [column for column in (options.group, options.rank_within, *options.drop) if column is not None]
    with naming(name):
        if (moved or options.kinds) and isinstance(dataset.X, pd.DataFrame):
            X = dataset.X.rename(columns=str)
            for column in (column for column in (*moved, *options.kinds) if column not in X.columns):
                raise unknown("column", column, X.columns)
            dataset = replace(
                dataset,
                X=assign_kinds(X.drop(columns=moved), options)[0],
                groups=dataset.groups if options.group is None else X[options.group],
                lists=dataset.lists if options.rank_within is None else X[options.rank_within],
                roles={column: role for column, role in dataset.roles.items() if str(column) not in moved},
            )
        if options.positive is not None:
            if dataset.truth is not None:
                raise UserError("A simulation has its own positive class. Leave out --positive.")
            dataset = replace(dataset, positive=options.positive)
    return prepare(name, replace(dataset, metric=options.metric or dataset.metric), screen, keep=options.kinds)
