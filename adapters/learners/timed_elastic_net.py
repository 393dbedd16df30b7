"""Elastic-net logistic and linear regression that can stop at a deadline, which scikit-learn's solvers cannot."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.adapters.learners.base import Clock, TargetScale, row_weights
from harness.adapters.learners.timed_logistic import TimedLogistic, minimise, summed_log_loss, summed_squares

#: The absolute error is rounded off within this distance of 0, on the `TargetScale`, so that it has a gradient.
ROUNDING = 0.01


class TimedElasticNet(TimedLogistic):
    """The model of scikit-learn's `LogisticRegression(C, l1_ratio)`, for dense input."""

    takes_sparse = False

    def __init__(self, C: float = 0.1, l1_ratio: float = 0.5, max_seconds: float | None = None) -> None:
        super().__init__(C, max_seconds)
        self.l1_ratio = l1_ratio

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        clock = Clock(self.max_seconds)
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, y = np.unique(y, return_inverse=True)
        counts, outputs = row_weights(sample_weight, X), 1 if len(self.classes_) == 2 else len(self.classes_)
        _descend(self, X, lambda scores: summed_log_loss(scores, y, counts), outputs, 1 / 4, clock)
        return self


@dataclass(eq=False, repr=False)
class TimedLinear(RegressorMixin, BaseEstimator):
    """Minimises half the summed squared error, or the absolute error for the loss "mae", with the same penalty.

    The errors are on the `TargetScale`. There, with squares, it is scikit-learn's `ElasticNet(1 / (C * rows))`.
    """

    C: float = 0.1
    l1_ratio: float = 0.5
    loss: str = "rmse"
    max_seconds: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        clock = Clock(self.max_seconds)
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        counts = row_weights(sample_weight, X)
        self.scale_ = TargetScale.of(y, counts, self.loss)
        targets = self.scale_.scaled(y)[:, None]

        def summed_loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
            errors = scores - targets
            losses = np.hypot(errors, ROUNDING) if self.loss == "mae" else errors**2 / 2
            return counts @ losses[:, 0], counts[:, None] * (errors / losses if self.loss == "mae" else errors)

        _descend(self, X, summed_loss, 1, 1, clock)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return self.scale_.restored(X @ self.coef_[0] + self.intercept_[0])


def _descend(
    model: TimedElasticNet | TimedLinear,
    X: np.ndarray,
    summed_loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    outputs: int,
    curvature: float,
    clock: Clock,
) -> None:
    """Sets the model's coefficients. `curvature` is about the loss's second derivative by one row's score."""
    check_scalar(model.C, "C", Real, min_val=0, include_boundaries="neither")
    check_scalar(model.l1_ratio, "l1_ratio", Real, min_val=0, max_val=1)
    centre = X.mean(axis=0)
    X = np.column_stack([X - centre, np.ones(len(X))])
    penalised = np.append(np.ones(len(centre)), 0)[:, None] / model.C
    l1, l2 = model.l1_ratio * penalised, (1 - model.l1_ratio) * penalised
    # Steps scaled by the curvature treat rare flags and dense columns alike.
    scale = (summed_squares(X, None)[:, None] * curvature + penalised) ** -0.5
    # Each weight is the difference of two non-negative parts, in which the L1 penalty is smooth.
    shape = (2, X.shape[1], outputs)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        up, down = point.reshape(shape) * scale
        weights = up - down
        loss, slope = summed_loss(X @ weights)
        gradient = X.T @ slope + l2 * weights
        penalty = (l1 * (up + down) + l2 * weights**2 / 2).sum()
        return loss + penalty, (np.stack([l1 + gradient, l1 - gradient]) * scale).ravel()

    found, model.timed_out_ = minimise(objective, math.prod(shape), clock, optimize.Bounds(0, np.inf), ftol=1e-6)
    weights = np.subtract(*found.x.reshape(shape)) * scale
    model.coef_, model.intercept_, model.n_iter_ = weights[:-1].T, weights[-1] - centre @ weights[:-1], found.nit
