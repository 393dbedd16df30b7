"""Scores predictions on a split's test rows. A change here rescores every job, and reruns none."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from harness.data import own_metric
from harness.data.splits import Split
from harness.data.task import Task
from harness.errors import naming
from harness.fingerprint import fingerprint, of_files
from harness.locations import PACKAGE
from harness.results.store.schema import SplitInfo
from harness.scoring.metric import MetricFailed, Scores, score


@cache
def code() -> str:
    """The fingerprint of all that turns predictions into scores."""
    files = [Path(__file__), PACKAGE / "scoring" / "metric.py", *PACKAGE.glob("scoring/metrics/*.py")]
    return fingerprint(of_files(files), version("scikit-learn"))


def of_predictions(task: Task, split: Split, predictions: np.ndarray) -> Scores:
    try:
        return score(task.metrics, task.truth_of(split.train, split.test), predictions)
    except MetricFailed as error:
        return Scores(reason=f"on its predictions, {error}", failed=True)


def of_split(task: Task, split: Split) -> SplitInfo:
    """Its sizes, and the scores of a constant (a failed job's stand-in) and of a simulation's true probabilities."""
    truth, rows = task.truth_of(split.train, split.test), len(split.test)
    with naming(task.name):
        constant = own_metric.checked(task.metrics, truth, truth.constant_predictions(), "one split's test rows")
    # What one more right call adds to kappa.
    step = 1 / rows / float(1 - truth.constant @ truth.constant) if task.target.classes else 0.0
    info = SplitInfo(split.fingerprint, len(split.train), rows, round(step, 8), constant)
    if (true := task.rows.truth) is not None:
        info.ceiling = of_predictions(task, split, np.column_stack([1 - true, true])[split.test]).values
    return info
