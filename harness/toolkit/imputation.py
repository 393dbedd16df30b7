"""Fills unknown numbers from the rest of their row."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from harness.adapter import Context
from harness.toolkit.encoding import Encoder

MAX_ROWS = 10_000


class TreeImputer:
    """Predicts an unknown number with a regression tree, and draws an unknown flag from its column's frequencies.

    It never sees the labels, so inner folds may share one. Unknown values stay in categories, in text, and in
    columns that were complete or empty in training or that the clock left no time for.
    """

    def fit(self, X: pd.DataFrame, context: Context) -> Self:
        if len(X) > MAX_ROWS:
            X = X.sample(MAX_ROWS, random_state=context.seed)
        unknown = X.isna().any()
        # Columns tend to be unknown together, so a tree that leant on one would lack it just when it is asked.
        self._complete = X.columns[~unknown].difference(X.select_dtypes("string").columns, sort=False)
        self.trees: dict[str, DecisionTreeRegressor] = {}
        self.flags: dict[str, np.ndarray] = {}
        self._seed = context.seed
        self._encoder = Encoder(max_levels=None, max_columns=None)
        matrix: Any = None
        for name, column in X.loc[:, unknown].select_dtypes("number").items():
            values = column.to_numpy(dtype=float, na_value=np.nan)
            known = np.flatnonzero(np.abs(values) < 1e100)
            distinct = len(np.unique(values[known]))
            if 0 < distinct <= 2:
                self.flags[name] = np.sort(values[known])
            elif distinct and context.seconds_left() > 0:
                if matrix is None:
                    matrix = self._encoder.fit_transform(X[self._complete], np.zeros(len(X), dtype=int))
                tree = DecisionTreeRegressor(
                    max_depth=12,
                    min_samples_split=20,
                    min_samples_leaf=7,
                    # In place of a conditional inference tree's test: about Bonferroni's bound on a chance gain.
                    min_impurity_decrease=2 * np.log(20 * matrix.shape[1]) * values[known].var() / len(known),
                    random_state=context.seed,
                )
                self.trees[name] = tree.fit(matrix[known], values[known])
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        names = [*self.trees, *self.flags]
        values = X[names].to_numpy(dtype=float, na_value=np.nan, copy=True)
        rows = np.flatnonzero(np.isnan(values).any(axis=1))
        if len(rows):
            gaps, guesses = X.iloc[rows], []
            if self.trees:
                matrix = self._encoder.transform(gaps[self._complete])
                guesses += [tree.predict(matrix) for tree in self.trees.values()]
            if self.flags:
                # A draw depends on the row's own values, so that a prediction does not depend on the other rows.
                key = pd.util.hash_pandas_object(gaps, index=False).to_numpy()
                for salt, known in enumerate(self.flags.values(), self._seed):
                    guesses.append(known[pd.util.hash_array(key + np.uint64(salt)) % np.uint64(len(known))])
            values[rows] = np.where(np.isnan(values[rows]), np.column_stack(guesses), values[rows])
        filled = X.copy()
        filled[names] = values
        return filled
