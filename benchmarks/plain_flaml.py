"""FLAML as its own manual calls it: a control for `adapters/flaml.py`, with none of that adapter's departures."""

import numpy as np
import pandas as pd
from flaml import AutoML

from harness import Adapter, Context


class PlainFlaml(Adapter):
    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.automl = AutoML()
        self.automl.fit(
            _numbered(X),
            y,
            task="classification",
            metric={"auc": "roc_auc", "logloss": "log_loss"}[context.metric],
            time_budget=context.budget,
            n_jobs=context.cores,
            seed=context.seed,
        )

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict_proba(_numbered(X))

    def describe(self) -> dict[str, object]:
        return {"model": f"{self.automl.best_estimator} {self.automl.best_config}", "models": self.automl.modelcount}


def _numbered(X: pd.DataFrame) -> pd.DataFrame:
    """LightGBM and XGBoost refuse some of the characters in the columns' own names."""
    return X.set_axis([f"x{position}" for position in range(X.shape[1])], axis=1)
