"""High-dimensional regularized discriminant analysis (Ramey, Stein and Young, arXiv 1602.01182)."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.utils import check_scalar, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from harness.adapters.learners.base import Learner, row_weights

_MIN_VARIANCE = 1e-6
#: Log-odds up to this size become probabilities unchanged.
_EXACT_LOG_ODDS = 10.0
_BATCH_ROWS = 8192


class HDRDA(Learner):
    """Gaussian classes with the covariance `(1 - pooling) * own + pooling * pooled + gamma * I`.

    `pooling` is the paper's lambda. `memory`, a folder or a `joblib.Memory`, keeps the decomposition of the data,
    which serves every `pooling` and `gamma`.
    """

    takes_sparse = True

    def __init__(self, pooling: float = 0.5, gamma: float = 0.01, memory: Any = None) -> None:
        self.pooling = pooling
        self.gamma = gamma
        self.memory = memory

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        check_scalar(self.pooling, "pooling", Real, min_val=0, max_val=1)
        check_scalar(self.gamma, "gamma", Real, min_val=0)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = row_weights(sample_weight, X)
        priors = np.bincount(codes, weights) / weights.sum()
        self.basis_, self.means_, covariances = check_memory(self.memory).cache(_decompose)(X, codes, weights)
        # The floor keeps the matrix invertible at gamma = 0.
        ridge = max(self.gamma, 1e-9) * np.eye(self.basis_.shape[1])
        shared = self.pooling * np.tensordot(priors, covariances, 1) + ridge
        self.factors_ = [linalg.cholesky((1 - self.pooling) * own + shared, lower=True) for own in covariances]
        # A class whose rows all weigh nothing is all but ruled out.
        log_priors = np.log(np.maximum(priors, np.finfo(float).tiny))
        self.offsets_ = log_priors - [np.log(np.diag(factor)).sum() for factor in self.factors_]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The exact log-odds of the second class; with more classes, each one's log posterior up to a constant."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior, with log-odds beyond 10 compressed: from 37 on it would round to 1, and rows would tie."""
        scores = self._scores(X)
        gap = scores.max(axis=1, keepdims=True) - scores
        return softmax(-np.minimum(gap, _EXACT_LOG_ODDS) - np.log1p(np.maximum(gap - _EXACT_LOG_ODDS, 0)), axis=1)

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        distances = np.empty((X.shape[0], len(self.classes_)))
        for batch in gen_batches(X.shape[0], _BATCH_ROWS):
            projected = X[batch] @ self.basis_
            for code, (mean, factor) in enumerate(zip(self.means_, self.factors_, strict=True)):
                whitened = linalg.solve_triangular(factor, (projected - mean).T, lower=True, check_finite=False)
                distances[batch, code] = np.square(whitened).sum(axis=0)
        return self.offsets_ - distances / 2


def _decompose(X: Any, codes: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A basis of the directions in which rows vary, and in it each class's mean and covariance."""
    # The paper takes the pooled covariance's directions. The total's are the same ones, plus any that separate the
    # classes perfectly, which the paper's rule would throw away.
    shares = weights / weights.sum()
    centre, roots = shares @ X, np.sqrt(shares)[:, None]
    if sparse.issparse(X):
        scaled = X.multiply(roots).tocsr()
        total = (scaled.T @ scaled).toarray() - np.outer(centre, centre)
    else:
        scaled = X - centre
        scaled *= roots
        total = scaled.T @ scaled
    del scaled
    variances, directions = linalg.eigh(total, driver="evd")
    basis = np.ascontiguousarray(directions[:, variances > _MIN_VARIANCE])

    means = np.empty((codes.max() + 1, basis.shape[1]))
    covariances = np.zeros((*means.shape, basis.shape[1]))
    for code in range(len(means)):
        rows, own = X[codes == code], weights[codes == code]
        shares = own / (own.sum() or 1)
        means[code] = shares @ rows @ basis
        for batch in gen_batches(rows.shape[0], _BATCH_ROWS):
            centred = (rows[batch] @ basis - means[code]) * np.sqrt(shares[batch, None])
            covariances[code] += centred.T @ centred
    return basis, means, covariances
