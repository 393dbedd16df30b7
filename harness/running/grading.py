"""Scores predictions on a split's test rows. A change here rescores every job, and reruns none."""

from dataclasses import replace
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from harness.cache.provenance import code_fingerprint
from harness.data import own_metric
from harness.data.splits import Split
from harness.data.task import Task
from harness.errors import naming
from harness.results.store.schema import SplitInfo
from harness.scoring import jackknife
from harness.scoring.metric import MetricFailed, Scores, Truth, score

#: The files that decide a score. Those of `data` give the constant's prediction and the jackknife's blocks.
_CODE = (
    *("running/grading", "scoring/metric", "scoring/jackknife", "scoring/metrics/*"),
    *("data/task", "data/splits", "data/targets/*"),
)
#: All jobs on a split share these, for as long as the split and its task are in memory.
_KNOWN: WeakKeyDictionary[Split, WeakKeyDictionary[Task, tuple[Truth, np.ndarray]]] = WeakKeyDictionary()


@cache
def code() -> str:
    """The fingerprint of all that turns predictions into scores."""
    return code_fingerprint(_CODE)


def truth_and_blocks(task: Task, split: Split) -> tuple[Truth, np.ndarray]:
    """What the metrics and the jackknife need of a split's test rows."""
    known = _KNOWN.setdefault(split, WeakKeyDictionary())
    if task not in known:
        known[task] = task.truth_of(split.train, split.test), task.blocks_of(split.test)
    return known[task]


def of_predictions(task: Task, split: Split, predictions: np.ndarray) -> Scores:
    truth, blocks = truth_and_blocks(task, split)
    try:
        scores = score(task.metrics, truth, predictions)
    except MetricFailed as error:
        return Scores(reason=f"on its predictions, {error}", failed=True)
    return replace(scores, jackknife=jackknife.to_text(jackknife.measure(task.metrics, truth, predictions, blocks)))


def of_split(task: Task, split: Split) -> SplitInfo:
    """Its sizes, and the scores of a constant (a failed job's stand-in) and of a simulation's true probabilities."""
    truth, rows = task.truth_of(split.train, split.test), len(split.test)
    with naming(task.name):
        constant = own_metric.checked(task.metrics, truth, truth.constant_predictions(), "one split's test rows")
    # What one more right call adds to kappa.
    step = 1 / rows / float(1 - truth.constant @ truth.constant) if task.target.classes else 0.0
    info = SplitInfo(split.fingerprint, len(split.train), rows, round(step, 8), constant)
    if (true := task.rows.truth) is not None:
        ceiling = of_predictions(task, split, np.column_stack([1 - true, true])[split.test])
        info.ceiling, info.ceiling_jackknife = ceiling.values, ceiling.jackknife
    return info
