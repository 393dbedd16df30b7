"""A run's test predictions as one table, with the number and the ids of each row."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.data.original import typed_classes
from harness.errors import UserError
from harness.results.store.folder import StoredRun
from harness.results.store.row_folder import RowFolder
from harness.results.store.schema import DatasetInfo, JobRow
from harness.results.store.selection import Names, chosen
from harness.scoring.metrics.losses import log_losses
from harness.tables.columns import spell
from harness.text import counted, id_column_names, notice

T = TypeVar("T")
#: A piece of the table has at most so many cells, however many columns the other datasets add.
_CELLS = 1_000_000
_JOB = {"dataset": pa.string(), "adapter": pa.string(), "budget": pa.float64(), "repeat": pa.int64()}


@dataclass(frozen=True, eq=False)
class _Dataset:
    """The jobs of one dataset in one run whose predictions are wanted."""

    info: DatasetInfo
    rows: RowFolder
    jobs: list[JobRow]


class _Part(NamedTuple):
    """Some of a job's test rows, in the order of the user's table."""

    job: JobRow
    tested: np.ndarray
    y: np.ndarray
    predictions: np.ndarray
    weights: np.ndarray


def table(run: StoredRun, datasets: Names | None = None, adapters: Names | None = None) -> pd.DataFrame:
    """All of `pieces` in one frame."""
    # As floats, long ids with gaps would run together.
    return pa.concat_tables(pieces(run, datasets, adapters)).to_pandas(integer_object_nulls=True)


def frames(run: StoredRun, datasets: Names | None = None, adapters: Names | None = None) -> Iterator[pd.DataFrame]:
    """The `pieces` for a writer. A column has the same dtype in each, even in one where it has gaps or is empty."""

    def dtype(kind: pa.DataType) -> pd.ArrowDtype | None:
        return None if pa.types.is_floating(kind) else pd.ArrowDtype(kind)

    return (piece.to_pandas(types_mapper=dtype) for piece in pieces(run, datasets, adapters))


def pieces(run: StoredRun, datasets: Names | None = None, adapters: Names | None = None) -> Iterator[pa.Table]:
    """The table in pieces with one schema. Missing files are refused at once, and each piece is read when due."""
    wanted = _wanted(run, datasets, adapters)
    own = _merged(_own_columns(one.info) for one in wanted)
    if all(job.budget % 1 == 0 for one in wanted for job in one.jobs):
        own["budget"] = pa.int64()  # As in `scores.csv`.
    ids = [_id_columns(one.rows, own) for one in wanted]
    schema = pa.schema(own | _merged(ids))
    small = (piece for one, its in zip(wanted, ids, strict=True) for piece in _of_dataset(run, one, list(its), schema))
    # Each piece costs a writer some time, and Parquet's some memory until the end.
    return (pa.concat_tables(held).combine_chunks() for held in _batches(small, len, _CELLS // len(schema)))


def _batches(items: Iterable[T], rows_of: Callable[[T], int], most: int) -> Iterator[list[T]]:
    """Puts successive items together, as long as they have no more than `most` rows."""
    held: list[T] = []
    rows = 0
    for item in items:
        if held and rows + rows_of(item) > most:
            yield held
            held, rows = [], 0
        held.append(item)
        rows += rows_of(item)
    yield held


def _wanted(run: StoredRun, datasets: Names | None, adapters: Names | None) -> list[_Dataset]:
    """The chosen jobs that gave predictions. Those that gave none are named."""
    datasets, adapters = chosen("dataset", datasets, run.meta.datasets), chosen("adapter", adapters, run.meta.adapters)
    found: dict[tuple[str, StoredRun], _Dataset] = {}
    left_out = defaultdict[str, list[str]](list)
    for job in (job for job in run.jobs if job.dataset in datasets and job.adapter in adapters):
        part, original = run.origin(job)
        if part.meta.imported or not job.ok:
            why = "imported results have only scores" if part.meta.imported else "they failed or were skipped"
            left_out[why].append(job.adapter)
            continue
        if (job.dataset, part) not in found:
            info = part.meta.datasets[original.dataset]
            found[job.dataset, part] = _Dataset(info, RowFolder.of(part.folder, original.dataset, info), [])
        found[job.dataset, part].jobs.append(job)
    if not found:
        raise UserError(f"There are no predictions: {' and '.join(left_out) or 'none of these jobs has run yet'}.")
    for dataset in found.values():
        _check(run, dataset)
    for why, names in left_out.items():
        notice(f"Left out, as {why}: {counted(len(names), 'job')} of {', '.join(dict.fromkeys(names))}.")
    if not run.finished:
        notice(f"The run is unfinished: it has {len(run.jobs):,} of {counted(run.planned, 'job')}.")
    return list(found.values())


def _check(run: StoredRun, dataset: _Dataset) -> None:
    repeats = {job.repeat for job in dataset.jobs} if dataset.rows.schema() is not None else ()
    shapes = {repeat: tested.shape for repeat in repeats if (tested := dataset.rows.tested(repeat)) is not None}
    for job in dataset.jobs:
        folder = run.folder_of(job)
        if not (predicted := folder.predicted()):
            raise UserError(
                f"The predictions of {job.adapter} on {job.dataset} are not in {folder.run}, and git does not keep "
                "them. Repeat the run's command to make them again."
            )
        if shapes.get(job.repeat) != predicted[0].shape:
            raise UserError(
                f"{folder.run} does not say which rows of {job.dataset} were tested: an earlier release made it, or "
                "files under its jobs folder are gone or damaged. Repeat the run's command, which records them."
            )


def _own_columns(info: DatasetInfo) -> dict[str, pa.DataType]:
    number = pa.float64()
    if info.classes:
        label = pa.array(typed_classes(info.classes)).type
        predicted = {"truth": label, "label": label} | {f"probability_{name}": number for name in info.classes}
    else:
        predicted = {"truth": number, "prediction": number}
    return _JOB | {"row": pa.int64()} | predicted | {"loss": number} | ({"weight": number} if info.weighted else {})


def _id_columns(rows: RowFolder, taken: Collection[str]) -> dict[str, pa.DataType]:
    """The ids' types by their names in the table. As in `predict`, a name that is `taken` gets a prefix."""
    fields = list(rows.schema() or ())[1:]
    return dict(zip(id_column_names([one.name for one in fields], taken), (one.type for one in fields), strict=True))


def _merged(layouts: Iterable[dict[str, pa.DataType]]) -> dict[str, pa.DataType]:
    """The columns of all datasets. One whose type differs between them becomes text."""
    merged: dict[str, pa.DataType] = {}
    for name, kind in (column for layout in layouts for column in layout.items()):
        merged[name] = kind if merged.get(name, kind) == kind else pa.string()
    return merged


def _of_dataset(run: StoredRun, dataset: _Dataset, ids: Sequence[str], schema: pa.Schema) -> Iterator[pa.Table]:
    rows, size = dataset.rows.rows(), max(1, _CELLS // len(schema))
    for parts in _batches(_parts(run, dataset, size), lambda part: len(part.tested), size):
        jobs, *arrays = zip(*parts, strict=True)
        tested, y, predictions, weights = map(np.concatenate, arrays)
        places = np.repeat(np.arange(len(parts)), [len(part.tested) for part in parts])
        columns = {
            name: pa.array([getattr(job, name) for job in jobs]).cast(schema.field(name).type).take(places)
            for name in _JOB
        }
        columns |= zip(["row", *ids], rows.take(tested).columns, strict=True)
        columns |= _predicted(dataset.info, y, predictions)
        columns |= {"weight": pa.array(weights, from_pandas=True)} if dataset.info.weighted else {}
        yield pa.table([_as_type(columns.get(one.name, pa.nulls(len(y))), one.type) for one in schema], schema=schema)


def _parts(run: StoredRun, dataset: _Dataset, size: int) -> Iterator[_Part]:
    tested_in = cache(dataset.rows.tested)
    for job in dataset.jobs:
        folder, tested = run.folder_of(job), tested_in(job.repeat)
        predicted, weights = folder.predicted(), folder.array("weights", needed=dataset.info.weighted)
        assert predicted and tested is not None, "Both were checked."
        order = np.argsort(tested)
        for start in range(0, len(order), size):
            part = order[start : start + size]
            own = np.full(len(part), np.nan) if weights is None else weights[part]
            yield _Part(job, tested[part], predicted[0][part], predicted[1][part], own)


def _predicted(info: DatasetInfo, y: np.ndarray, predictions: np.ndarray) -> dict[str, pa.Array]:
    predictions = np.asarray(predictions, dtype=float)
    if not info.classes:
        return {"truth": pa.array(y), "prediction": pa.array(predictions), "loss": pa.array(abs(predictions - y))}
    classes = pa.array(typed_classes(info.classes))
    return {
        "truth": classes.take(y),
        "label": classes.take(predictions.argmax(axis=1)),
        "loss": pa.array(log_losses(y, predictions) + 0.0),
    } | {f"probability_{name}": pa.array(predictions[:, code]) for code, name in enumerate(info.classes)}


def _as_type(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    # Arrow's own cast would respell True and dates.
    return pa.array([None if value is None else spell(value) for value in values.to_pylist()], kind)
