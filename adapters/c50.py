"""Boosted, pruned trees in the manner of C5.0, tuned."""

from typing import ClassVar

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from harness import Context
from harness.adapters.learners.boosted_trees import BoostedTrees
from harness.toolkit.estimator import SklearnAdapter


class C50(SklearnAdapter):
    space: ClassVar = {
        "trials": IntDistribution(10, 100, log=True),
        "min_cases": IntDistribution(2, 500, log=True),
        "confidence": FloatDistribution(0.05, 0.75),
        "winnow": CategoricalDistribution([False, True]),
    }

    def estimator(self, context: Context) -> BoostedTrees:
        return BoostedTrees(max_seconds=context.seconds_left(), random_state=context.seed)
