"""Makes a `Metric` of a user's function, and tries it out before any job."""

import copy
import inspect
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.data.definitions import Definition
from harness.errors import UserError, unknown
from harness.fingerprint import fingerprint
from harness.scoring import metric
from harness.scoring.metric import CLASSES, NUMBERS, Metric, MetricFailed, Truth

#: A task is pickled, and a notebook's function cannot be. Only this process scores, so a task holds just a key.
_FUNCTIONS: dict[int, Callable[..., Any]] = {}


@dataclass(frozen=True)
class _Caller:
    """Calls a user's function as a `Metric` calls its own."""

    key: int
    name: str
    weighted: bool
    #: Whether it has no default for `sample_weight`, and so gets None where the rows have no weights.
    needs_weights: bool

    def __call__(self, truth: Truth, predictions: np.ndarray) -> float:
        prediction = predictions[:, 1] if predictions.shape[1:] == (2,) else predictions
        passed = self.needs_weights or (self.weighted and truth.weights is not None)
        weights = {"sample_weight": copy.copy(truth.weights)} if passed else {}
        try:
            with np.errstate(all="ignore"):
                result = _FUNCTIONS[self.key](np.array(truth.y), np.array(prediction), **weights)
        except (Exception, SystemExit) as error:
            raise MetricFailed(f"the metric {self.name} raised {type(error).__name__}") from error
        if not hasattr(result, "__float__") or np.ndim(result) or np.iscomplexobj(result) or isinstance(result, str):
            raise MetricFailed(f"the metric {self.name} returned {type(result).__name__} instead of a number")
        if not math.isfinite(result):
            raise MetricFailed(f"the metric {self.name} returned {'NaN' if math.isnan(result) else 'infinity'}")
        return float(result)


def file_of(given: Any) -> Path | None:
    """The file that a metric names as `FILE.py:FUNCTION`, if it does."""
    match = re.fullmatch(r"(.+\.py)(:[\w.]*)?", str(given)) if isinstance(given, str | Path) else None
    return Path(match[1]).expanduser() if match else None


def function_of(given: str | Path) -> str:
    """The function's name in `FILE.py:FUNCTION`."""
    return "" if str(given).endswith(".py") else str(given).rpartition(":")[2]


def is_own(one: Metric) -> bool:
    """Whether a metric is a user's function, whatever its name."""
    return isinstance(one.function, _Caller)


def find(given: Any) -> Metric:
    """The metric for a built-in name, for `FILE.py:FUNCTION` or for a function."""
    if callable(given):
        name = getattr(getattr(given, "func", given), "__name__", "")
        return _of_function(given, name if name.isidentifier() else "own_metric")
    if not (file := file_of(given)):
        return metric.find(str(given))
    definition, name = Definition(file), function_of(given)
    if not name:
        raise UserError(f"Name the metric's function too, as in {file.name}:FUNCTION.")
    if not definition.defines(name):
        functions = (key for key, value in vars(definition.module).items() if inspect.isfunction(value))
        raise unknown(f"function in {file.name}", name, functions)
    return _of_function(getattr(definition.module, name), name)


def tried(own: Metric, truth: Truth) -> tuple[Metric, list[str]]:
    """Scores trial predictions with a user's metric. Gives it with its `behaviour`, or a built-in one as it is.

    Also gives warnings, if the metric looks reversed or ignores the rows' weights.
    """
    unweighted = [f"{own.name} takes no sample_weight, so it counts every row alike."]
    warnings = unweighted * (truth.weights is not None and not own.weighted)
    if not is_own(own):
        return own, warnings
    good, poor = _trial_predictions(truth)
    trials = {
        "good trial predictions": good,
        "poor trial predictions": poor,
        "a constant prediction, which stands in for a failed job": truth.constant_predictions(),
    }
    values = [checked([own], truth, predictions, what)[own.name] for what, predictions in trials.items()]
    own = replace(own, behaviour=fingerprint([f"{value:.8g}" for value in values], own.direction)[:12])
    if own.direction * values[0] >= own.direction * values[1]:
        return own, warnings
    better, setting = ("Higher", False) if own.direction > 0 else ("Lower", True)
    return own, [
        *warnings,
        f"{better} counts as better in {own.name}, but by that, good trial predictions lose to poor ones. "
        f"If the ranking is upside down, set {own.name}.greater_is_better = {setting}.",
    ]


def checked(metrics: Iterable[Metric], truth: Truth, predictions: np.ndarray, what: str) -> dict[str, float]:
    """The metrics' values. If a user's function fails, raises a `UserError` that says `what` it was given."""
    try:
        return metric.score(metrics, truth, predictions).values
    except MetricFailed as error:
        cause = f" ({' '.join(str(error.__cause__).split())[:300]})" if error.__cause__ else ""
        shape = {(): "numbers", (2,): "probabilities of the positive class"}.get(predictions.shape[1:])
        raise UserError(
            f"On {what}, {error}{cause}. It is called with (y, prediction), where prediction holds "
            f"{shape or 'a column of probabilities for each class'}, and must return a finite number."
        ) from None


def _of_function(function: Callable[..., Any], name: str) -> Metric:
    try:
        weights = inspect.signature(function).parameters.get("sample_weight")
    except ValueError:  # Some compiled functions have no signature.
        weights = None
    inner = getattr(function, "func", function)
    higher_is_better = getattr(function, "greater_is_better", getattr(inner, "greater_is_better", True))
    _FUNCTIONS[id(function)] = function
    return Metric(
        name,
        name,
        _Caller(id(function), name, weights is not None, bool(weights and weights.default is weights.empty)),
        direction=1 if higher_is_better else -1,
        tasks=(*CLASSES, *NUMBERS),
        objective="logloss",
        needs_variety=False,
        relative=True,
        weighted=weights is not None,
    )


def _trial_predictions(truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    """Predictions that are near the labels, and the same ones shuffled."""
    random, y = np.random.RandomState(0), truth.y
    if truth.constant.ndim:
        classes = len(truth.constant)
        good = random.exponential(size=(len(y), classes)) ** 2 + 3 * (y[:, None] == np.arange(classes))
        good /= good.sum(axis=1, keepdims=True)
    else:
        good = 0.8 * y + 0.2 * random.permutation(y)
    return good, random.permutation(good)
