"""The contract between the harness and a learner."""

from __future__ import annotations

import functools
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


#: The method that predicts each kind of task.
PREDICTORS = {"binary": "predict_proba", "multiclass": "predict_proba", "regression": "predict"}
#: Begins the reason for a skip that is due to the kind of task. Such a row is no gap in a comparison.
UNSUITED = "is not made for"


class Skip(Exception):
    """Raised by an adapter that cannot run on this machine or this data. The message gives the reason and remedy."""


@dataclass(frozen=True)
class Context:
    """What a job may use, and what is known about its training rows.

    `groups`, `lists`, `side`, `weights` and `times` have one entry per training row. They are None where the dataset
    has none, and in `Adapter.start`, which sees no data.
    """

    budget: float
    seed: int
    cores: int
    memory_mb: int
    workdir: Path
    #: The objective that is nearest to the metric which ranks the dataset: "auc" or "logloss" with two classes,
    #: "logloss" with more, and "rmse" or "mae" for numbers.
    metric: str = "auc"
    #: Rows with one code must stay on one side of any inner validation split.
    groups: np.ndarray | None = None
    #: Rows with one code are ranked against each other.
    lists: np.ndarray | None = None
    #: Columns that are unknown at prediction time.
    side: pd.DataFrame | None = None
    #: Column name to role, such as "item" or "context".
    roles: Mapping[str, str] = field(default_factory=dict)
    started: float = field(default_factory=time.monotonic)
    #: "binary", "multiclass" or "regression".
    task: str = "binary"
    #: How much each row counts, in fitting and in the scores. All are above 0.
    weights: np.ndarray | None = None
    #: Each row's time as a number, which for dates counts days since 1970. The test rows come later, so an inner
    #: validation must test on later rows than it trains on. The rows are not sorted.
    times: np.ndarray | None = None
    #: Each column's name in `X`, which every framework accepts, to the name that it has in the user's table.
    origins: Mapping[str, str] = field(default_factory=dict)

    def seconds_left(self) -> float:
        """The budget's remainder, which is negative once it is overrun."""
        return self.budget - (time.monotonic() - self.started)


class Adapter(ABC):
    """A learner under test. The constructor's arguments are its parameters.

    Each job builds one in a process of its own and calls `require`, `start`, `fit`, `predict_proba` or `predict`,
    `describe` and `stop`, in that order. Only `fit` counts against the budget. An adapter defines `predict_proba`,
    `predict` or both, and is skipped on the tasks that need the one it lacks.
    """

    #: Whether it gets dates as `datetime64`. Otherwise they count days since 1970, and the calendar parts that vary
    #: follow as further columns: `NAME_hour`, `NAME_weekday`, `NAME_day` and `NAME_month`.
    takes_dates = False
    #: Whether `fit` has been called. A run refuses such an instance, which may have seen the test rows.
    _has_seen_rows = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if inspect.isfunction(fit := vars(cls).get("fit")):

            @functools.wraps(fit)
            def marking(self: Adapter, *arguments: Any, **keywords: Any) -> Any:
                vars(self)["_has_seen_rows"] = True
                return fit(self, *arguments, **keywords)

            cls.fit = marking  # type: ignore[method-assign]

    def require(self) -> None:  # noqa: B027
        """Raises `Skip` if something is missing on this machine. Also called to plan a run, so it must be quick."""

    def start(self, context: Context) -> None:  # noqa: B027
        """Starts what `fit` needs, such as a server."""

    @abstractmethod
    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        """Learns `y`, which holds the codes 0 to k-1 or floats, before `context.seconds_left()` reaches zero."""

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """For classes: returns one row per input row and one column per code."""
        raise NotImplementedError

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """For regression: returns one number per input row."""
        raise NotImplementedError

    def describe(self) -> Mapping[str, Any]:
        """What was built, as JSON-like values.

        The report reads `model` (a line of text), `metric` (what was really optimised) and `trials` (a list of
        `{"params": {...}, "score": ...}`), and lists any other key. `weighted` says whether the fit used
        `context.weights`. Without that key, an adapter that read them is taken to have used them.
        """
        return {}

    def save(self, folder: Path) -> None:
        """Writes the fitted model into an empty folder. Optional: without `save` and `load`, the adapter is pickled."""
        raise NotImplementedError

    def load(self, folder: Path) -> None:
        """Reads what `save` wrote, in the place of `fit`, on a new adapter that has the same parameters and is started.

        The folder may have moved, and must not be changed.
        """
        raise NotImplementedError

    def stop(self) -> None:  # noqa: B027
        """Releases what `start` took. Processes that are left are killed anyway."""
