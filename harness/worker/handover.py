"""The rows that an adapter gets, and their way to it: NumPy and Arrow files, which any release of pandas can read."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from harness.worker.protocol import TEST_ROWS

if TYPE_CHECKING:
    from harness.data.task import Task


@dataclass(frozen=True, eq=False)
class Training:
    """All that `fit` is told."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None
    lists: np.ndarray | None = None
    side: pd.DataFrame | None = None
    roles: Mapping[str, str] = field(default_factory=dict)
    #: The columns that count days since 1970.
    dates: Sequence[str] = ()
    #: What to optimise with two classes.
    objective: str = "auc"

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, groups: np.ndarray | None) -> Training:
        """Nothing in it shows where a row stood in its file: the index is new, and so are the codes."""
        return cls(
            X=take(task.X, rows),
            y=task.y[rows],
            groups=None if groups is None else pd.factorize(groups[rows])[0],
            lists=None if task.lists is None else pd.factorize(task.lists[rows])[0],
            side=None if task.side is None else take(task.side, rows),
            roles=task.roles,
            dates=task.dates,
            objective=task.objective,
        )


def take(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    taken = frame.take(rows)
    taken.index = pd.RangeIndex(len(rows))
    return taken


def write_training(folder: Path, training: Training) -> None:
    _write(training.X, folder / "train")
    if training.side is not None and training.side.shape[1]:
        _write(training.side, folder / "side")
    arrays: dict[str, Any] = {"y": training.y, "groups": training.groups, "lists": training.lists}
    np.savez(folder / "train.npz", **{name: array for name, array in arrays.items() if array is not None})
    facts = {"roles": dict(training.roles), "dates": list(training.dates), "objective": training.objective}
    (folder / "facts.json").write_text(json.dumps(facts))


def read_training(folder: Path) -> Training:
    side = folder / "side"
    with np.load(folder / "train.npz") as arrays:
        return Training(
            X=_read(folder / "train"),
            side=_read(side) if side.exists() else None,
            **json.loads((folder / "facts.json").read_text()),
            **arrays,
        )


def write_test(folder: Path, X: pd.DataFrame) -> None:
    """Called only once `fit` has returned."""
    _write(X, folder / "partial")
    (folder / "partial").rename(folder / TEST_ROWS)


def await_test(folder: Path) -> pd.DataFrame:
    while not (folder / TEST_ROWS).exists():
        time.sleep(0.002)
    return _read(folder / TEST_ROWS)


def _write(frame: pd.DataFrame, folder: Path) -> None:
    """Floats go as whole arrays: Arrow converts column by column, which takes a third of a second on a wide table."""
    formats = np.array([dtype.name if dtype in (np.float32, np.float64) else "arrow" for dtype in frame.dtypes])
    folder.mkdir()
    (folder / "columns.json").write_text(json.dumps(dict(zip(frame.columns, formats, strict=True))))
    for name in set(formats):
        part = frame.loc[:, formats == name]
        if name == "arrow":
            part.to_feather(folder / name, compression="uncompressed")
        else:
            np.save(folder / name, part.to_numpy())


def _read(folder: Path) -> pd.DataFrame:
    formats = pd.Series(json.loads((folder / "columns.json").read_text()))
    parts = [
        # A copy, since Arrow lends some columns read-only, and an adapter may change its rows in place.
        pd.read_feather(folder / name).copy()
        if name == "arrow"
        else pd.DataFrame(np.load(folder / f"{name}.npy"), columns=formats.index[formats == name], copy=False)
        for name in formats.unique()
    ]
    return parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)[formats.index]
