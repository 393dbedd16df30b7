"""Three dense preparations of a table, on top of `Encoder`: basic, PCA and linear."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.linalg import lapack
from scipy.spatial.distance import squareform
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.preprocessing import StandardScaler

from harness.adapter import Context
from harness.toolkit.encoding import Encoder
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.validation import is_continuous, sample

KINDS = ("basic", "pca", "linear")
#: Within a group, every two columns correlate at least this much, either way.
CORRELATED = 0.7
#: A group's components keep this share of its variance.
KEPT_VARIANCE = 0.95
#: This many of the most important columns get further terms.
IMPORTANT = 10


@dataclass(eq=False)
class Preparation(Encoder):
    """The `Encoder`'s columns without the linearly dependent ones, and then what `kind` adds."""

    kind: str = "basic"
    dense: bool = True

    def fit_transform(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        seed: int = 0,
        times: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Any:
        matrix = np.asarray(super().fit_transform(X, y, groups, seed, times, weights))
        correlation = _correlation(matrix)
        self._independent = kept = _independent(correlation)
        matrix = matrix[:, kept]
        self._step: _Components | _Terms | None = None
        if self.kind == "pca" and len(kept) > 1:
            self._step = _Components(matrix, correlation[np.ix_(kept, kept)])
        elif self.kind == "linear":
            self._step = _Terms(matrix, y, seed)
        return self._finish(matrix)

    def transform(self, X: pd.DataFrame) -> Any:
        return self._finish(super().transform(X)[:, self._independent])

    def _finish(self, matrix: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(matrix if self._step is None else self._step(matrix), dtype=np.float32)


class PreparedAdapter(SklearnAdapter):
    """An adapter that tunes for log loss, or for `context.metric` on numbers, on one of the preparations."""

    preparation = "basic"

    def __init__(self, preparation: str | None = None, **fixed: Any) -> None:
        super().__init__(**fixed)
        preparation = preparation or self.preparation
        if preparation not in KINDS:
            raise ValueError(f"preparation must be one of {', '.join(KINDS)}, not {preparation!r}.")
        self.preparation = preparation

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        super().fit(X, y, context if is_continuous(y) else replace(context, metric="logloss"))

    def encoder(self, context: Context, classes: int) -> Encoder:
        # Finding dependent columns cannot be interrupted, and takes time as the square of their number.
        return Preparation(kind=self.preparation, max_columns=int(np.clip(500 * self.budget**0.5, 200, 2000)))


def _correlation(matrix: np.ndarray) -> np.ndarray:
    """The columns' correlation matrix. A constant column correlates with nothing, itself included."""
    scaled = StandardScaler().fit_transform(matrix)
    return scaled.T @ scaled / len(scaled)


def _independent(correlation: np.ndarray) -> np.ndarray:
    """Columns that span all the others, by pivoted Cholesky decomposition. There is always one."""
    # Rounding makes the first of two equal columns the one that stays, on any machine.
    _, pivots, rank, _ = lapack.dpstrf(correlation.round(12), tol=1e-8)
    return np.sort(pivots[: max(1, rank)] - 1)


class _Components:
    """Replaces each group of highly correlated columns by its leading principal components."""

    def __init__(self, matrix: np.ndarray, correlation: np.ndarray) -> None:
        tree = hierarchy.complete(squareform((1 - np.abs(correlation)).clip(0), checks=False))
        group = hierarchy.fcluster(tree, 1 - CORRELATED, "distance")
        self.alone = np.bincount(group)[group] == 1
        self.groups = [group == number for number in np.unique(group[~self.alone])]
        self.components = [PCA(KEPT_VARIANCE, svd_solver="full").fit(matrix[:, columns]) for columns in self.groups]

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        parts = (pca.transform(matrix[:, columns]) for pca, columns in zip(self.components, self.groups, strict=True))
        return np.hstack([matrix[:, self.alone], *parts])


class _Terms:
    """Adds the logs, squares and pairwise products of the most important columns."""

    def __init__(self, matrix: np.ndarray, y: np.ndarray, seed: int) -> None:
        # Trees also notice a column that matters only through its square or a product.
        rows = sample(y, 4000, seed)
        kind = ExtraTreesRegressor if is_continuous(y) else ExtraTreesClassifier
        forest = kind(20, max_depth=8, min_samples_leaf=5, max_features=0.3, random_state=seed)
        importance = forest.fit(matrix[rows], y[rows]).feature_importances_
        self.important = np.argsort(-importance, kind="stable")[:IMPORTANT]
        chosen = matrix[:, self.important]
        self.low, self.high = chosen.min(axis=0), chosen.max(axis=0)
        self.graded = ((chosen > self.low) & (chosen < self.high)).any(axis=0)
        left, right = np.triu_indices(len(self.important))
        # A flag's square is the flag again.
        new = (left != right) | self.graded[left]
        self.left, self.right = left[new], right[new]
        # Only shrunk: scaling up the product of two rare flags would free it from the penalty.
        self.scale = np.maximum(self._terms(matrix).std(axis=0), 1)

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        return np.hstack([matrix, self._terms(matrix) / self.scale])

    def _terms(self, matrix: np.ndarray) -> np.ndarray:
        chosen = matrix[:, self.important].clip(self.low, self.high)
        return np.hstack([np.log1p(chosen - self.low)[:, self.graded], chosen[:, self.left] * chosen[:, self.right]])
