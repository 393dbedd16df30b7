"""Elastic-net logistic or linear regression with squares, logs and interactions, tuned."""

from typing import ClassVar

from optuna.distributions import FloatDistribution

from harness import Context
from harness.adapters.learners.timed_elastic_net import TimedElasticNet, TimedLinear
from harness.toolkit.preparation import PreparedAdapter


class ElasticNet(PreparedAdapter):
    preparation = "linear"
    space: ClassVar = {
        "C": FloatDistribution(1e-3, 100, log=True),
        "l1_ratio": FloatDistribution(0, 1),
    }
    parallel_trials = False

    def estimator(self, context: Context) -> TimedElasticNet | TimedLinear:
        if context.task == "regression":
            return TimedLinear(loss=context.metric, max_seconds=context.seconds_left())
        return TimedElasticNet(max_seconds=context.seconds_left())
