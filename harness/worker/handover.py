"""The rows that an adapter gets, and their way to it: Arrow files, which any release of pandas can read."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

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
        )


def take(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    taken = frame.take(rows)
    taken.index = pd.RangeIndex(len(rows))
    return taken


def write_training(folder: Path, training: Training) -> None:
    _write(training.X, folder / "train.arrow")
    if training.side is not None:
        _write(training.side, folder / "side.arrow")
    arrays: dict[str, Any] = {"y": training.y, "groups": training.groups, "lists": training.lists}
    np.savez(folder / "train.npz", **{name: array for name, array in arrays.items() if array is not None})
    (folder / "roles.json").write_text(json.dumps(dict(training.roles)))


def read_training(folder: Path) -> Training:
    side = folder / "side.arrow"
    with np.load(folder / "train.npz") as arrays:
        return Training(
            X=_read(folder / "train.arrow"),
            side=_read(side) if side.exists() else None,
            roles=json.loads((folder / "roles.json").read_text()),
            **arrays,
        )


def write_test(folder: Path, X: pd.DataFrame) -> None:
    """Called only once `fit` has returned."""
    _write(X, folder / "test.partial")
    (folder / "test.partial").rename(folder / "test.arrow")


def await_test(folder: Path) -> pd.DataFrame:
    while not (folder / "test.arrow").exists():
        time.sleep(0.002)
    return _read(folder / "test.arrow")


def _write(frame: pd.DataFrame, path: Path) -> None:
    frame.to_feather(path, compression="uncompressed")


def _read(path: Path) -> pd.DataFrame:
    # Arrow lends some columns read-only, and an adapter may change its rows in place.
    return pd.read_feather(path).copy()
