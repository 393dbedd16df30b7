"""Metrics of predicted numbers."""

from functools import partial

import numpy as np

from harness.scoring.metric import NUMBERS, Metric, Truth


def best_constant(metric: str, y: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The one number with the least "rmse" or "mae": the weighted mean, or the lower weighted median."""
    if metric == "mae":
        return float(np.quantile(y, 0.5, weights=weights, method="inverted_cdf"))
    return float(np.average(y, weights=weights))


def _rmse(truth: Truth, predicted: np.ndarray) -> float:
    return float(np.sqrt(truth.mean(np.square(predicted - truth.y))))


def _mae(truth: Truth, predicted: np.ndarray) -> float:
    return truth.mean(np.abs(predicted - truth.y))


def _r2(truth: Truth, predicted: np.ndarray) -> float:
    return 1 - truth.mean(np.square(predicted - truth.y)) / truth.mean(np.square(truth.y - truth.mean(truth.y)))


def _rmsle(truth: Truth, predicted: np.ndarray) -> float:
    return float(np.sqrt(truth.mean(np.square(np.log1p(np.maximum(predicted, 0)) - np.log1p(truth.y)))))


_error = partial(Metric, direction=-1, tasks=NUMBERS, objective="rmse", needs_variety=False, relative=True)
RMSE = _error("rmse", "RMSE", _rmse)
MAE = _error("mae", "MAE", _mae, objective="mae")
RMSLE = _error("rmsle", "RMSLE", _rmsle, least_target=0, rule="RMSLE counts a prediction below 0 as 0.")
R2 = Metric("r2", "R²", _r2, tasks=NUMBERS, objective="rmse")
