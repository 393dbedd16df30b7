"""Turns an adapter's table into a matrix of finite numbers."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_selection import f_classif, f_regression

from harness.toolkit.column_encoders import Levels, Matrix, Numbers, OneHot, Rates, Words
from harness.toolkit.validation import folds, is_continuous


@dataclass(eq=False)
class Encoder:
    """Encodes a table as a matrix of finite numbers. It learns only from the rows given to `fit_transform`."""

    #: A category column with more levels becomes out-of-fold rates or means. None: one-hot, however many there are.
    max_levels: int | None = 32
    #: Beyond this, only the columns with the highest F statistic are kept. None: all are.
    max_columns: int | None = 2000
    #: The most frequent terms kept of each text column.
    max_terms: int = 200_000
    #: Otherwise the matrix is sparse whenever at most a fifth of it is filled.
    dense: bool = False

    def fit_transform(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        seed: int = 0,
        times: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Matrix:
        """Learns and encodes the training rows. Unlike in `transform`, a row's rates come from other groups' past."""
        numeric = X.dtypes.map(pd.api.types.is_numeric_dtype).to_numpy(dtype=bool)
        self._numeric, self._numbers = X.columns[numeric], Numbers(straight=is_continuous(y))
        self._others: dict[str, OneHot | Rates | Words] = {}
        blocks: list[Matrix] = [self._numbers.fit_transform(X[self._numeric])]
        splits = None
        for name in X.columns[~numeric]:
            column = X[name]
            if isinstance(column.dtype, pd.StringDtype):
                self._others[name] = words = Words(self.max_terms)
                blocks.append(words.fit_transform(column))
            elif (levels := Levels(column)).count == 1:
                continue
            elif self.max_levels is None or levels.count <= self.max_levels:
                self._others[name] = one_hot = OneHot(levels)
                blocks.append(one_hot.transform(column))
            else:
                splits = folds(y, groups, seed=seed) if splits is None else splits
                self._others[name] = rates = Rates(levels)
                blocks.append(rates.fit_transform(column, y, splits, times, weights))

        matrix = _join(blocks)
        self._kept = None
        if self.max_columns is not None and matrix.shape[1] > self.max_columns:
            with warnings.catch_warnings(action="ignore"):  # About columns that are constant within each class.
                f_test = f_regression if is_continuous(y) else f_classif
                strength = np.nan_to_num(np.abs(f_test(matrix, y)[0]))
            self._kept = np.sort(np.argsort(-strength, kind="stable")[: self.max_columns])
            matrix = matrix[:, self._kept]
        self._sparse = not self.dense and _filled(matrix) <= 0.2 * matrix.shape[0] * matrix.shape[1]
        return self._formatted(matrix)

    def transform(self, X: pd.DataFrame) -> Matrix:
        others = [encoder.transform(X[name]) for name, encoder in self._others.items()]
        matrix = _join([self._numbers.transform(X[self._numeric]), *others])
        return self._formatted(matrix if self._kept is None else matrix[:, self._kept])

    def _formatted(self, matrix: Matrix) -> Matrix:
        if self._sparse:
            return sparse.csr_array(matrix)
        return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _filled(matrix: Matrix) -> int:
    return int(np.count_nonzero(matrix) if isinstance(matrix, np.ndarray) else matrix.nnz)


def _join(blocks: list[Matrix]) -> Matrix:
    # Estimators refuse a matrix without columns, but can learn the class shares from an empty column.
    blocks = [block for block in blocks if block.shape[1]] or [np.zeros((blocks[0].shape[0], 1))]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.hstack(blocks)
