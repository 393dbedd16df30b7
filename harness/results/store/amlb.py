"""Reads the results of the AutoML Benchmark (AMLB): its own `results.csv`, and a layout with fewer columns."""

import math
import re

from harness.results.store.published import Cells, Publication, Result, Table, failure
from harness.results.store.schema import Status

#: The harness's name of each metric that AMLB defines in the same way, by AMLB's name.
METRICS = {"acc": "accuracy", "balacc": "balanced_accuracy"} | {
    name: name for name in ("auc", "logloss", "mae", "r2", "rmse")
}
#: AMLB's `result` is these with a minus sign since its version 2, and was positive before.
_LOSSES = ("logloss", "mae", "mse", "msle", "rmse", "rmsle")
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_CONSTRAINT = re.compile(r"(?:(\d+(?:\.\d+)?)(h|m|s)(?:in)?)?(?:(\d+)c)?(?:\d+gb?)?(?:[_-].*)?", re.IGNORECASE)

_SHARED = ("framework", "task", "fold", "metric")
NATIVE, TRIMMED = (*_SHARED, "result"), (*_SHARED, "score")
#: The last two are those that `leaderboard --format amlb` adds.
COLUMNS = (
    *NATIVE,
    *TRIMMED,
    *METRICS,
    *("id", "type", "constraint", "version", "params", "utc", "training_duration", "predict_duration", "info"),
    *("task_id", "budget_s", "train_s", "predict_s", "failed", "error"),
    *("processor", "constant_result"),
)


def read_native(table: Table) -> Publication:
    columns = ("result", "info", "training_duration", "predict_duration")
    return Publication("AMLB's results.csv", [_result(cells, *columns) for cells in table.rows("result")])


def read_trimmed(table: Table) -> Publication:
    columns = ("score", "error", "train_s", "predict_s")
    return Publication("AMLB's results, trimmed", [_result(cells, *columns) for cells in table.rows("score")])


def constraint(budget: float, cores: int) -> str:
    """AMLB's name for a budget and a number of cores, such as `1h8c`, without what is not known."""
    unit = next((unit for unit, seconds in _SECONDS.items() if budget % seconds == 0), "s")
    return (f"{budget / _SECONDS[unit]:.10g}{unit}" if budget else "") + (f"{cores}c" if cores else "") or "unknown"


def _limits(name: str) -> tuple[float, int]:
    """The budget and the cores in a constraint's name, or 0 for what it does not say."""
    amount, unit, cores = found.groups() if (found := _CONSTRAINT.fullmatch(name)) else (None, None, None)
    return float(amount) * _SECONDS[unit.lower()] if amount and unit else 0.0, int(cores or 0)


def _result(cells: Cells, score: str, error: str, fit: str, predict: str) -> Result:
    named = cells.text("metric").casefold()
    name = named.removeprefix("neg_")
    metric, negated = METRICS.get(name, name), named != name

    def natural(column: str) -> float:
        value = cells.number(column)
        return abs(value) if name in _LOSSES else -value if negated and score == "result" else value

    status, message, scores, told = Status.OK, "", {}, cells.text(error)
    if math.isfinite(value := natural(score)) and not cells.flag("failed"):
        if not metric:
            raise cells.wrong("metric", "the score's metric")
        if metric == "auc" and not 0 <= value <= 1:
            raise cells.wrong(score, "an AUC from 0 to 1")
        others = {own: cells.number(column) for column, own in METRICS.items() if column in cells.values}
        scores = {own: one for own, one in others.items() if math.isfinite(one)} | {metric: value}
    if not scores or told.startswith(f"{Status.IMPUTED}: "):
        status, message = failure(told)
    budget, cores = _limits(cells.text("constraint"))
    task = re.fullmatch(r"(?:https?://)?(?:www\.)?openml(?:\.org)?/t/(\d+)", cells.text("id"), re.IGNORECASE)
    return Result(
        line=cells.line,
        dataset=cells.name("task"),
        openml_task=cells.whole("task_id") if cells.text("task_id") else int(task[1]) if task else None,
        task=cells.task("type"),
        adapter=cells.name("framework"),
        fold=cells.fold,
        status=Status.ERROR if status == Status.IMPUTED and not scores else status,
        metric=metric,
        scores=scores,
        message=message,
        is_loss=negated or name in _LOSSES,
        constant=natural("constant_result"),
        fit_seconds=cells.seconds(fit),
        predict_seconds=cells.seconds(predict),
        disturbed=told.partition(": ")[2] if told.startswith(f"{Status.DISTURBED}: ") else "",
        version=cells.text("version"),
        parameters=cells.text("params"),
        constraint=cells.text("constraint"),
        budget=cells.seconds("budget_s") if cells.text("budget_s") else budget,
        cores=cores,
        processor=cells.text("processor"),
        time=cells.text("utc"),
    )
