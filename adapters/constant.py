"""The training rows' class shares: the floor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from harness import Adapter, Context


class Constant(Adapter):
    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.shares = np.bincount(y) / len(y)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return np.tile(self.shares, (len(X), 1))

    def describe(self) -> Mapping[str, Any]:
        return {"model": "class shares", "learns": False}
