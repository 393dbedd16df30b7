"""Makes a classifier as sure as it is right, which also puts several on one scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax


def logs_of(probabilities: np.ndarray) -> np.ndarray:
    """Each class's log-probability, less the row's mean. With two classes, that is half the log-odds."""
    logs = np.log(np.maximum(probabilities, np.finfo(float).eps))
    return logs - logs.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A positive factor on log-probabilities and an offset for each class. With two classes, rows keep their order."""

    factor: float = 1.0
    offsets: np.ndarray | float = 0.0

    @classmethod
    def of(cls, logs: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None = None) -> Self:
        """The one with the least log loss on held-out rows.

        A standard normal prior on the offsets and on the factor's log keeps them finite where the rows are few, lack
        a class or are all told apart.
        """
        weights = np.ones(len(y)) if row_weights is None else row_weights / row_weights.mean()
        truth = np.zeros(logs.shape)
        truth[np.arange(len(y)), y] = weights

        def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = np.exp(values[0]) * logs
            fitted = log_softmax(scaled + values[1:], axis=1)
            excess = np.exp(fitted) * weights[:, None] - truth
            slopes = np.append(np.vdot(excess, scaled), excess.sum(axis=0))
            return (values @ values / 2 - np.vdot(truth, fitted)) / len(y), (slopes + values) / len(y)

        start = np.zeros(1 + logs.shape[1])
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(-20, 20)] * len(start)).x
        return cls(float(np.exp(best[0])), best[1:])

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        return self.factor * logs + self.offsets

    def applied_to(self, probabilities: np.ndarray) -> np.ndarray:
        """The calibrated probabilities for a model's own."""
        return softmax(self(logs_of(probabilities)), axis=1)
