"""Metrics of probabilities that are the mean of a loss for each row."""

import numpy as np

from harness.scoring.metric import Metric, Truth


def log_losses(y: np.ndarray, probabilities: np.ndarray, least: float = 1e-15) -> np.ndarray:
    """Each row's log loss, with probabilities clipped at `least`."""
    return -np.log(np.clip(probabilities[np.arange(len(y)), y], least, 1))


def _log_loss(truth: Truth, probabilities: np.ndarray) -> float:
    return truth.mean(log_losses(truth.y, probabilities))


def _brier(truth: Truth, probabilities: np.ndarray) -> float:
    """The squared error of the positive class's probability or, with more classes, its sum over all of them."""
    errors = np.square(probabilities - (truth.y[:, None] == np.arange(probabilities.shape[1])))
    return truth.mean(errors[:, 1] if probabilities.shape[1] == 2 else errors.sum(axis=1))


LOG_LOSS = Metric("logloss", "log loss", _log_loss, direction=-1, objective="logloss", needs_variety=False)
BRIER = Metric("brier", "Brier", _brier, direction=-1, objective="logloss", needs_variety=False)
