"""H2O AutoML with the arguments that AMLB gives it. Of `adapters/h2o.py` it shares only the way to start a JVM."""

import h2o
import numpy as np
import pandas as pd
from h2o.automl import H2OAutoML

from harness import Adapter, Context
from harness.adapters.support.h2o_server import Server


class PlainH2O(Adapter):
    takes_dates = True

    def start(self, context: Context) -> None:
        Server(context).connect()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.labels = [f"class{code}" for code in range(y.max() + 1)]
        self.types = {name: {"f": "numeric", "M": "time"}.get(dtype.kind, "enum") for name, dtype in X.dtypes.items()}
        train = self._frame(X.assign(target=np.array(self.labels)[y]), "train.csv")
        self.automl = H2OAutoML(max_runtime_secs=int(context.budget), sort_metric=context.metric, seed=context.seed)
        self.automl.train(y="target", training_frame=train)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict(self._frame(X, "test.csv")).as_data_frame()[self.labels].to_numpy()

    def describe(self) -> dict[str, object]:
        return {"model": self.automl.leader.model_id, "models": len(self.automl.leaderboard)}

    def _frame(self, table: pd.DataFrame, file: str) -> h2o.H2OFrame:
        table.to_csv(file, index=False)
        return h2o.import_file(file, header=1, col_types=self.types)
