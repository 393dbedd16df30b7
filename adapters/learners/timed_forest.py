"""A random forest that can stop at a deadline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.utils import gen_batches

from harness.adapters.learners.base import Clock, DualLearner, TargetScale

_BATCH_ROWS = 10_000


@dataclass(eq=False, repr=False)
class TimedForest(DualLearner):
    """Grows trees in batches. None after the first is started if it would end past `max_seconds`.

    They split by entropy or by squared error. For the loss "mae" it predicts their median, and otherwise their mean.
    """

    trees: int = 300
    depth: int = 16
    min_split: int = 20
    row_share: float = 0.6
    n_jobs: int = 1
    max_seconds: float | None = None
    random_state: int = 0
    loss: str = "logloss"

    def fit(self, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        clock = Clock(self.max_seconds)
        if self.regresses:
            self.scale_ = TargetScale.of(y, sample_weight, self.loss)
            y, forest = self.scale_.scaled(y), RandomForestRegressor(max_features=0.5)
        else:
            self.classes_, forest = np.unique(y), RandomForestClassifier(criterion="entropy")
        self.forest_ = forest.set_params(
            max_depth=self.depth,
            min_samples_split=self.min_split,
            max_samples=max(1, round(self.row_share * len(y))),
            n_jobs=self.n_jobs,
            random_state=self.random_state,
            warm_start=True,
        )
        batch = max(10, 2 * self.n_jobs)
        self.timed_out_ = False
        for trees in [*range(batch, self.trees, batch), self.trees]:
            clock.begin_step()
            self.forest_.set_params(n_estimators=trees).fit(X, y, sample_weight)
            if trees < self.trees and clock.next_is_late():
                self.timed_out_ = True
                break
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        # One imagined tree that knows nothing keeps a unanimous mistake from deciding the log loss.
        trees = len(self.forest_.estimators_)
        return (trees * self.forest_.predict_proba(X) + 1 / len(self.classes_)) / (trees + 1)

    def _numbers(self, X: Any) -> np.ndarray:
        if self.loss != "mae":
            return self.scale_.restored(self.forest_.predict(X))
        batches = (X[rows] for rows in gen_batches(len(X), _BATCH_ROWS))
        medians = [np.median([tree.predict(batch) for tree in self.forest_], axis=0) for batch in batches]
        return self.scale_.restored(np.concatenate(medians))
