"""Takes one adapter through its phases. Runs in a process of its own."""

import ast
import dataclasses
import json
import random
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness.adapter import Adapter, Context, Skip
from harness.errors import UserError
from harness.worker import children, handover
from harness.worker.dates import DateColumns
from harness.worker.loading import build
from harness.worker.protocol import Order

Tell = Callable[..., None]


class Invalid(Exception):
    """The predictions are unusable."""


def perform(order: Order, tell: Tell) -> None:
    """Tells the warden each phase as it begins, and the status as soon as it is settled."""
    random.seed(order.seed)
    np.random.seed(order.seed)
    adapter = None
    try:
        adapter = build(order.target, ast.literal_eval(order.parameters))
        adapter.require()
        if not order.probe:
            _fit_and_predict(adapter, order, tell)
        outcome = {"status": "ok"}
    except BaseException as error:
        traceback.print_exc()
        outcome = _failure(error, order)
    children.reap(patience=1 if outcome["status"] == "error" else 0)
    tell(phase="finish", **outcome)
    if adapter is None or order.probe:
        return
    try:
        if outcome["status"] == "ok":
            tell(description=_plain(dict(adapter.describe())))
        adapter.stop()
    except Exception as error:
        traceback.print_exc()
        if outcome["status"] == "ok":
            tell(**_messages("describe() or stop() raised", error))


def _fit_and_predict(adapter: Adapter, order: Order, tell: Tell) -> None:
    folder = Path(order.folder)
    context = Context(order.budget, order.seed, len(order.cores), order.memory_mb, workdir=Path.cwd())
    tell(phase="start")
    adapter.start(context)

    tell(phase="read")
    training = handover.read_training(folder)
    dates = DateColumns(training.X, training.dates, adapter.takes_dates)
    X = dates.present(training.X)
    classes = int(training.y.max()) + 1
    context = dataclasses.replace(
        context,
        metric=training.objective if classes == 2 else "logloss",
        groups=training.groups,
        lists=training.lists,
        side=training.side,
        roles=training.roles,
        started=time.monotonic(),
    )
    tell(phase="fit")
    adapter.fit(X, training.y, context)

    tell(phase="wait")
    X = dates.present(handover.await_test(folder))
    rows = len(X)
    tell(phase="predict")
    predictions = adapter.predict_proba(X)
    tell(phase="finish")
    np.save(folder / "predictions.npy", as_probabilities(predictions, rows, classes))


def as_probabilities(predictions: Any, rows: int, classes: int) -> np.ndarray:
    """Raises `Invalid` with what is wrong. Nothing is repaired."""
    if predictions is None:
        raise Invalid("None")
    try:
        array = np.asarray(predictions, dtype=np.float64)
    except (TypeError, ValueError):
        raise Invalid("hard labels or other values that are not numbers") from None
    if array.shape != (rows, classes):
        if array.size == rows and np.isin(array, range(classes)).all():
            raise Invalid("hard labels instead of one column of probabilities per class")
        raise Invalid(f"the wrong shape: {array.shape} instead of {(rows, classes)}")
    if unusable := int((~np.isfinite(array)).any(axis=1).sum()):
        raise Invalid(f"NaN or infinity in {unusable} of {rows} rows")
    if unusable := int((abs(array.sum(axis=1) - 1) > 1e-3).sum()):
        raise Invalid(f"rows that do not sum to 1 ({unusable} of {rows})")
    if array.min() < -1e-6:
        raise Invalid("negative probabilities")
    return array


def _failure(error: BaseException, order: Order) -> dict[str, str]:
    """The fields of the job's `Report`."""
    match error:
        case Skip():
            # A reason is written for the tables, but may quote the exception that led to it.
            cause = error.__cause__ or error.__context__
            reason = str(error)
            for quoted in (str(cause), *map(str, cause.args)) if cause else ():
                reason = reason.replace(quoted, type(cause).__name__) if len(quoted) > 2 else reason
            return {"status": "skipped", "message": reason, "detail": str(error)}
        case Invalid():
            return {"status": "invalid", "message": f"predict_proba() returned {error}"}
        case UserError() if order.probe:
            return {"status": "refused", "message": str(error)}
        case SystemExit():
            return {"status": "error", "message": "called sys.exit()", "detail": f"called sys.exit({error.code!r})"}
        case _:
            return {"status": "memory" if isinstance(error, MemoryError) else "error", **_messages("", error)}


def _messages(words: str, error: BaseException) -> dict[str, str]:
    """The exception's type as the `message`, and its text too as the `detail`."""
    message = f"{words} {type(error).__name__}".lstrip()
    return {"message": message, "detail": f"{message}: {' '.join(str(error).split())[:400]}"}


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item)))
