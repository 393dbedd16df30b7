"""Gradient-boosted trees (LightGBM), tuned and stopped early."""

# /// script
# dependencies = ["lightgbm>=4"]
# tool.harness.install = false
# ///

from typing import ClassVar

from optuna.distributions import FloatDistribution, IntDistribution

from harness import Context
from harness.adapters.learners.base import job_parameters
from harness.adapters.learners.light_gbm import LightGBM
from harness.toolkit.preparation import PreparedAdapter


class GBM(PreparedAdapter):
    space: ClassVar = {
        "depth": IntDistribution(2, 10),
        "min_rows": IntDistribution(2, 200, log=True),
        "row_share": FloatDistribution(0.5, 1),
        "column_share": FloatDistribution(0.2, 1),
        "rate": FloatDistribution(0.015, 0.2, log=True),
    }
    parallel_trials = False

    def estimator(self, context: Context) -> LightGBM:
        return LightGBM(**job_parameters(context))
