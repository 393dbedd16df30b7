"""A fixed rule on a number, a category and a date."""

import numpy as np
import rule_weights

from harness import Adapter


class Rule(Adapter):
    def fit(self, X, y, context):
        self.context, self.weights = context, rule_weights.Weights(0.1, 0.2, 0.01)

    def predict_proba(self, X):
        assert self.context.task == "binary"
        size, north, month = self.weights
        p = size * X["size"] + north * (X["shop"] == "north") + month * X["day_month"].astype(float)
        return np.column_stack([1 - p, p])
