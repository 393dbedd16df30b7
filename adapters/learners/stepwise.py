"""The base of learners that improve step by step, and stop when held-out rows or the clock say so."""

import copy
import time
from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.adapters.learners.base import Clock, DualLearner, TargetScale
from harness.toolkit.contexts import take
from harness.toolkit.growth import CAUTION
from harness.toolkit.validation import folds


class Rows(NamedTuple):
    X: np.ndarray
    #: The codes of classes, or numbers on their `TargetScale`.
    y: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X[rows], self.y[rows], take(self.weights, rows))


class Stepwise(DualLearner):
    """Keeps the step with the least loss on about a tenth of the rows, or a fifth of a small table.

    With `times` those are the latest rows, which say most about the future. So it then takes that many steps again on
    all rows, if the clock allows.

    No step after the first is started if it would end past `max_seconds`; `timed_out_` then says so.
    """

    #: Steps without a gain after which training ends.
    patience: ClassVar[int]
    max_seconds: float | None
    random_state: int
    steps_: int

    @abstractmethod
    def _steps(self, train: Rows, held: Rows) -> Iterator[float]:
        """Takes a step, and yields the loss on `held`."""

    @abstractmethod
    def _outputs(self, X: np.ndarray) -> np.ndarray:
        """The probabilities or scaled numbers as of step number `steps_`."""

    def _remember(self) -> None:
        """Called after each step that is the best so far."""

    def fit(
        self,
        X: Any,
        y: Any,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
        sample_weight: np.ndarray | None = None,
    ) -> Self:
        clock = Clock(self.max_seconds)
        X, y = validate_data(self, X, y, dtype=np.float32)
        if self.regresses:
            self.scale_ = TargetScale.of(y, sample_weight, self.loss)
            y = self.scale_.scaled(y)
        else:
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
        rows = Rows(X, y, sample_weight)
        splits = folds(y, groups, 10 if len(y) > 5000 else 5, self.random_state, times)
        # Where no row can be spared, the training loss is all there is to go by.
        train, held = (splits[0].train, splits[0].test) if splits else (np.arange(len(y)),) * 2
        started = time.monotonic()
        taken = self._stop_early(rows.take(train), rows.take(held), clock)
        refit_seconds = (time.monotonic() - started) * self.steps_ / taken * len(y) / len(train)
        if times is not None and CAUTION * refit_seconds < clock.seconds_left():
            self._refit(rows, clock)
        return self

    def _refit(self, rows: Rows, clock: Clock) -> None:
        """Takes `steps_` steps afresh on these rows. The model stays as it is if the deadline comes first."""
        fresh = copy.copy(self)
        for _ in islice(fresh._steps(rows, rows.take(np.arange(1))), self.steps_):
            if clock.seconds_left() < 0:
                return
        fresh._remember()
        self.__dict__.update(fresh.__dict__)

    def _stop_early(self, train: Rows, held: Rows, clock: Clock) -> int:
        """Finds `steps_`, and returns how many steps it took to do so."""
        best, self.steps_, self.timed_out_ = np.inf, 0, False
        for step, loss in enumerate(self._steps(train, held), 1):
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
        return step

    def predict_proba(self, X: Any) -> np.ndarray:
        found = self._checked_outputs(X)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found / found.sum(axis=1, keepdims=True)

    def _numbers(self, X: Any) -> np.ndarray:
        found = self._checked_outputs(X)
        return self.scale_.restored(found)

    def _checked_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._outputs(validate_data(self, X, dtype=np.float32, reset=False)).astype(float)
