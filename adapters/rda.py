"""High-dimensional regularized discriminant analysis (HDRDA), tuned."""

from typing import ClassVar

from optuna.distributions import FloatDistribution

from harness import Context
from harness.adapters.learners.hdrda import HDRDA
from harness.toolkit.encoding import Encoder
from harness.toolkit.estimator import SklearnAdapter


class RDA(SklearnAdapter):
    space: ClassVar = {"pooling": FloatDistribution(0, 1), "gamma": FloatDistribution(1e-5, 10, log=True)}
    parallel_trials = False
    # Where the classes are not Gaussian, the posterior is far too sure.
    calibrates = True

    def estimator(self, context: Context) -> HDRDA:
        return HDRDA(memory=str(context.workdir))

    def encoder(self, context: Context, classes: int) -> Encoder:
        # A fit cannot be interrupted, and takes time as the classes times the cube of the columns.
        return Encoder(max_columns=int(min(2000, 900 * context.budget ** (1 / 3)) * (2 / classes) ** (1 / 3)))
