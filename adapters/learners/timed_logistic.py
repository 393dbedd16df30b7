"""Logistic regression that can stop at a deadline, which scikit-learn's solvers cannot."""

from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, log_softmax, softmax
from sklearn.utils import check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.adapters.learners.base import Clock, Learner


class TimedLogistic(Learner):
    """The model of scikit-learn's `LogisticRegression(C)`, fitted by preconditioned L-BFGS.

    No step after the first is started if it would end past `max_seconds`; `timed_out_` then says so.
    """

    takes_sparse = True

    def __init__(self, C: float = 1.0, max_seconds: float | None = None) -> None:
        self.C = C
        self.max_seconds = max_seconds

    def fit(self, X: Any, y: Any) -> Self:
        clock = Clock(self.max_seconds)
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        priors = np.bincount(y) / len(y)
        binary = len(priors) == 2
        base = np.log(priors[1:] / priors[0]) if binary else np.log(priors)
        variance = (priors * (1 - priors))[-len(base) :] + 1e-12

        # Ids occur from once to millions of times. Steps scaled by the curvature treat them alike, and converge
        # in far fewer iterations.
        squares = np.asarray(X.power(2).sum(axis=0)).ravel() if sparse.issparse(X) else np.einsum("ij,ij->j", X, X)
        scale = np.vstack([np.outer(squares, variance) + 1 / self.C, len(y) * variance]) ** -0.5

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = point.reshape(scale.shape) * scale
            loss, slope = summed_log_loss(X @ weights[:-1] + (weights[-1] + base), y)
            gradient = np.vstack([X.T @ slope + weights[:-1] / self.C, slope.sum(axis=0)])
            return loss + np.square(weights[:-1]).sum() / (2 * self.C), (gradient * scale).ravel()

        found = self._minimise(objective, scale.size, clock, maxcor=5, ftol=1e-7)
        weights = found.x.reshape(scale.shape) * scale
        self.coef_, self.intercept_, self.n_iter_ = weights[:-1].T, weights[-1] + base, found.nit
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        scores = X @ self.coef_.T + self.intercept_
        return expit(np.hstack([-scores, scores])) if len(self.classes_) == 2 else softmax(scores, axis=1)

    def _minimise(
        self, objective: Callable[..., Any], size: int, clock: Clock, bounds: Any = None, **options: float
    ) -> optimize.OptimizeResult:
        def watch_clock(_: np.ndarray) -> None:
            if clock.next_is_late():
                self.timed_out_ = True
                raise StopIteration

        self.timed_out_ = False
        options = {"maxiter": 500, **options}
        return optimize.minimize(
            objective, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, callback=watch_clock, options=options
        )


def summed_log_loss(scores: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """The summed loss and its derivative by each score. A single column holds the log-odds of class 1."""
    if scores.shape[1] == 1:
        return np.logaddexp(0, scores).sum() - (scores[:, 0] * y).sum(), expit(scores) - y[:, None]
    logs = log_softmax(scores, axis=1)
    slope = np.exp(logs)
    slope[np.arange(len(y)), y] -= 1
    return -logs[np.arange(len(y)), y].sum(), slope
