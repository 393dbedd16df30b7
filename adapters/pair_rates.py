"""A random forest on out-of-fold class rates of ids, alone and in pairs."""

from collections.abc import Mapping
from itertools import combinations, islice, product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils import check_scalar

from harness import Adapter, Context, Skip
from harness.toolkit.column_encoders import Levels, Matrix
from harness.toolkit.encoding import Encoder
from harness.toolkit.estimator import SklearnAdapter


class PairEncoder(Encoder):
    """Keeps the numbers, and gives the rates of each tuple of category columns."""

    def __init__(self, keys: list[tuple[str, ...]]) -> None:
        super().__init__(max_levels=0, dense=True)
        self.keys = keys

    def fit_transform(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        groups: np.ndarray | None = None,
        seed: int = 0,
        times: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Matrix:
        self.levels = {name: Levels(X[name]) for name in set().union(*self.keys)}
        return super().fit_transform(self._paired(X), y, groups, seed, times, weights)

    def transform(self, X: pd.DataFrame) -> Matrix:
        return super().transform(self._paired(X))

    def _paired(self, X: pd.DataFrame) -> pd.DataFrame:
        # An unseen level becomes 0, so no pair with it has the code of a pair that was seen.
        codes = {name: levels(X[name]).astype(np.int64) + 1 for name, levels in self.levels.items()}
        pairs = [pd.Categorical(codes[key[0]] << 32 | codes[key[-1]]) for key in self.keys]
        return pd.DataFrame(dict(enumerate([*pairs, *(X[name].to_numpy() for name in X.select_dtypes("number"))])))


class PairRates(SklearnAdapter):
    # It is made for classes only.
    predict = Adapter.predict

    def __init__(self, trees: int = 100, max_pairs: int = 60) -> None:
        self.trees = check_scalar(trees, "trees", Integral, min_val=1)
        self.max_pairs = check_scalar(max_pairs, "max_pairs", Integral, min_val=0)

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        ids = list(X.select_dtypes("category"))
        if not ids:
            raise Skip("needs a category column to take rates of")
        items = [name for name in ids if context.roles.get(name) == "item"]
        pairs = product([name for name in ids if name not in items], items) if items else combinations(ids, 2)
        self.keys: list[tuple[str, ...]] = [*((name,) for name in items or ids), *islice(pairs, self.max_pairs)]
        super().fit(X, y, context)

    def estimator(self, context: Context) -> RandomForestClassifier:
        # Clicks are mostly noise, which small leaves would learn.
        return RandomForestClassifier(
            self.trees, min_samples_leaf=0.001, max_samples=0.3, n_jobs=context.cores, random_state=context.seed
        )

    def encoder(self, context: Context, classes: int) -> Encoder:
        return PairEncoder(self.keys)

    def describe(self) -> Mapping[str, Any]:
        return {
            **super().describe(),
            "model": f"{self.trees} trees on the rates of {len(self.keys)} ids and pairs",
            "rates": [" × ".join(key) for key in self.keys],
        }
