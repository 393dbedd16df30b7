"""Takes one adapter through its phases. Runs in a process of its own."""

import ast
import dataclasses
import json
import pickle
import random
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from joblib import parallel_config

from harness.adapter import PREDICTORS, UNSUITED, Adapter, Skip
from harness.errors import UserError
from harness.worker import children, handover, saving
from harness.worker.dates import DateColumns
from harness.worker.loading import build
from harness.worker.protocol import PREDICTIONS, JobRequest
from harness.worker.weights import WatchedContext

Tell = Callable[..., None]


class Invalid(Exception):
    """The predictions are unusable."""


def perform(request: JobRequest, tell: Tell) -> None:
    """Runs the job. It tells the warden each phase as it begins, and the status as soon as it is settled."""
    _seed(request.seed)
    #: The adapter, once it has to be stopped.
    started: list[Adapter] = []
    try:
        if request.load:
            _load_and_predict(request, tell, started)
        else:
            started.append(adapter := build(request.target, ast.literal_eval(request.parameters)))
            adapter.require()
            if not request.probe:
                _fit_and_predict(adapter, request, tell)
        outcome = {"status": "ok"}
    except BaseException as error:
        traceback.print_exc()
        outcome = _failure(error, request)
    children.reap(patience=1 if outcome["status"] == "error" else 0)
    tell(phase="finish", **outcome)
    if not started or request.probe:
        return
    try:
        if outcome["status"] == "ok" and not request.load:
            tell(description=_plain(dict(started[0].describe())))
        started[0].stop()
    except Exception as error:
        traceback.print_exc()
        if outcome["status"] == "ok":
            tell(**_messages("describe() or stop() raised", error))


def _fit_and_predict(adapter: Adapter, request: JobRequest, tell: Tell) -> None:
    folder = Path(request.folder)
    facts = handover.read_facts(folder)
    method = PREDICTORS[facts.task]
    if getattr(type(adapter), method) is getattr(Adapter, method):
        kind = "regression" if facts.task == "regression" else "classification"
        raise Skip(f"{UNSUITED} {kind}: it defines no {method}()")
    if request.save:
        builder = saving.builder_of(adapter, request)
    context = _context(request, facts)
    tell(phase="start")
    adapter.start(context)

    tell(phase="read")
    training = handover.read_training(folder)
    dates = DateColumns(training.X, facts.dates, adapter.takes_dates)
    X = dates.present(training.X)
    context = dataclasses.replace(
        context,
        groups=training.groups,
        lists=training.lists,
        side=training.side,
        weights=training.weights,
        times=training.times,
        roles=facts.roles,
        origins=facts.origins,
        started=time.monotonic(),
    )
    tell(phase="fit")
    adapter.fit(X, training.y, context)

    tell(ignored_weights=training.weights is not None and not WatchedContext.weights_read)
    if request.save:
        tell(phase="save")
        saving.save(adapter, builder, dates, Path(request.save))
    _predict(adapter, method, dates, request, tell)
    if request.save:
        saving.list_modules(Path(request.save))


def _load_and_predict(request: JobRequest, tell: Tell, started: list[Adapter]) -> None:
    facts, model = handover.read_facts(Path(request.folder)), Path(request.load)
    context = _context(request, facts)
    tell(phase="load")
    fitted = saving.load(model, context)
    adapter = pickle.loads(fitted.builder)() if fitted.builder else fitted.adapter
    assert adapter is not None
    adapter.require()
    if fitted.builder:
        started.append(adapter)
        tell(phase="start")
        adapter.start(context)
        tell(phase="load")
        # A class method returns the adapter that it loaded.
        loaded = adapter.load(model / saving.OWN_FILES)
        adapter = loaded if isinstance(loaded, Adapter) else adapter
    # A forest's threads add their trees up in any order, which changes the last digit.
    with parallel_config("sequential"):
        _predict(adapter, PREDICTORS[facts.task], fitted.dates, request, tell)


def _context(request: JobRequest, facts: handover.TaskFacts) -> WatchedContext:
    resources = request.budget, request.seed, len(request.cores), request.memory_mb, Path(request.folder, "work")
    return WatchedContext(*resources, metric=facts.objective, task=facts.task)


def _predict(adapter: Adapter, method: str, dates: DateColumns, request: JobRequest, tell: Tell) -> None:
    """Predicts the test rows and, in a job with rounds, whatever rows follow."""
    folder = Path(request.folder)
    while True:
        tell(phase="wait")
        if (X := handover.take_test(folder)) is None:
            return
        X = dates.present(X)
        if request.rounds:
            _seed(request.seed)
        tell(phase="predict")
        predictions = getattr(adapter, method)(X)
        tell(phase="finish")
        np.save(folder / PREDICTIONS, _as_numbers(predictions, method))
        if not request.rounds:
            return


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


def _as_numbers(predictions: Any, method: str) -> np.ndarray:
    """The predictions as floats. The harness checks their shape and values, which depend on the kind of target."""
    if predictions is None:
        raise Invalid(f"{method}() returned None")
    try:
        return np.asarray(predictions, dtype=np.float64)
    except (TypeError, ValueError):
        raise Invalid(f"{method}() returned hard labels or other values that are not numbers") from None


def _failure(error: BaseException, request: JobRequest) -> dict[str, str]:
    """The fields of the `JobStatus` of a job that raised this error."""
    match error:
        case Skip():
            # A reason is written for the tables, but may quote the exception that led to it.
            cause = error.__cause__ or error.__context__
            reason = str(error)
            for quoted in (str(cause), *map(str, cause.args)) if cause else ():
                reason = reason.replace(quoted, type(cause).__name__) if len(quoted) > 2 else reason
            return {"status": "skipped", "message": reason, "detail": str(error)}
        case Invalid():
            return {"status": "invalid", "message": str(error)}
        case UserError() if request.probe:
            return {"status": "refused", "message": str(error)}
        case SystemExit():
            return {"status": "error", "message": "called sys.exit()", "detail": f"called sys.exit({error.code!r})"}
        case _:
            return {"status": "memory" if isinstance(error, MemoryError) else "error", **_messages("", error)}


def _messages(words: str, error: BaseException) -> dict[str, str]:
    """A `JobStatus`'s `message`, with the exception's type, and its `detail`, with the exception's text too."""
    message = f"{words} {type(error).__name__}".lstrip()
    return {"message": message, "detail": f"{message}: {' '.join(str(error).split())[:400]}"}


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item)))
