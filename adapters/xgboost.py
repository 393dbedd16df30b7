"""XGBoost, tuned and stopped early."""

# /// script
# dependencies = [
#     "xgboost-cpu; sys_platform == 'linux'",
#     "xgboost; sys_platform != 'linux'",
# ]
# tool.harness.install = false
# ///

from typing import ClassVar

from optuna.distributions import FloatDistribution, IntDistribution

from harness import Context
from harness.adapters.learners.base import job_parameters
from harness.adapters.learners.xg_boost import XGBoost
from harness.toolkit.preparation import PreparedAdapter


class TunedXGBoost(PreparedAdapter):
    space: ClassVar = {
        "depth": IntDistribution(2, 10),
        "min_weight": FloatDistribution(0.1, 50, log=True),
        "row_share": FloatDistribution(0.5, 1),
        "column_share": FloatDistribution(0.2, 1),
        "rate": FloatDistribution(0.015, 0.2, log=True),
        "gamma": FloatDistribution(1e-3, 5, log=True),
        "l1": FloatDistribution(1e-3, 10, log=True),
        "l2": FloatDistribution(0.1, 100, log=True),
    }
    parallel_trials = False

    def estimator(self, context: Context) -> XGBoost:
        return XGBoost(**job_parameters(context))
