"""What the hand-built estimators share."""

import math
import time
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags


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


class Clock:
    """The deadline of a fit that goes in steps."""

    def __init__(self, seconds: float | None) -> None:
        self.begin_step()
        self._deadline = self._began + (math.inf if seconds is None else seconds)

    def begin_step(self) -> None:
        """Keeps what came before, such as preparing the data, from passing for a part of the step."""
        self._began = time.monotonic()

    def next_is_late(self) -> bool:
        """Ends a step, and says whether another as long would end past the deadline."""
        previous = self._began
        self.begin_step()
        return 2 * self._began - previous > self._deadline
