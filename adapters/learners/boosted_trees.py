"""Boosted, pruned entropy trees in the manner of Quinlan's C5.0."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import betaincinv
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from harness.adapters.learners.base import Clock, Learner, row_weights


class BoostedTrees(Learner):
    """Averages up to `trials` trees, each grown with more weight on the rows that the last one got wrong.

    A leaf holds at least `min_cases` rows by weight. A lower `confidence` prunes more. `winnow` first drops the
    features that a tree on neither half of the rows uses. No tree after the first is started if it would end past
    `max_seconds`; `timed_out_` then says so. The defaults are C5.0's own for boosting.
    """

    takes_sparse = True

    def __init__(
        self,
        trials: int = 10,
        min_cases: int = 2,
        confidence: float = 0.25,
        winnow: bool = False,
        max_seconds: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.trials = trials
        self.min_cases = min_cases
        self.confidence = confidence
        self.winnow = winnow
        self.max_seconds = max_seconds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        clock = Clock(self.max_seconds)
        check_scalar(self.trials, "trials", Integral, min_val=1)
        check_scalar(self.min_cases, "min_cases", Real, min_val=1)
        check_scalar(self.confidence, "confidence", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.winnow, "winnow", (int, np.bool_))
        X, y = validate_data(self, X, y, accept_sparse="csr", accept_large_sparse=False, dtype=np.float32)
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        given = row_weights(sample_weight, X)
        given = given / given.mean()
        random = check_random_state(self.random_state)
        grow = partial(_PrunedTree, self.min_cases, _threshold_bits(X), self.confidence, random)
        self.features_ = _winnowed(grow, X, y, given, random) if self.winnow else np.arange(X.shape[1])
        X = X[:, self.features_]
        by_column = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)

        weights = given
        self.trees_: list[_PrunedTree] = []
        self.timed_out_ = False
        for trial in range(self.trials):
            clock.begin_step()
            tree = grow(by_column, y, weights)
            wrong = tree.predict_proba(X).argmax(axis=1) != y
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
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", accept_large_sparse=False, dtype=np.float32, reset=False)
        X = X[:, self.features_]
        return np.asarray(sum(tree.predict_proba(X) for tree in self.trees_)) / len(self.trees_)


class _PrunedTree:
    """A full tree, in which each node below a cut answers as the node at the cut does."""

    def __init__(
        self,
        min_cases: int,
        min_bits: float,
        confidence: float,
        random: Any,
        X: Any,
        y: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.grown = DecisionTreeClassifier(
            criterion="entropy",
            min_weight_fraction_leaf=min(0.5, min_cases / len(y)),
            min_impurity_decrease=min_bits / len(y),
            random_state=random,
        ).fit(X, y, sample_weight=weights)
        nodes = self.grown.tree_
        cases, shares = nodes.weighted_n_node_samples, nodes.value[:, 0]
        errors = cases * (1 - shares.max(axis=1))
        # Pessimistic errors: the upper limit of the binomial confidence interval of each node's error rate.
        expected = cases * betaincinv(errors + 1, cases - errors, 1 - confidence)

        left, right = nodes.children_left, nodes.children_right
        inner = np.flatnonzero(left >= 0)
        splits = np.zeros(len(cases), dtype=bool)
        for node in inner[::-1]:  # Children have higher numbers than their parent.
            below = expected[left[node]] + expected[right[node]]
            if below + 0.1 < expected[node]:
                splits[node], expected[node] = True, below
        answers = np.arange(len(cases))
        for node in inner:
            if not splits[node]:
                for child in left[node], right[node]:
                    splits[child], answers[child] = False, answers[node]

        self.features = nodes.feature[splits]
        # One imagined row with the root's shares makes a large pure leaf surer than a small one.
        self.probabilities = ((shares * cases[:, None] + shares[0]) / (cases[:, None] + 1))[answers]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.probabilities[self.grown.apply(X)]


def _threshold_bits(X: Any) -> float:
    """The information that a split must gain: what it takes to name a threshold, which is nothing for a flag.

    Without this charge, trees find endless splits in continuous noise. C5.0 works it out per feature and node;
    scikit-learn's trees take one figure, so this is the mean over the features.
    """
    if sparse.issparse(X):
        X = X.tocsc()
        values = [len(np.unique(column)) + (len(column) < X.shape[0]) for column in np.split(X.data, X.indptr[1:-1])]
    else:
        values = [len(np.unique(column)) for column in X.T]
    return float(np.log2(np.maximum(1, np.subtract(values, 1))).mean())


def _winnowed(
    grow: Callable[..., _PrunedTree], X: Any, y: np.ndarray, weights: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    halves = [half for half in np.array_split(random.permutation(len(y)), 2) if weights[half].any()]
    used = np.unique(np.concatenate([grow(X[half], y[half], weights[half]).features for half in halves]))
    return used if len(used) else np.arange(X.shape[1])
