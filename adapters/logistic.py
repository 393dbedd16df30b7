"""Logistic regression with a tuned L2 penalty."""

from typing import ClassVar

from optuna.distributions import FloatDistribution

from harness import Context
from harness.adapters.learners.timed_logistic import TimedLogistic
from harness.toolkit.encoding import Encoder
from harness.toolkit.estimator import SklearnAdapter


class Logistic(SklearnAdapter):
    space: ClassVar = {"C": FloatDistribution(1e-3, 100, log=True)}
    parallel_trials = True

    def estimator(self, context: Context) -> TimedLogistic:
        return TimedLogistic(max_seconds=context.seconds_left())

    def encoder(self, context: Context, classes: int) -> Encoder:
        return Encoder(max_levels=None, max_columns=None)
