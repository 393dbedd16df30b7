"""A random forest that can stop at a deadline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from harness.adapters.learners.base import Clock, Learner


@dataclass(eq=False, repr=False)
class TimedForest(Learner):
    """Grows entropy trees in batches. None after the first is started if it would end past `max_seconds`."""

    trees: int = 300
    depth: int = 16
    min_split: int = 20
    row_share: float = 0.6
    n_jobs: int = 1
    max_seconds: float | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Any) -> Self:
        clock = Clock(self.max_seconds)
        self.forest_ = RandomForestClassifier(
            criterion="entropy",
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
            self.forest_.set_params(n_estimators=trees).fit(X, y)
            if trees < self.trees and clock.next_is_late():
                self.timed_out_ = True
                break
        self.classes_ = self.forest_.classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        # One imagined tree that knows nothing keeps a unanimous mistake from deciding the log loss.
        trees = len(self.forest_.estimators_)
        return (trees * self.forest_.predict_proba(X) + 1 / len(self.classes_)) / (trees + 1)
