"""Boosted trees whose fits differ as a timed search's do: each draws its settings and its seed anew."""

import lightgbm
import numpy as np
import pandas as pd

from harness import Adapter, Context


class NoisyTrees(Adapter):
    """`draw` stands for one run's luck. `effort` is the share of the trees that are grown, and sets the true score."""

    def __init__(self, draw: int = 0, effort: float = 1.0) -> None:
        self.draw, self.effort = draw, effort

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        random = np.random.RandomState([self.draw, context.seed])
        self.model = lightgbm.LGBMClassifier(
            n_estimators=round(self.effort * random.randint(70, 100)),
            learning_rate=0.07,
            num_leaves=random.randint(8, 32),
            colsample_bytree=random.uniform(0.25, 0.6),
            subsample=0.7,
            subsample_freq=1,
            max_bin=63,
            n_jobs=context.cores,
            random_state=random.randint(2**30),
            verbose=-1,
        ).fit(X, y)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(X)
