# /// script
# dependencies = ["mljar-supervised>=1.1"]
# ///
"""mljar-supervised, in its mode for accuracy."""

import numpy as np
import pandas as pd
from supervised import AutoML

from harness import Adapter, Context, Skip
from harness.toolkit.validation import folds, validation_split

TASKS = {"binary": "binary_classification", "multiclass": "multiclass_classification", "regression": "regression"}


class Mljar(Adapter):
    def __init__(self, mode: str = "Compete") -> None:
        self.mode = mode

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        classes = context.task != "regression"
        if classes and np.bincount(y).min() < 20:
            raise Skip("mljar copies the rows of a class with fewer than 20, which our folds would not cover.")
        self.automl = AutoML(
            mode=self.mode,
            ml_task=TASKS[context.task],
            eval_metric=context.metric,
            # It finishes the model in hand, and then its ensemble, after the limit.
            total_time_limit=max(1, int(0.8 * context.seconds_left() - 1)),
            n_jobs=context.cores,
            random_state=context.seed,
            results_path=str(context.workdir / "mljar"),
            explain_level=0,
            # Its own folds would cut the groups, and ignore time.
            validation_strategy={"validation_type": "custom"},
        )
        # It averages its folds' models, and forward folds would include one that knows only the earliest rows.
        splits = (
            folds(y, context.groups, seed=context.seed) if context.times is None else [validation_split(y, context)]
        )
        if classes and context.times is not None and not np.isin(y, y[splits[0].test]).all():
            raise Skip("mljar cannot validate on the latest rows, which lack a class.")
        weights = None if context.weights is None else context.weights / context.weights.mean()
        self.automl.fit(plain(X), y, sample_weight=weights, cv=[(split.train, split.test) for split in splits])

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict_proba(plain(X))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict(plain(X))

    def describe(self) -> dict[str, object]:
        ranked = self.automl.get_leaderboard().sort_values("metric_value")
        return {"model": ranked["name"].iloc[0], "models": len(ranked)}


def plain(X: pd.DataFrame) -> pd.DataFrame:
    """mljar takes categories and text as Python strings."""
    words = X.select_dtypes(["category", "string"]).astype(object)
    return X.assign(**words.where(words.notna(), np.nan))
