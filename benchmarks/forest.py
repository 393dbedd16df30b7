"""A small forest on the numeric columns: the adapter with which the other scripts measure the harness itself."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from harness import Adapter, Context


class Forest(Adapter):
    def __init__(self, trees: int = 10) -> None:
        self.trees = trees

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.model = RandomForestClassifier(self.trees, random_state=context.seed)
        self.model.fit(X.select_dtypes("number"), y)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(X.select_dtypes("number"))
