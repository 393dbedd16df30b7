"""How a job's rows get from the harness to the worker, through the job's scratch folder."""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from harness.data.rows import RowData, read_frame, write_frame
from harness.worker.protocol import TEST_ROWS


@dataclass(frozen=True)
class TaskFacts:
    """What an adapter is told besides the training rows."""

    task: str = "binary"
    objective: str = "auc"
    roles: Mapping[str, str] = field(default_factory=dict)
    #: The columns that count days since 1970.
    dates: Sequence[str] = ()
    origins: Mapping[str, str] = field(default_factory=dict)


def write_training(folder: Path, rows: RowData, facts: TaskFacts) -> None:
    rows.save(folder / "train")
    (folder / "facts.json").write_text(json.dumps(asdict(facts)))


def read_facts(folder: Path) -> TaskFacts:
    return TaskFacts(**json.loads((folder / "facts.json").read_text()))


def read_training(folder: Path) -> RowData:
    return RowData.load(folder / "train")


def write_test(folder: Path, X: pd.DataFrame) -> None:
    """Writes the test rows so that they appear all at once. It is called only after `fit` has returned."""
    write_frame(X, folder / "partial")
    (folder / "partial").rename(folder / TEST_ROWS)


def end_test(folder: Path) -> None:
    """Tells a job that predicts in rounds that no more rows follow."""
    (folder / TEST_ROWS).mkdir()


def take_test(folder: Path) -> pd.DataFrame | None:
    """Waits for the next rows to predict, and makes room for further ones. None if no more follow."""
    while not (folder / TEST_ROWS).exists():
        time.sleep(0.002)
    if not any((folder / TEST_ROWS).iterdir()):
        return None
    X = read_frame(folder / TEST_ROWS)
    shutil.rmtree(folder / TEST_ROWS)
    return X
