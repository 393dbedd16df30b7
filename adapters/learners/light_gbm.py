"""LightGBM with early stopping that respects groups and time, and a deadline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np

from harness.adapters.learners.stepwise import Rows, Stepwise


@dataclass(eq=False, repr=False)
class LightGBM(Stepwise):
    depth: int = 5
    min_rows: int = 20
    row_share: float = 0.8
    column_share: float = 0.5
    rate: float = 0.04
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
            "num_leaves": 2 ** min(self.depth, 8),
            "min_data_in_leaf": self.min_rows,
            "bagging_fraction": self.row_share,
            "bagging_freq": 1,
            "feature_fraction": self.column_share,
            "learning_rate": self.rate,
            "num_threads": self.n_jobs,
            "seed": self.random_state,
            # LightGBM would otherwise choose its method by timing, and results would vary.
            "force_col_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(train.X, train.y, weight=train.weights, params=params)
        self.booster_ = lightgbm.Booster(params, data)
        self.booster_.add_valid(data.create_valid(held.X, held.y, weight=held.weights), "held")
        for _ in range(self.max_rounds):
            self.booster_.update()
            yield self.booster_.eval_valid()[0][2]

    def _objective(self) -> dict[str, Any]:
        if self.regresses:
            return {"objective": self.loss}
        classes = len(self.classes_)
        return {"objective": "binary"} if classes == 2 else {"objective": "multiclass", "num_class": classes}

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.predict(X, num_iteration=self.steps_, num_threads=self.n_jobs)
