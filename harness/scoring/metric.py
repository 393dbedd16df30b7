"""What a metric is, how one is found by its name, and how predictions are scored."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness import plugins
from harness.errors import unknown


@dataclass(frozen=True, eq=False)
class Truth:
    """What a metric may know of a split, apart from the predictions for its test rows."""

    y: np.ndarray
    #: The prediction of a model that ignores the features: each class's share of the training rows.
    constant: np.ndarray
    #: Rows with one code are ranked against each other.
    lists: np.ndarray | None = None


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
    tasks: tuple[str, ...] = ("binary", "multiclass")
    #: The nearest of the objectives that every framework supports.
    objective: str = "auc"
    #: Whether it is undefined on test rows of a single class.
    needs_classes: bool = True
    #: Whether it moves in steps of one test row, as kappa does.
    stepped: bool = False
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def definition(self) -> str:
        """Two scores can be compared only if their metrics agree in this."""
        return plugins.public_name(self.name, dict(sorted(self.parameters.items())))


@dataclass(frozen=True)
class Scores:
    #: The metrics that the split defines.
    values: dict[str, float] = field(default_factory=dict)
    #: Why the others are missing.
    reason: str = ""


def find(spec: str) -> Metric:
    """The built-in metric for `name` or `name:key=value`."""
    known = {one.name: one for one in plugins.members("harness.scoring.metrics") if isinstance(one, Metric)}
    name, parameters = plugins.parse(spec)
    if name not in known:
        raise unknown("metric", name, known)
    accepted = list(inspect.signature(known[name].function).parameters)[2:]
    for stray in parameters.keys() - set(accepted):
        raise unknown(f"parameter of {name}", stray, accepted)
    return replace(known[name], parameters=parameters)


def score(metrics: Iterable[Metric], truth: Truth, predictions: np.ndarray) -> Scores:
    """Each metric's value, without the last digits, which depend on the order of summation."""
    values, undefined = {}, []
    for metric in metrics:
        if metric.needs_classes and not np.ptp(truth.y):
            undefined.append(metric.label)
        else:
            values[metric.name] = round(float(metric.function(truth, predictions, **metric.parameters)), 10) + 0.0
    reason = f"the test rows hold only one class, which leaves {', '.join(undefined)} undefined"
    return Scores(values, reason if undefined else "")


def objective(task: str, nearest: str) -> str:
    """What adapters optimise for a kind of target, given the objective that is nearest to the ranking metric."""
    supported = {"binary": ("auc", "logloss"), "multiclass": ("logloss",), "regression": ("rmse", "mae")}[task]
    return nearest if nearest in supported else supported[0]
