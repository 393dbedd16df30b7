"""Asks an OpenML server for suites, tasks and tables, through the official client."""

import contextlib
import logging
import tempfile
import warnings
from collections.abc import Iterator
from functools import partialmethod
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from msgspec import Struct

from harness.data.download import RETRIES, TIMEOUT, Unavailable, describe_failure
from harness.data.roles import MAX_FOLDS
from harness.tables.columns import as_category
from harness.tables.limits import check_shape

#: Seconds to connect, and of silence afterwards. OpenML makes a task's splits only when it is asked for them.
_TIMEOUT = (TIMEOUT[0], 45)


class NoAnswer(Unavailable):
    """The server could not be reached at all."""


class TaskCard(Struct):
    """What is known of a task before its table is downloaded."""

    dataset: int
    name: str
    target: str
    #: "binary", "multiclass" or "regression".
    kind: str
    #: Without the target, and without those that OpenML marks as row ids or to ignore.
    columns: int


@contextlib.contextmanager
def connected(server: str, folder: Path) -> Iterator[None]:
    """Points the client at a server, with a cache in this folder that lasts for the block.

    The client's settings are global, and are put back afterwards for a user who has it imported too.
    """
    import openml
    import requests

    folder.mkdir(parents=True, exist_ok=True)
    config = openml.config
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder, prefix=".download-")))
        # A user's key is for the server that they gave it for.
        key = config.apikey if config.server == server else ""
        own: dict[str, Any] = {"server": server, "apikey": key, "_root_cache_directory": scratch}
        stack.enter_context(patch.multiple(config, connection_n_retries=1 + RETRIES, retry_policy="human", **own))
        # The client has no timeout, and logs to the root logger, which would set that up for the whole program.
        patient = partialmethod(requests.Session.get, timeout=_TIMEOUT)
        stack.enter_context(patch.object(requests.Session, "get", patient))
        stack.enter_context(patch.object(logging.root, "handlers", [logging.NullHandler()]))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        yield


def refusal(error: Exception) -> Unavailable:
    """Words an error of the client. Its own text is avoided where it holds an address, which may hold a key."""
    import requests
    from openml import exceptions

    match error:
        case requests.ConnectionError() | requests.Timeout():
            return NoAnswer(f"It could not be downloaded ({describe_failure(error).partition(':')[0]}).")
        case requests.RequestException():
            return Unavailable("The download broke off.")
        case exceptions.OpenMLHashException():
            return Unavailable("The download has the wrong checksum.")
        case exceptions.OpenMLNotAuthorizedError():
            return Unavailable("OpenML wants an API key for it.")
        case exceptions.OpenMLServerException() | exceptions.OpenMLPrivateDatasetError():
            return Unavailable(f"OpenML says: {error.message.removesuffix(' - None').rstrip('.')}.")
        case exceptions.OpenMLServerError():
            return Unavailable("The server failed to give it.")
        case _:
            return Unavailable(f"The server's reply cannot be used ({type(error).__name__}: {str(error)[:200]}).")


def suite_tasks(number: int) -> list[int]:
    import openml

    return list(dict.fromkeys(openml.study.get_suite(number).tasks or []))


def task_card(number: int) -> TaskCard:
    import openml

    task = openml.tasks.get_task(number)
    if not isinstance(task, openml.OpenMLRegressionTask) and type(task) is not openml.OpenMLClassificationTask:
        raise Unavailable(f"Its type is {task.task_type}, and neither classification nor regression.")
    dataset = task.get_dataset()
    labels = getattr(task, "class_labels", None) or ()
    kind = "binary" if len(labels) == 2 else "multiclass"
    left_out = {task.target_name, dataset.row_id_attribute, *(dataset.ignore_attribute or ())}
    columns = sum(feature.name not in left_out for feature in dataset.features.values())
    kind = "regression" if isinstance(task, openml.OpenMLRegressionTask) else kind
    return TaskCard(task.dataset_id, dataset.name, task.target_name, kind, columns)


def stated_rows(dataset: int) -> int | None:
    """The number of a dataset's rows, if the server knows it."""
    import openml

    try:
        return int(openml.datasets.get_dataset(dataset).qualities["NumberOfInstances"])
    except (openml.exceptions.OpenMLServerError, TypeError, KeyError, ValueError):
        return None


def table(number: int) -> pd.DataFrame:
    """A dataset without the columns that OpenML marks, and with its name and default target as `attrs`."""
    import openml

    dataset = openml.datasets.get_dataset(number, download_data=True)
    frame, _, nominal, _ = dataset.get_data()
    check_shape(*frame.shape)
    if any(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        frame = pd.DataFrame(frame.sparse.to_coo().toarray(), columns=frame.columns)
    columns = zip(frame.items(), nominal, strict=True)
    frame = pd.DataFrame({name: as_category(values) if coded else values for (name, values), coded in columns})
    frame.attrs = {"name": dataset.name, "target": dataset.default_target_attribute}
    return frame


def task_folds(number: int, rows: int) -> np.ndarray:
    """For each row, and each of the task's repeats: the fold that tests it, or -1 if it always trains."""
    lines = _splits(number)
    if (count := lines["fold"].nunique()) > MAX_FOLDS:
        raise Unavailable(f"It has {count:,} folds, and the limit is {MAX_FOLDS}.")
    folds = np.full((rows, lines["repeat"].nunique()), -1, dtype=np.int8)
    places: Any = lines.groupby(["repeat", "fold", "type"], observed=True).indices
    for repeat, fold in np.ndindex(folds.shape[1], count):
        train, test = (lines["rowid"].to_numpy()[places.get((repeat, fold, side), [])] for side in ("TRAIN", "TEST"))
        divides = np.array_equal(np.sort(np.concatenate([train, test])), np.arange(rows))
        if not divides or not len(test) or (folds[test, repeat] >= 0).any():
            raise Unavailable(f"Its splits do not divide its {rows:,} rows into training rows and disjoint test rows.")
        folds[test, repeat] = fold
    return folds


def _splits(number: int) -> pd.DataFrame:
    """A task's file of splits, with a line for each row in each fold. The client would read those one by one."""
    import arff
    import openml

    task, path = openml.tasks.get_task(number), Path(openml.config.get_cache_directory()) / f"splits-{number}.arff"
    task._download_split(path)
    with path.open(encoding="utf-8") as file:
        names = [name for name, _ in arff.load(file, return_type=arff.DENSE_GEN)["attributes"]]
        types: Any = {"type": "category"} | dict.fromkeys(("rowid", "repeat", "fold"), np.int64)
        lines = pd.read_csv(file, names=names, dtype=types, comment="%", quotechar="'", skipinitialspace=True)
    if lines.empty:
        raise Unavailable("Its file of splits is empty.")
    return lines[lines["sample"] == 0] if "sample" in lines else lines
