"""Elastic-net logistic regression that can stop at a deadline, which scikit-learn's solver cannot."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import optimize
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from harness.adapters.learners.base import Clock
from harness.adapters.learners.timed_logistic import TimedLogistic, summed_log_loss


class TimedElasticNet(TimedLogistic):
    """The model of scikit-learn's `LogisticRegression(C, l1_ratio)`, for dense input."""

    takes_sparse = False

    def __init__(self, C: float = 0.1, l1_ratio: float = 0.5, max_seconds: float | None = None) -> None:
        super().__init__(C, max_seconds)
        self.l1_ratio = l1_ratio

    def fit(self, X: Any, y: Any) -> Self:
        clock = Clock(self.max_seconds)
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.l1_ratio, "l1_ratio", Real, min_val=0, max_val=1)
        X, y = validate_data(self, X, y, dtype=np.float64)
        self.classes_, y = np.unique(y, return_inverse=True)
        centre = X.mean(axis=0)
        X = np.column_stack([X - centre, np.ones(len(y))])
        penalised = np.append(np.ones(len(centre)), 0)[:, None] / self.C
        l1, l2 = self.l1_ratio * penalised, (1 - self.l1_ratio) * penalised
        # Steps scaled by the curvature treat rare flags and dense columns alike.
        scale = (np.einsum("ij,ij->j", X, X)[:, None] / 4 + penalised) ** -0.5
        # Each weight is the difference of two non-negative parts, in which the L1 penalty is smooth.
        shape = (2, X.shape[1], 1 if len(self.classes_) == 2 else len(self.classes_))

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            up, down = point.reshape(shape) * scale
            weights = up - down
            loss, slope = summed_log_loss(X @ weights, y)
            gradient = X.T @ slope + l2 * weights
            penalty = (l1 * (up + down) + l2 * weights**2 / 2).sum()
            return loss + penalty, (np.stack([l1 + gradient, l1 - gradient]) * scale).ravel()

        found = self._minimise(objective, math.prod(shape), clock, optimize.Bounds(0, np.inf), ftol=1e-6)
        weights = np.subtract(*found.x.reshape(shape)) * scale
        self.coef_, self.intercept_, self.n_iter_ = weights[:-1].T, weights[-1] - centre @ weights[:-1], found.nit
        return self
