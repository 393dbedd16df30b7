"""The jobs that fit an adapter or load a saved one, and then predict rows for as long as they are asked."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from harness.adapter import Skip
from harness.cache import builds
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.environment import Interpreter
from harness.data.rows import RowData, take_frame
from harness.data.task import Task
from harness.errors import UserError
from harness.execution import resources
from harness.execution.isolation import interpreter_for
from harness.execution.options import JobOptions
from harness.execution.slot import JobData, Limits, Outcome, Slot
from harness.models.folder import Needs
from harness.models.outline import Outline
from harness.worker.handover import TaskFacts

T = TypeVar("T")
#: Yields rows, is sent their predictions, and ends with a result.
Questions = Generator[pd.DataFrame, np.ndarray, T]
#: A job gets no more than this at a time, so that its deadline and its memory suit a file of any length.
MOST_ROWS, MOST_CELLS = 50_000, 8_000_000
SAVING_REMEDY = "Give the adapter save(folder) and load(folder) methods that keep all that it predicts with."


class JobFailed(UserError):
    """The adapter failed to fit, save, load or predict. The command line exits with 1."""


def slot_for(options: JobOptions, timed: bool = True) -> Slot:
    (allocation,) = resources.allocate(1, options.cores, options.memory)
    return Slot(allocation, timed)


def predictions_of(X: pd.DataFrame) -> Questions[np.ndarray]:
    size, parts = max(1, min(MOST_ROWS, MOST_CELLS // X.shape[1])), []
    for start in range(0, len(X), size):
        parts.append((yield take_frame(X, np.arange(start, min(start + size, len(X))))))
    return np.concatenate(parts)


def interpreter_of(adapter: AdapterSpec) -> Interpreter:
    try:
        return interpreter_for(adapter)
    except (Skip, builds.InstallFailed) as cause:
        raise UserError(f"Adapter {adapter.name} cannot run: {cause}") from None


def stand_in(name: str, needs: Needs) -> AdapterSpec:
    """What takes the adapter's place in a job that loads a saved model."""
    wanted = tuple(map(builds.identify, needs.requirements))
    return AdapterSpec(name, "", "", builds=wanted, may_install=needs.may_install, shipped=needs.shipped)


def fit(
    slot: Slot,
    adapter: AdapterSpec,
    limits: Limits,
    task: Task,
    rows: np.ndarray,
    seed: int,
    save: Path | None,
    questions: Questions[T],
) -> tuple[T, Outcome]:
    """Fits on these rows, saves the model into the folder `save` if there is one, and answers the questions."""
    shuffled = np.random.RandomState(seed).permutation(rows)
    data = JobData.of(task, shuffled, task.kept_whole("grouped"), next(questions), seed % 2**30)
    return _run(slot, adapter, limits, replace(data, save=save), questions)


def load(
    slot: Slot, adapter: AdapterSpec, limits: Limits, outline: Outline, seed: int, model: Path, questions: Questions[T]
) -> tuple[T, Outcome]:
    """Loads the model in a folder, and answers the questions."""
    nothing, facts = RowData(pd.DataFrame(), np.empty(0)), TaskFacts(outline.target.kind, outline.objective)
    data = JobData(nothing, next(questions), seed % 2**30, outline.target, facts, load=model)
    return _run(slot, adapter, limits, data, questions)


def _run(slot: Slot, adapter: AdapterSpec, limits: Limits, data: JobData, questions: Questions[T]) -> tuple[T, Outcome]:
    results: list[T] = []

    def further(predictions: np.ndarray) -> pd.DataFrame | None:
        try:
            return questions.send(predictions)
        except StopIteration as end:
            results.append(end.value)
            return None

    outcome = slot.run(adapter, interpreter_of(adapter), limits, replace(data, further=further))
    if (report := outcome.report).status == "ok":
        return results[0], outcome
    message = f"{adapter.name}: {report.status}: {report.full_message}"
    if "save" in report.seconds and "wait" not in report.seconds and report.status == "error":
        message = f"{adapter.name} was fitted, but cannot be saved: {report.full_message}. {SAVING_REMEDY}"
    raise JobFailed(f"{outcome.log_tail()}\n{message}".lstrip())
