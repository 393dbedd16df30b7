"""Metrics that are the mean of a loss for each row."""

import numpy as np

from harness.scoring.metric import Metric, Truth


def log_losses(y: np.ndarray, probabilities: np.ndarray, least: float = 1e-15) -> np.ndarray:
    """Each row's log loss, with probabilities clipped at `least`."""
    return -np.log(np.clip(probabilities[np.arange(len(y)), y], least, 1))


def _log_loss(truth: Truth, probabilities: np.ndarray) -> float:
    return float(np.sort(log_losses(truth.y, probabilities))[::-1].mean())


LOG_LOSS = Metric("logloss", "log loss", _log_loss, direction=-1, objective="logloss", needs_classes=False)
