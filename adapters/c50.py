"""Boosted, pruned trees in the manner of C5.0, tuned."""

from typing import ClassVar

import numpy as np
import pandas as pd
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from harness import Context
from harness.adapters.learners.boosted_trees import BoostedTrees
from harness.toolkit.encoding import Encoder
from harness.toolkit.estimator import SklearnAdapter

#: The first sample has at least so many cells for each second of the budget, and a text counts as so many columns.
FIRST_CELLS, TEXT_WIDTH = 40_000, 1000
#: A tree cannot be interrupted, and its time and memory grow as the columns times the classes. That product is held to
#: so much for each second of the budget and for each MB of memory, but need never be less than the last figure.
PRODUCT_PER_SECOND, PRODUCT_PER_MB, LEAST_PRODUCT = 1000, 20, 24_000


class C50(SklearnAdapter):
    space: ClassVar = {
        "trials": IntDistribution(10, 100, log=True),
        "min_cases": FloatDistribution(0.0002, 0.05, log=True),
        "confidence": FloatDistribution(0.05, 0.75),
        "winnow": CategoricalDistribution([False, True]),
    }
    parallel_trials = True
    # Boosting pulls the leaves' shares towards even odds.
    calibrates = True
    stretch = 2.0

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        # A tree takes nearly as long on a thousand rows as on ten thousand, so small samples foretell little.
        width = X.shape[1] + TEXT_WIDTH * X.select_dtypes("string").shape[1]
        # Beyond two classes, a category can become one column of rates for each.
        width += max(0, len(np.unique(y)) - 2) * X.select_dtypes("category").shape[1]
        self.first_rows = int(np.clip(FIRST_CELLS * context.budget / width, self.first_rows, 10_000))
        super().fit(X, y, context)

    def estimator(self, context: Context) -> BoostedTrees:
        return BoostedTrees(
            trials=60,
            min_cases=0.002,
            max_seconds=context.seconds_left(),
            random_state=context.seed,
            n_jobs=context.cores,
        )

    def encoder(self, context: Context, classes: int) -> Encoder:
        product = max(LEAST_PRODUCT, min(PRODUCT_PER_SECOND * self.budget, PRODUCT_PER_MB * context.memory_mb))
        return Encoder(max_columns=int(np.clip(product / classes, 20, 2000)))
