"""Elastic-net logistic regression with squares, logs and interactions, tuned."""

from typing import ClassVar

from optuna.distributions import FloatDistribution

from harness import Context
from harness.adapters.learners.timed_elastic_net import TimedElasticNet
from harness.toolkit.preparation import PreparedAdapter


class ElasticNet(PreparedAdapter):
    preparation = "linear"
    space: ClassVar = {
        "C": FloatDistribution(1e-3, 100, log=True),
        "l1_ratio": FloatDistribution(0, 1),
    }

    def estimator(self, context: Context) -> TimedElasticNet:
        return TimedElasticNet(max_seconds=context.seconds_left())
