"""What a metric is, how one is found by its name, and how predictions are scored."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness import plugins
from harness.errors import UserError, unknown

CLASSES, NUMBERS = ("binary", "multiclass"), ("regression",)
_NEEDS = {("binary",): "two classes", CLASSES: "classes", NUMBERS: "a regression target"}


class MetricFailed(UserError):
    """A user's metric raised, or returned no finite number. The message quotes no data, but its cause may."""


@dataclass(frozen=True, eq=False)
class Truth:
    """What a metric may know of a split, apart from the predictions for its test rows."""

    y: np.ndarray
    #: The prediction of a model that ignores the features: the training rows' class shares, or their average.
    constant: np.ndarray
    #: Rows with one code are ranked against each other.
    lists: np.ndarray | None = None
    weights: np.ndarray | None = None

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of a value for each row."""
        return float(np.average(values, weights=self.weights))

    def take(self, rows: np.ndarray) -> "Truth":
        lists, weights = (None if each is None else each[rows] for each in (self.lists, self.weights))
        return Truth(self.y[rows], self.constant, lists, weights)

    def constant_predictions(self) -> np.ndarray:
        return np.repeat(self.constant[None], len(self.y), axis=0)


@dataclass(frozen=True)
class Metric:
    #: Its column in `scores.csv`.
    name: str
    #: Its heading in a table.
    label: str
    #: Takes a `Truth`, the predictions and the `parameters`. It must not depend on the order of the rows.
    function: Callable[..., float]
    #: 1 where higher is better, and -1 where lower is.
    direction: int = 1
    #: The kinds of target that it suits.
    tasks: tuple[str, ...] = CLASSES
    #: The nearest of the objectives that every framework supports.
    objective: str = "auc"
    #: Whether it is undefined on test rows that all have one label.
    needs_variety: bool = True
    #: Whether it moves in steps of one test row, as kappa does.
    stepped: bool = False
    #: Whether it has the unit of the data, so that a margin is a share of its value.
    relative: bool = False
    #: Whether it honours the rows' weights.
    weighted: bool = True
    #: The lowest target value on which it is defined.
    least_target: float = -math.inf
    #: Turns the probabilities of all test rows into their calls, which `function` then takes in their place.
    decide: Callable[[Truth, np.ndarray], np.ndarray] | None = None
    #: For a metric of calls: its value for each confusion table along the leading axes, given the `parameters`.
    of_confusion: Callable[..., np.ndarray] | None = None
    #: How it turns probabilities into calls, for the notes under a table. It may name parameters in braces.
    rule: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    #: For a user's function, a fingerprint of its results on trial predictions.
    behaviour: str = ""

    @property
    def definition(self) -> str:
        """Two scores can be compared only if their metrics agree in this."""
        parameters = {"behaviour": self.behaviour} if self.behaviour else dict(sorted(self.parameters.items()))
        return plugins.public_name(self.name, parameters)

    def mismatch(self, task: str, y: np.ndarray) -> str | None:
        """Why it cannot score this kind of target with these values, if it cannot."""
        if task not in self.tasks:
            found = "is a number" if task in NUMBERS else f"has {y.max() + 1} classes"
            return f"{self.name} needs {_NEEDS.get(self.tasks, ' or '.join(self.tasks))}, but the target {found}."
        if y.min() < self.least_target:
            return f"{self.name} needs a target of {self.least_target:g} or more, but the lowest is {y.min():g}."
        return None


@dataclass(frozen=True)
class Scores:
    #: The metrics that the split defines.
    values: dict[str, float] = field(default_factory=dict)
    #: Why the others are missing.
    reason: str = ""
    #: Whether a user's metric failed on these predictions, which leaves no values.
    failed: bool = False
    #: How the values move when a block of the test rows is left out, as `harness.scoring.jackknife` writes it.
    jackknife: str = ""


def find(spec: str) -> Metric:
    """The built-in metric for `name`, `name:key=value` or, to set its first parameter, `name:value`."""
    known = {one.name: one for one in plugins.members("harness.scoring.metrics") if isinstance(one, Metric)}
    name = spec.partition(":")[0].strip()
    if name not in known:
        raise unknown("metric", name, known)
    accepted = list(inspect.signature(known[name].function).parameters)[2:]
    given = plugins.parse(re.sub(r"^([^:]*):(?!\s*\w+\s*=)", rf"\1:{[*accepted, 'value'][0]}=", spec))[1]
    for key, value in given.items():
        if key not in accepted:
            raise unknown(f"parameter of {name}", key, accepted)
        most = 1 if key in ("share", "precision") else math.inf
        if type(value) not in (int, float) or not 0 < value <= most or math.isinf(value):
            raise UserError(f"{key} of {name} must be a number above 0{' and up to 1' * (most == 1)}, not {value!r}.")
    parameters = {**known[name].parameters, **{key: one if one % 1 else int(one) for key, one in given.items()}}
    return replace(known[name], parameters=parameters, rule=known[name].rule.format(**parameters))


def score(metrics: Iterable[Metric], truth: Truth, predictions: np.ndarray) -> Scores:
    """Each metric's value, without the last digits, which depend on the order of summation."""
    values, undefined = {}, []
    for metric in metrics:
        if metric.needs_variety and not np.ptp(truth.y):
            undefined.append(metric.label)
        else:
            judged = metric.decide(truth, predictions) if metric.decide else predictions
            value = float(metric.function(truth, judged, **metric.parameters))
            values[metric.name] = (float(f"{value:.11g}") if metric.relative else round(value, 10)) + 0.0
    label = "value" if predictions.ndim == 1 else "class"
    reason = f"the test rows hold only one {label}, which leaves {', '.join(undefined)} undefined"
    return Scores(values, reason if undefined else "")


def built_in(definition: str) -> Metric | None:
    """The built-in metric that is defined so, or None if there is none, as for a user's function."""
    try:
        return find(definition)
    except UserError:
        return None


def objective(task: str, nearest: str) -> str:
    """What adapters optimise for a kind of target, given the objective that is nearest to the ranking metric."""
    supported = {"binary": ("auc", "logloss"), "multiclass": ("logloss",), "regression": ("rmse", "mae")}[task]
    return nearest if nearest in supported else supported[0]
