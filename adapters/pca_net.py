"""Ten principal components, fed to a network of eight logistic units."""

# /// script
# dependencies = ["torch>=2.6"]
# tool.harness.install = false
# ///

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA

from harness import Adapter, Context, Skip
from harness.adapters.learners.perceptrons import LogisticUnits
from harness.toolkit.column_encoders import Matrix
from harness.toolkit.contexts import groups_of
from harness.toolkit.encoding import Encoder
from harness.toolkit.validation import sample

#: The network would not get through one epoch of more.
_ROWS_PER_SECOND = 20_000


class PcaNet(Adapter):
    def __init__(self, components: int = 10, units: int = 8, epochs: int = 200) -> None:
        if min(components, units, epochs) < 1:
            raise ValueError("components, units and epochs must be at least 1.")
        self.components = components
        self.units = units
        self.epochs = epochs

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        if y.max() > 1:
            raise Skip("It has one output, and so needs two classes.")
        rows = sample(y, max(1000, int(_ROWS_PER_SECOND * context.budget)), context.seed)
        X, y, groups = X.iloc[rows], y[rows], groups_of(context, rows)
        # Numbers go into the PCA unscaled, as in the original.
        self.numeric = X.select_dtypes(exclude=["category", "string"]).columns
        self.fill = np.array([_filling(column) for column in self._numbers(X).T])
        self.encoder = Encoder()
        matrix = self._join(X, self.encoder.fit_transform(X.drop(columns=self.numeric), y, groups, context.seed))
        if not (matrix.max(axis=0) - matrix.min(axis=0)).sum():
            raise Skip("Every feature is constant in the training rows.")
        solver = "arpack" if min(matrix.shape) > 10 * self.components else "covariance_eigh"
        self.pca = PCA(min(self.components, *matrix.shape), svd_solver=solver, random_state=context.seed).fit(matrix)
        inputs = self.pca.transform(matrix)
        self.network = LogisticUnits(self.units, self.epochs, 0.98 * context.seconds_left(), context.seed)
        self.network.fit(inputs, y)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.network.predict_proba(self.pca.transform(self._join(X, self.encoder.transform(X))))

    def describe(self) -> Mapping[str, Any]:
        return {
            "model": f"{self.pca.n_components_} components, {self.units} units, {self.network.epochs_:.3g} epochs",
            "metric": "squared error (not tuned)",
            "rows": self.pca.n_samples_,
            "cut_short": self.network.timed_out_,
        }

    def _numbers(self, X: pd.DataFrame) -> np.ndarray:
        """Infinities count as unknown, and so do values whose squares would overflow."""
        values = X[self.numeric].to_numpy(dtype=float, na_value=np.nan)
        return np.where(np.abs(values) < 1e100, values, np.nan)

    def _join(self, X: pd.DataFrame, others: Matrix) -> sparse.csr_array:
        numbers = self._numbers(X)
        filled = np.where(np.isnan(numbers), self.fill, numbers)
        return sparse.hstack([sparse.csr_array(filled), sparse.csr_array(others)], format="csr")


def _filling(column: np.ndarray) -> float:
    """0 for a flag, and otherwise the most frequent value."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return 0.0 if np.isin(values, (0, 1)).all() else float(values[counts.argmax()])
