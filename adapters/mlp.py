"""A multilayer perceptron of up to 25 epochs, tuned."""

# /// script
# dependencies = ["torch>=2.6"]
# tool.harness.install = false
# ///

from typing import ClassVar

from optuna.distributions import FloatDistribution, IntDistribution

from harness import Context
from harness.adapters.learners.base import job_parameters
from harness.adapters.learners.perceptrons import Perceptron
from harness.toolkit.preparation import PreparedAdapter


class MLP(PreparedAdapter):
    space: ClassVar = {
        "units": IntDistribution(16, 256, log=True),
        "layers": IntDistribution(1, 3),
        "dropout": FloatDistribution(0, 0.6),
        "rate": FloatDistribution(3e-4, 1e-2, log=True),
        "decay": FloatDistribution(1e-3, 1, log=True),
    }
    parallel_trials = False

    def estimator(self, context: Context) -> Perceptron:
        return Perceptron(**job_parameters(context))
