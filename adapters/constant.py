"""The training rows' class shares, mean or median: the floor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from harness import Adapter, Context
from harness.scoring.metrics.errors import best_constant
from harness.toolkit.validation import is_continuous


class Constant(Adapter):
    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        if is_continuous(y):
            self.model = "median" if context.metric == "mae" else "mean"
            self.number = best_constant(context.metric, y, context.weights)
        else:
            counts = np.bincount(y, context.weights)
            self.model, self.shares = "class shares", counts / counts.sum()

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return np.tile(self.shares, (len(X), 1))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.full(len(X), self.number)

    def describe(self) -> Mapping[str, Any]:
        return {"model": self.model, "learns": False}
