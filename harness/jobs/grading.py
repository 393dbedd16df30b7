"""Scores predictions on a repeat's test rows. A change here rescores every job, and reruns none."""

import contextlib
import dataclasses
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from harness import files
from harness.fingerprint import fingerprint, of_files
from harness.jobs.plan import Repeat
from harness.scoring import metrics


@cache
def code() -> str:
    """The fingerprint of all that turns predictions into scores."""
    return fingerprint(of_files([Path(__file__), Path(metrics.__file__)]), version("scikit-learn"))


def of_job(repeat: Repeat, folder: Path) -> metrics.Scores:
    """Of the predictions in a job's folder, where the scores are kept too."""
    kept = folder / f"scores-{code()}.json"
    with contextlib.suppress(OSError, ValueError):
        return metrics.Scores(**json.loads(kept.read_bytes()))
    scores = _score(repeat, np.load(folder / "predictions.npy"))
    files.write(kept, json.dumps(dataclasses.asdict(scores)))
    return scores


def of_split(repeat: Repeat) -> dict[str, Any]:
    """Its sizes, and the scores of a constant (a failed job's stand-in) and of a simulation's true probabilities."""
    split, truth = repeat.split, repeat.task.truth
    references = {"constant": np.tile(_shares(repeat), (len(split.test), 1))}
    if truth is not None:
        references["ceiling"] = np.column_stack([1 - truth[split.test], truth[split.test]])
    scores = {name: _score(repeat, probabilities).values for name, probabilities in references.items()}
    # What one more right call adds to kappa.
    step = round(1 / len(split.test) / float(1 - _shares(repeat) @ _shares(repeat)), 8)
    sizes = {"train": len(split.train), "test": len(split.test), "kappa_step": step}
    return {"fingerprint": repeat.fingerprint, **sizes, **scores}


def _score(repeat: Repeat, probabilities: np.ndarray) -> metrics.Scores:
    task, test = repeat.task, repeat.split.test
    return metrics.score(task.y[test], probabilities, _shares(repeat), None if task.lists is None else task.lists[test])


def _shares(repeat: Repeat) -> np.ndarray:
    return np.bincount(repeat.task.y[repeat.split.train]) / len(repeat.split.train)
