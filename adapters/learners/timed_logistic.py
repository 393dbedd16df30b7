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

from harness.adapters.learners.base import Clock, Learner, row_weights


class TimedLogistic(Learner):
    """The model of scikit-learn's `LogisticRegression(C)`, fitted by preconditioned L-BFGS.

    No step after the first is started if it would end past `max_seconds`; `timed_out_` then says so.
    """

    takes_sparse = True

    def __init__(self, C: float = 1.0, max_seconds: float | None = None) -> None:
        self.C = C
        self.max_seconds = max_seconds

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        clock = Clock(self.max_seconds)
        check_scalar(self.C, "C", Real, min_val=0, include_boundaries="neither")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        counts = row_weights(sample_weight, X)
        priors = (np.bincount(y, counts) / counts.sum()).clip(1e-300)
        binary = len(priors) == 2
        base = np.log(priors[1:] / priors[0]) if binary else np.log(priors)
        variance = (priors * (1 - priors))[-len(base) :] + 1e-12

        # Ids occur from once to millions of times. Steps scaled by the curvature treat them alike, and converge
        # in far fewer iterations.
        squares = summed_squares(X, None if sample_weight is None else counts)
        scale = np.vstack([np.outer(squares, variance) + 1 / self.C, counts.sum() * variance]) ** -0.5

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = point.reshape(scale.shape) * scale
            loss, slope = summed_log_loss(X @ weights[:-1] + (weights[-1] + base), y, counts)
            gradient = np.vstack([X.T @ slope + weights[:-1] / self.C, slope.sum(axis=0)])
            return loss + np.square(weights[:-1]).sum() / (2 * self.C), (gradient * scale).ravel()

        found, self.timed_out_ = minimise(objective, scale.size, clock, maxcor=5, ftol=1e-7)
        weights = found.x.reshape(scale.shape) * scale
        self.coef_, self.intercept_, self.n_iter_ = weights[:-1].T, weights[-1] + base, found.nit
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        scores = X @ self.coef_.T + self.intercept_
        return expit(np.hstack([-scores, scores])) if len(self.classes_) == 2 else softmax(scores, axis=1)


def minimise(
    objective: Callable[..., Any], size: int, clock: Clock, bounds: Any = None, **options: float
) -> tuple[optimize.OptimizeResult, bool]:
    """Runs L-BFGS from zero on a function that returns its value and gradient. Also says if the clock stopped it."""
    timed_out = False

    def watch_clock(_: np.ndarray) -> None:
        nonlocal timed_out
        if timed_out := clock.next_is_late():
            raise StopIteration

    options = {"maxiter": 500, **options}
    found = optimize.minimize(
        objective, np.zeros(size), jac=True, method="L-BFGS-B", bounds=bounds, callback=watch_clock, options=options
    )
    return found, timed_out


def summed_squares(X: Any, counts: np.ndarray | None) -> np.ndarray:
    """Each column's sum of squares, in which a row counts `counts` times."""
    if sparse.issparse(X):
        return np.asarray(X.power(2).sum(axis=0) if counts is None else counts @ X.power(2)).ravel()
    return np.einsum("ij,ij->j", X, X) if counts is None else np.einsum("ij,ij,i->j", X, X, counts)


def summed_log_loss(scores: np.ndarray, y: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted sum of losses, and its derivative by each score. A single column holds the log-odds of class 1."""
    if scores.shape[1] == 1:
        loss = (np.logaddexp(0, scores[:, 0]) * counts).sum() - (scores[:, 0] * y * counts).sum()
        return loss, (expit(scores) - y[:, None]) * counts[:, None]
    logs = log_softmax(scores, axis=1)
    slope = np.exp(logs)
    slope[np.arange(len(y)), y] -= 1
    return -(logs[np.arange(len(y)), y] * counts).sum(), slope * counts[:, None]
