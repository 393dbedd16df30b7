"""AutoGluon with the arguments that AMLB gives it, and none of the departures of `adapters/autogluon.py`."""

import catboost  # noqa: F401  The adapter imports these outside the budget too.
import lightgbm  # noqa: F401
import numpy as np
import pandas as pd
import torch  # noqa: F401
import xgboost  # noqa: F401
from autogluon.tabular import TabularPredictor

from harness import Adapter, Context


class PlainAutoGluon(Adapter):
    takes_dates = True

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.codes = list(range(y.max() + 1))
        self.predictor = TabularPredictor(
            label="target",
            problem_type="binary" if len(self.codes) == 2 else "multiclass",
            eval_metric={"auc": "roc_auc", "logloss": "log_loss"}[context.metric],
        )
        self.predictor.fit(
            X.assign(target=y), presets="best_quality", time_limit=context.budget, num_cpus=context.cores
        )

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict_proba(X).reindex(columns=self.codes, fill_value=0).to_numpy()

    def describe(self) -> dict[str, object]:
        return {"model": self.predictor.model_best, "models": len(self.predictor.model_names())}
