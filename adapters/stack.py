"""A penalised linear stack of an elastic net, a forest, two boosters and a network."""

# /// script
# dependencies = [
#     "lightgbm>=4",
#     "torch>=2.6",
#     "xgboost-cpu; sys_platform == 'linux'",
#     "xgboost; sys_platform != 'linux'",
# ]
# tool.harness.install = false
# ///

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harness import Context
from harness.adapters.elastic_net import ElasticNet
from harness.adapters.gbm import GBM
from harness.adapters.mlp import MLP
from harness.adapters.random_forest import RandomForest
from harness.adapters.xgboost import TunedXGBoost
from harness.toolkit.blending import best_penalty, hill_climb, ridge
from harness.toolkit.ensemble import Ensemble
from harness.toolkit.estimator import SklearnAdapter

_KINDS = {"elastic-net": ElasticNet, "mlp": MLP, "gbm": GBM, "xgboost": TunedXGBoost, "random-forest": RandomForest}
_MEMBERS = ("elastic-net/linear", "mlp/pca", "gbm/basic", "xgboost/pca", "random-forest/basic")


class Stack(Ensemble):
    """Each of `members` is an adapter's name, and optionally a preparation, as in `"gbm/pca"`."""

    objective = "squared error"

    def __init__(self, members: Sequence[str] = _MEMBERS, penalty: float | None = None) -> None:
        self.names = [members] if isinstance(members, str) else list(members)
        self.penalty = self._chosen = penalty
        if penalty is not None and penalty < 0:
            raise ValueError("penalty cannot be negative.")
        if {str(name).partition("/")[0] for name in self.names} - _KINDS.keys() or not self.members():
            raise ValueError(f"members must be a list of quoted names among {', '.join(_KINDS)}.")

    def members(self) -> Mapping[str, SklearnAdapter]:
        return {name: _KINDS[name.partition("/")[0]](*name.split("/", 1)[1:]) for name in self.names}

    def weigh(self, held: np.ndarray, y: np.ndarray, context: Context) -> np.ndarray:
        if context.metric == "mae":
            self._chosen = None
            return hill_climb(held, y, "mae", row_weights=context.weights)
        self._chosen = self.penalty
        if self._chosen is None:
            self._chosen = best_penalty(held, y, context.groups, context.seed, context.times, context.weights)
        return ridge(held, y, self._chosen, context.weights)

    def describe(self) -> Mapping[str, Any]:
        return {**super().describe(), "penalty": self._chosen}
