"""What the hand-built estimators share."""

import math
import time
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import r2_score
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.validation import _check_sample_weight

from harness import Context
from harness.scoring.metrics.errors import best_constant
from harness.toolkit.validation import score


class Learner(ClassifierMixin, BaseEstimator):
    """A classifier that predicts its most probable class."""

    takes_sparse: ClassVar[bool] = False
    classes_: np.ndarray

    @abstractmethod
    def predict_proba(self, X: Any) -> np.ndarray:
        """One column for each of `classes_`."""

    def predict(self, X: Any) -> np.ndarray:
        # First, so that a model that was never fitted says so.
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.takes_sparse
        return tags


class DualLearner(Learner):
    """A classifier if its `loss` is "logloss", and a regressor if that is "rmse" or "mae"."""

    loss: str

    @property
    def regresses(self) -> bool:
        return self.loss in ("rmse", "mae")

    @abstractmethod
    def _numbers(self, X: Any) -> np.ndarray:
        """A regressor's predictions."""

    def predict(self, X: Any) -> np.ndarray:
        return self._numbers(X) if self.regresses else super().predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² for a regressor, and accuracy for a classifier."""
        if self.regresses:
            return r2_score(y, self.predict(X), sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.regresses:
            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = "regressor", None, RegressorTags()
        return tags


def job_parameters(context: Context) -> dict[str, Any]:
    """The parameters that a job decides for a `DualLearner`."""
    return {
        "loss": context.metric if context.task == "regression" else "logloss",
        "n_jobs": context.cores,
        "max_seconds": context.seconds_left(),
        "random_state": context.seed,
    }


def row_weights(sample_weight: Any, X: Any) -> np.ndarray:
    """A checked weight for each row, which is 1 if none are given."""
    return _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)


@dataclass(frozen=True)
class TargetScale:
    """Brings numbers to where the best constant is 0 and has the loss 1, so that one set of defaults suits any unit."""

    centre: float
    unit: float

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None, loss: str) -> Self:
        centre = best_constant(loss, y, weights)
        return cls(centre, score(loss, y, np.full(len(y), centre), weights).value or 1.0)

    def scaled(self, y: np.ndarray) -> np.ndarray:
        return (y - self.centre) / self.unit

    def restored(self, scaled: np.ndarray) -> np.ndarray:
        return scaled.astype(float) * self.unit + self.centre


class Clock:
    """The deadline of a fit that goes in steps."""

    def __init__(self, seconds: float | None) -> None:
        self.begin_step()
        self._deadline = self._began + (math.inf if seconds is None else seconds)

    def begin_step(self) -> None:
        """Keeps what came before, such as preparing the data, from passing for a part of the step."""
        self._began = time.monotonic()

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def next_is_late(self) -> bool:
        """Ends a step, and says whether another as long would end past the deadline."""
        previous = self._began
        self.begin_step()
        return 2 * self._began - previous > self._deadline
