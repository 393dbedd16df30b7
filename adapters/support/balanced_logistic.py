"""One member of `twin-logistic`."""

from sklearn.linear_model import LogisticRegression

from harness import Context
from harness.toolkit.encoding import Encoder
from harness.toolkit.estimator import SklearnAdapter


class BalancedLogistic(SklearnAdapter):
    def __init__(self, C: float) -> None:
        self.C = C

    def estimator(self, context: Context) -> LogisticRegression:
        # The tolerance is on the mean loss, where the default would stop before rare ids have been learnt.
        return LogisticRegression(C=self.C, class_weight="balanced", solver="newton-cg", tol=1e-6)

    def encoder(self, context: Context, classes: int) -> Encoder:
        return Encoder(max_levels=None, max_columns=None)
