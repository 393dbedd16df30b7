"""Scores predictions on a split's test rows. A change here rescores every job, and reruns none."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from harness.data.splits import Split
from harness.data.task import Task
from harness.fingerprint import fingerprint, of_files
from harness.locations import PACKAGE
from harness.results.store.schema import SplitInfo
from harness.scoring.metric import Scores, score


@cache
def code() -> str:
    """The fingerprint of all that turns predictions into scores."""
    files = [Path(__file__), PACKAGE / "scoring" / "metric.py", *PACKAGE.glob("scoring/metrics/*.py")]
    return fingerprint(of_files(files), version("scikit-learn"))


def of_predictions(task: Task, split: Split, predictions: np.ndarray) -> Scores:
    return score(task.metrics, task.truth_of(split.train, split.test), predictions)


def of_split(task: Task, split: Split) -> SplitInfo:
    """Its sizes, and the scores of a constant (a failed job's stand-in) and of a simulation's true probabilities."""
    shares, rows = task.target.constant(task.y[split.train]), len(split.test)
    constant = of_predictions(task, split, np.tile(shares, (rows, 1))).values
    # What one more right call adds to kappa.
    info = SplitInfo(
        split.fingerprint, len(split.train), rows, round(1 / rows / float(1 - shares @ shares), 8), constant
    )
    if (truth := task.rows.truth) is not None:
        info.ceiling = of_predictions(task, split, np.column_stack([1 - truth, truth])[split.test]).values
    return info
