"""The ad-image ensemble as its author published it, for `hillclimb:published=true`."""

from collections.abc import Mapping

import numpy as np

from harness import Context
from harness.adapters.c50 import C50
from harness.adapters.rda import RDA
from harness.toolkit.blending import hill_climb
from harness.toolkit.ensemble import Ensemble
from harness.toolkit.estimator import SklearnAdapter

PUBLISHED_RDA = {"pooling": 0.958, "gamma": 0.00312}
PUBLISHED_C50 = {"trials": 25, "min_cases": 7, "confidence": 0.262, "winnow": False}


class PublishedEnsemble(Ensemble):
    """A hill-climbed mean of the two members' probabilities."""

    def __init__(self, objective: str | None, steps: int) -> None:
        self.objective = objective
        self.steps = steps

    def members(self) -> Mapping[str, SklearnAdapter]:
        return {"rda": RDA(**PUBLISHED_RDA), "c50": C50(**PUBLISHED_C50)}

    def weigh(self, held: np.ndarray, y: np.ndarray, context: Context) -> np.ndarray:
        return hill_climb(held, y, context.metric, self.steps, context.weights)
