"""The base of learners that improve step by step, and stop when held-out rows or the clock say so."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.adapters.learners.base import Clock, Learner
from harness.toolkit.validation import folds

Rows = tuple[np.ndarray, np.ndarray]


class Stepwise(Learner):
    """Keeps the step with the least log loss on a tenth of the rows, or a fifth of a small table.

    No step after the first is started if it would end past `max_seconds`; `timed_out_` then says so.
    """

    #: Steps without a gain after which training ends.
    patience: ClassVar[int]
    max_seconds: float | None
    random_state: int

    @abstractmethod
    def _steps(self, train: Rows, held: Rows) -> Iterator[float]:
        """Takes a step, and yields the log loss on `held`."""

    @abstractmethod
    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        """As of step number `steps_`."""

    def _remember(self) -> None:
        """Called after each step that is the best so far."""

    def fit(self, X: Any, y: Any, groups: np.ndarray | None = None) -> Self:
        clock = Clock(self.max_seconds)
        X, y = validate_data(self, X, y, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        splits = folds(y, groups, 10 if len(y) > 5000 else 5, self.random_state)
        # Where no row can be spared, the training loss is all there is to go by.
        train, held = (splits[0].train, splits[0].test) if splits else (np.arange(len(y)),) * 2
        best, self.steps_, self.timed_out_ = np.inf, 0, False
        for step, loss in enumerate(self._steps((X[train], y[train]), (X[held], y[held])), 1):
            if not np.isfinite(loss):
                raise ValueError(f"{self!r} diverged at step {step}. Lower its rate.")
            if loss < best - 1e-5:
                best, self.steps_ = loss, step
                self._remember()
            if step - self.steps_ >= self.patience:
                break
            if clock.next_is_late():
                self.timed_out_ = True
                break
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        found = self._probabilities(validate_data(self, X, dtype=np.float32, reset=False)).astype(float)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found / found.sum(axis=1, keepdims=True)
