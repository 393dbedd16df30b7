"""Everything that has one entry per row, and its files: NumPy and Arrow, which any release of pandas can read."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeGuard

import numpy as np
import pandas as pd

from harness.fingerprint import fingerprint

#: The fields in which only the equality of values means something.
_CODES = ("groups", "lists", "copies")


@dataclass(frozen=True, eq=False)
class RowData:
    """The parts of a `Dataset` that have one entry per row, with classes, groups, lists and copies as codes."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None
    lists: np.ndarray | None = None
    #: Identical rows, where there are some and a split should keep them together.
    copies: np.ndarray | None = None
    side: pd.DataFrame | None = None
    truth: np.ndarray | None = None
    weights: np.ndarray | None = None
    #: Numbers, which for dates count days since 1970.
    times: np.ndarray | None = None
    #: The repeat that tests each row, or -1 for a row that always trains.
    folds: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """These rows, with a new index and new codes, so that nothing shows where a row stood in its file."""
        taken: dict[str, Any] = {
            name: take_frame(values, rows) if isinstance(values, pd.DataFrame) else values[rows]
            for name, values in self._present().items()
        }
        return type(self)(**taken | {name: pd.factorize(taken[name])[0] for name in taken.keys() & _CODES})

    def fingerprint(self, *fields: str, extra: tuple[Any, ...] = ()) -> str:
        """A fingerprint of the named fields' values, and of any `extra` JSON values."""
        # Stored runs have an absent frame as an empty text, and an absent array as no bytes.
        absent: dict[str, bytes | str] = {name: "" if name == "side" else b"" for name in fields}
        parts = absent | {name: _hashable(values) for name, values in self._present().items() if name in fields}
        return fingerprint(*parts.values(), *extra)

    def save(self, folder: Path) -> None:
        """Writes a new folder, which `load` reads."""
        folder.mkdir()
        for name, values in self._present().items():
            if not isinstance(values, pd.DataFrame):
                np.save(folder / name, values)
            elif values.shape[1]:
                write_frame(values, folder / name)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**{path.stem: read_frame(path) if path.is_dir() else np.load(path) for path in folder.iterdir()})

    def _present(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if values is not None}


def is_one_test_set(folds: np.ndarray | None) -> TypeGuard[np.ndarray]:
    """Whether these `RowData.folds` are a given test set, which is fold 0, and its training rows."""
    return folds is not None and bool(folds.max() == 0)


def take_frame(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """The rows at these positions, numbered from 0."""
    taken = frame.take(rows)
    taken.index = pd.RangeIndex(len(rows))
    return taken


def write_frame(frame: pd.DataFrame, folder: Path) -> None:
    """Writes a frame to a new folder. Floats go as whole arrays: Arrow takes a third of a second on a wide table."""
    formats = np.array([dtype.name if dtype in (np.float32, np.float64) else "arrow" for dtype in frame.dtypes])
    folder.mkdir()
    (folder / "columns.json").write_text(json.dumps(dict(zip(frame.columns, formats, strict=True))))
    for name in set(formats):
        part = frame if all(formats == name) else frame.loc[:, formats == name]
        if name == "arrow":
            part.to_feather(folder / name, compression="uncompressed")
        else:
            np.save(folder / name, part.to_numpy())


def read_frame(folder: Path) -> pd.DataFrame:
    formats = pd.Series(json.loads((folder / "columns.json").read_text()))
    parts = [
        # A copy, since Arrow lends some columns read-only, and an adapter may change its rows in place.
        pd.read_feather(folder / name).copy()
        if name == "arrow"
        else pd.DataFrame(np.load(folder / f"{name}.npy"), columns=formats.index[formats == name], copy=False)
        for name in formats.unique()
    ]
    return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)[formats.index]


def _hashable(values: np.ndarray | pd.DataFrame) -> bytes | str:
    if isinstance(values, pd.DataFrame):
        return fingerprint([_column_fingerprint(column) for _, column in values.items()])
    return values.tobytes()


def _column_fingerprint(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return fingerprint(column.name, "category", column.cat.categories.tolist(), column.array.codes.tobytes())
    if isinstance(column.dtype, pd.StringDtype):
        return fingerprint(column.name, "text", column.to_numpy(object, na_value=None).tolist())
    values = column.to_numpy()
    # NaN has many bit patterns, and processors differ in the one they produce.
    return fingerprint(column.name, values.dtype.str, np.where(np.isnan(values), np.nan, values).tobytes())
