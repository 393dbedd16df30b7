"""The mean of two logistic regressions on one-hot ids: a full one and the item's."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from harness import Adapter, Context
from harness.adapters.support.balanced_logistic import BalancedLogistic
from harness.toolkit.contexts import portion
from harness.toolkit.ensemble import jointly_weighted


class TwinLogistic(Adapter):
    def __init__(
        self, C: float = 0.72, without: str | Sequence[str] = "page", shared: str | Sequence[str] = ("topic", "widget")
    ) -> None:
        """`without` and `shared` name columns with the role "context": those in neither model, and those in both."""
        self.C = check_scalar(C, "C", Real, min_val=0, include_boundaries="neither")
        self.without, self.shared = ({names} if isinstance(names, str) else set(names) for names in (without, shared))

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        items = {name for name in X if context.roles.get(name) == "item"}
        setting = {name for name in X if context.roles.get(name) == "context"}
        full = [name for name in X if name not in setting & self.without] or list(X)
        narrow = [name for name in full if name in items | (setting & self.shared)]
        # The smaller model goes first, so that the larger one gets whatever time it leaves.
        views = [narrow, full] if items and narrow != full else [full]
        self.members = [(names, BalancedLogistic(self.C)) for names in views]
        for names, member in self.members:
            member.fit(X[names], y, context if names is full else portion(context, 0.4))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return np.mean([member.predict_proba(X[names]) for names, member in self.members], axis=0)

    def describe(self) -> Mapping[str, Any]:
        what = "two logistic regressions" if len(self.members) == 2 else "one logistic regression (no second view)"
        return {
            "model": f"{what}, C={self.C:g}",
            "metric": "none (not tuned)",
            "features": [len(names) for names, _ in self.members],
            "rows": [member.describe()["rows"] for _, member in self.members],
            **jointly_weighted(member.describe() for _, member in self.members),
        }
