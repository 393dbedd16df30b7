"""A log loss for AutoGluon that takes weights, which its own ignores. It is pickled with the models, by this name."""

import numpy as np

from harness.scoring.metrics.losses import log_losses


def weighted_log_loss(y: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """With two classes, AutoGluon passes the second one's probability alone."""
    probabilities = np.asarray(probabilities, dtype=float)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    return float(np.average(log_losses(np.asarray(y, dtype=int), probabilities), weights=sample_weight))
