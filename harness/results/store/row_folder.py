"""Which rows of a dataset its splits test, and their ids. Ids are private, so they lie under `jobs`."""

import contextlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from harness import atomic
from harness.fingerprint import fingerprint
from harness.results.store.job_folder import JOBS
from harness.results.store.schema import DatasetInfo
from harness.tables.columns import spell


@dataclass(frozen=True)
class RowFolder:
    """One dataset's rows in one run. They belong to no job, which stays valid when an id or a row number changes."""

    path: Path
    #: The fingerprint of each repeat's split.
    splits: tuple[str, ...]

    @classmethod
    def of(cls, run: Path, dataset: str, info: DatasetInfo) -> Self:
        name = fingerprint(dataset, info.labels, info.features)
        return cls(run / JOBS / ".rows" / name, tuple(split.fingerprint for split in info.splits))

    def write_rows(self, numbers: np.ndarray, ids: pd.DataFrame) -> None:
        """Keeps the number in the user's table and the ids of each of the task's rows, in place of earlier ones."""
        columns = [pa.array(numbers, pa.int64()), *(_as_arrow(column) for _, column in ids.items())]
        table, buffer = pa.table(columns, ["row", *map(str, ids.columns)]), io.BytesIO()
        with pa.ipc.new_file(buffer, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
            file.write_table(table)
        self.path.mkdir(parents=True, exist_ok=True)
        atomic.write(self._rows_path, buffer.getvalue())

    def write_split(self, repeat: int, test: np.ndarray) -> None:
        """Keeps the places of a repeat's test rows among the task's rows, in the order of the predictions."""
        np.save(buffer := io.BytesIO(), test.astype(np.min_scalar_type(test.max())))
        atomic.write(self._split_path(repeat), buffer.getvalue())

    def schema(self) -> pa.Schema | None:
        """The columns of `rows`, or None if they are absent or damaged."""
        with contextlib.suppress(OSError, pa.ArrowException), pa.OSFile(str(self._rows_path)) as file:
            return pa.ipc.open_file(file).schema
        return None

    def rows(self) -> pa.Table:
        """For each of the task's rows: its number, and then its ids."""
        with pa.OSFile(str(self._rows_path)) as file:
            return pa.ipc.open_file(file).read_all()

    def tested(self, repeat: int) -> np.ndarray | None:
        """What `write_split` kept, or None if that is absent or damaged. It is read from disk only when it is used."""
        with contextlib.suppress(OSError, ValueError, EOFError):
            return np.load(self._split_path(repeat), mmap_mode="r")
        return None

    @property
    def _rows_path(self) -> Path:
        return self.path / "rows.arrow"

    def _split_path(self, repeat: int) -> Path:
        return self.path / f"{self.splits[repeat]}.npy"


def _as_arrow(column: pd.Series) -> pa.Array:
    """The column in its own type, or as text if its values have no one type that every reader knows."""
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        values = pa.array(column, from_pandas=True)
        kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
        if not pa.types.is_nested(kind) and not isinstance(kind, pa.BaseExtensionType):
            return values.cast(kind)
    texts = column.astype(object).map(lambda value: spell(value).encode(errors="replace"), na_action="ignore")
    return pa.array(texts.astype(object), pa.large_string(), from_pandas=True)
