"""Boosted, pruned entropy trees in the manner of Quinlan's C5.0."""

from concurrent.futures import Executor, ThreadPoolExecutor
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from harness.adapters.learners.base import Clock, Learner, row_weights
from harness.adapters.learners.binning import Cuts
from harness.adapters.learners.entropy_tree import Grower
from harness.adapters.learners.pruned_tree import PrunedTree, prune

_MATRIX = {"accept_sparse": "csr", "accept_large_sparse": False, "dtype": np.float32}
#: Rows are predicted in blocks of this many, which stay in the cache from tree to tree.
_BLOCK_ROWS = 2**14
#: A sparse matrix of up to this many cells is read from a dense copy.
_DENSE_CELLS = 2**24
_NATIVE_THREADS = ThreadpoolController()


class BoostedTrees(Learner):
    """Averages up to `trials` trees, each grown with more weight on the rows that the last one got wrong.

    A leaf holds at least `min_cases` rows by weight or, if that is below 1, that share of the rows and at least
    two. A lower `confidence` prunes more. `winnow` first drops the features that a tree on neither half of the rows
    uses. No tree after the first is started if it would end past `max_seconds`; `timed_out_` then says so. `n_jobs`
    threads give the same model as one. The defaults are C5.0's own for boosting.
    """

    takes_sparse = True

    def __init__(
        self,
        trials: int = 10,
        min_cases: float = 2,
        confidence: float = 0.25,
        winnow: bool = False,
        max_seconds: float | None = None,
        random_state: Any = None,
        n_jobs: int = 1,
    ) -> None:
        self.trials = trials
        self.min_cases = min_cases
        self.confidence = confidence
        self.winnow = winnow
        self.max_seconds = max_seconds
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        clock = Clock(self.max_seconds)
        check_scalar(self.trials, "trials", Integral, min_val=1)
        check_scalar(self.min_cases, "min_cases", Real, min_val=0, include_boundaries="neither")
        check_scalar(self.confidence, "confidence", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.winnow, "winnow", (int, np.bool_))
        check_scalar(self.n_jobs, "n_jobs", Integral, min_val=1)
        X, y = validate_data(self, X, y, **_MATRIX)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        given = row_weights(sample_weight, X)
        given = given / given.mean()
        # The products of a fit are too small for BLAS's own threads.
        with _NATIVE_THREADS.limit(limits=1), ThreadPoolExecutor(self.n_jobs) as pool:
            self.features_ = self._winnowed(X, y, given, pool) if self.winnow else np.arange(X.shape[1])
            self._boost(self._kept(X), y, given, pool, clock)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = self._kept(validate_data(self, X, **_MATRIX, reset=False))

        def total(start: int) -> Any:
            block = _indexable(X[start : start + _BLOCK_ROWS])
            return sum(tree.predict_proba(block) for tree in self.trees_)

        with ThreadPoolExecutor(self.n_jobs) as pool:
            return np.concatenate(list(pool.map(total, range(0, X.shape[0], _BLOCK_ROWS)))) / len(self.trees_)

    def _boost(self, X: Any, y: np.ndarray, given: np.ndarray, pool: Executor, clock: Clock) -> None:
        cuts, X, weights = Cuts(X, pool), _indexable(X), given
        self.trees_: list[PrunedTree] = []
        self.timed_out_ = False
        for trial in range(self.trials):
            clock.begin_step()
            tree, answers = self._tree(X, cuts, y, weights, pool)
            wrong = answers != y
            error = weights[wrong].sum() / len(y)
            useless = error >= 0.49
            if not useless or trial == 0:
                self.trees_.append(tree)
            if useless or error == 0 or trial + 1 == self.trials:
                break
            if clock.next_is_late():
                self.timed_out_ = True
                break
            # The errors' share of the weight moves halfway to one half. Unlike AdaBoost, which multiplies, every
            # error gains the same multiple of its given weight, so that a few mislabelled rows cannot take over.
            moved = (0.5 - error) / 2
            gain = moved * len(y) / given[wrong].sum()
            weights = np.where(wrong, weights + gain * given, weights * (1 - moved / (1 - error)))

    def _tree(self, X: Any, cuts: Cuts, y: np.ndarray, weights: np.ndarray, pool: Executor) -> tuple[Any, np.ndarray]:
        """One trial's model, and its class for each training row."""
        cases = self.min_cases if self.min_cases >= 1 else max(2, self.min_cases * len(y))
        return prune(Grower(X, cuts, y, weights, cases).grow(pool, self.n_jobs), cuts, self.confidence)

    def _winnowed(self, X: Any, y: np.ndarray, weights: np.ndarray, pool: Executor) -> np.ndarray:
        used = []
        for half in np.array_split(check_random_state(self.random_state).permutation(len(y)), 2):
            if weights[half].any():
                rows = X[half]
                used += list(self._tree(_indexable(rows), Cuts(rows, pool), y[half], weights[half], pool)[0].features)
        return np.unique(used) if used else np.arange(X.shape[1])

    def _kept(self, X: Any) -> Any:
        return X if len(self.features_) == X.shape[1] else X[:, self.features_]


def _indexable(X: Any) -> Any:
    """In the form that is quickest to read by a list of rows and a list of columns."""
    if not sparse.issparse(X):
        return np.asfortranarray(X)
    return X.toarray(order="F") if X.shape[0] * X.shape[1] <= _DENSE_CELLS else sparse.csr_array(X)
