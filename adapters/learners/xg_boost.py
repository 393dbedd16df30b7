"""XGBoost with early stopping that respects groups and time, and a deadline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from harness.adapters.learners.stepwise import Rows, Stepwise


@dataclass(eq=False, repr=False)
class XGBoost(Stepwise):
    depth: int = 5
    min_weight: float = 1.0
    row_share: float = 0.8
    column_share: float = 0.5
    rate: float = 0.04
    gamma: float = 0.01
    l1: float = 0.01
    l2: float = 5.0
    max_rounds: int = 2000
    n_jobs: int = 1
    max_seconds: float | None = None
    random_state: int = 0
    loss: str = "logloss"

    patience = 50

    def _steps(self, train: Rows, held: Rows) -> Iterator[float]:
        params = {
            **self._objective(),
            "max_depth": self.depth,
            "min_child_weight": self.min_weight,
            "subsample": self.row_share,
            "colsample_bytree": self.column_share,
            "eta": self.rate,
            "gamma": self.gamma,
            "alpha": self.l1,
            "lambda": self.l2,
            "nthread": self.n_jobs,
            "seed": self.random_state,
        }
        data, validation = (
            xgboost.DMatrix(X, y, weight=weights, nthread=self.n_jobs) for X, y, weights in (train, held)
        )
        self.booster_ = xgboost.Booster(params, [data, validation])
        for step in range(self.max_rounds):
            self.booster_.update(data, step)
            yield float(self.booster_.eval(validation).rpartition(":")[2])

    def _objective(self) -> dict[str, Any]:
        if self.regresses:
            return {"objective": "reg:absoluteerror" if self.loss == "mae" else "reg:squarederror"}
        if len(self.classes_) == 2:
            return {"objective": "binary:logistic"}
        return {"objective": "multi:softprob", "num_class": len(self.classes_)}

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.inplace_predict(X, iteration_range=(0, self.steps_))
