"""FLAML with the arguments that AMLB gives it, and none of the departures of `adapters/flaml.py`."""

import numpy as np
import pandas as pd
from flaml import AutoML

from harness import Adapter, Context


class PlainFlaml(Adapter):
    takes_dates = True

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.automl = AutoML()
        metric = {"auc": "roc_auc", "logloss": "log_loss"}[context.metric]
        self.automl.fit(X, y, task="classification", metric=metric, time_budget=context.budget, n_jobs=context.cores)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict_proba(X)

    def describe(self) -> dict[str, object]:
        return {"model": f"{self.automl.best_estimator} {self.automl.best_config}", "models": self.automl.modelcount}
