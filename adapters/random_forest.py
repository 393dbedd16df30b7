"""A random forest with tuned depth, minimum split and sample size."""

from typing import ClassVar

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution

from harness import Context
from harness.adapters.learners.base import job_parameters
from harness.adapters.learners.timed_forest import TimedForest
from harness.toolkit.preparation import PreparedAdapter


class RandomForest(PreparedAdapter):
    space: ClassVar = {
        "depth": IntDistribution(4, 64, log=True),
        "min_split": IntDistribution(2, 200, log=True),
        "row_share": FloatDistribution(0.2, 1),
    }
    parallel_trials = False

    def __init__(self, preparation: str = "basic", trees: int | None = None, **fixed: float) -> None:
        super().__init__(preparation, **fixed)
        self.trees = trees

    def estimator(self, context: Context) -> TimedForest:
        # On a short budget, fewer trees on all rows beat many on a sample. An ensemble needs further fits from it.
        per_second = 2 if self.spare_fits else 5
        trees = self.trees or int(np.clip(per_second * self.budget * context.cores, 30, 500))
        return TimedForest(trees, **job_parameters(context))
