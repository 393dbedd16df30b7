"""Trains one adapter on all labelled rows, and scores new ones."""

import numpy as np
import pandas as pd

from harness.cache.adapter_spec import AdapterSpec
from harness.data.new_rows import NewRows
from harness.data.rows import take_frame
from harness.data.task import Task
from harness.errors import UserError
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import JobData, Limits, Outcome, Slot


def training_rows(task: Task) -> np.ndarray:
    """All labelled rows but those of a given test set, which are kept for judging the model."""
    folds = task.rows.folds
    return np.flatnonzero(folds < 0) if folds is not None and folds.max() == 0 else np.arange(len(task.y))


def fit_and_predict(
    task: Task, X: pd.DataFrame, adapter: AdapterSpec, limits: Limits, seed: int, slot: Slot
) -> tuple[Outcome, np.ndarray | None]:
    """Runs one job, and gives its outcome and its predictions in the order of `X`."""
    runtime = AdapterRuntime(adapter)
    if (report := runtime.probe(slot, limits)).status != "ok":
        raise UserError(f"Adapter {adapter.name} cannot run: {report.full_message}")
    random = np.random.RandomState(seed)
    train, test = random.permutation(training_rows(task)), random.permutation(len(X))
    data = JobData.of(task, train, task.kept_whole("grouped"), take_frame(X, test), seed % 2**30)
    outcome = runtime.run(slot, limits, data)
    return outcome, None if outcome.predictions is None else outcome.predictions[np.argsort(test)]


def table(task: Task, new: NewRows, predictions: np.ndarray, threshold: float | None) -> pd.DataFrame:
    """The output of `predict`: the id columns, and then the predictions."""
    columns = _class_columns(task, new, predictions, threshold) if task.target.classes else {"prediction": predictions}
    ids = new.ids.rename(columns={name: f"input_{name}" for name in columns})
    return pd.concat([ids, pd.DataFrame(columns)], axis=1)


def _class_columns(
    task: Task, new: NewRows, probabilities: np.ndarray, threshold: float | None
) -> dict[str, np.ndarray]:
    """Each class's probability, and a rank within each list or a label."""
    columns = {f"probability_{label}": probabilities[:, code] for code, label in enumerate(task.target.classes)}
    if new.lists is not None:
        # 1 for the likeliest positive of each list. Tied rows keep their order.
        by_list = pd.Series(probabilities[:, -1]).groupby(new.lists)
        columns["rank"] = by_list.rank(method="first", ascending=False).to_numpy(int)
    if new.lists is None or threshold is not None:
        codes = probabilities.argmax(axis=1) if threshold is None else (probabilities[:, 1] >= threshold).astype(int)
        columns["label"] = np.array(task.target.classes)[codes]
    return columns
