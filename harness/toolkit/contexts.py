"""Contexts for a part of a fit: less time, or fewer rows."""

import time
from dataclasses import replace

import numpy as np

from harness.adapter import Context
from harness.scoring.metric import objective
from harness.toolkit.validation import is_continuous


def within(context: Context, seconds: float) -> Context:
    """A context whose budget starts now."""
    return replace(context, budget=max(seconds, 1e-3), started=time.monotonic())


def without(context: Context, seconds: float) -> Context:
    """A context that ends this much earlier."""
    return replace(context, budget=context.budget - seconds)


def portion(context: Context, share: float) -> Context:
    """A context that ends after this share of the time left."""
    return without(context, (1 - share) * max(0.0, context.seconds_left()))


def with_slack(context: Context) -> Context:
    """A context with 97% of the budget. The rest is for a solver's last step, which cannot be interrupted."""
    return replace(context, budget=0.97 * context.budget)


def with_mean_one(weights: np.ndarray | None) -> np.ndarray | None:
    """The rows' weights, if any, scaled for learners that compare their sums with limits which count rows."""
    return None if weights is None else weights / weights.mean()


def take(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    """These rows' entries of an array that a dataset may lack."""
    return None if values is None else values[rows]


def groups_of(context: Context, rows: np.ndarray) -> np.ndarray | None:
    """These rows' group codes, or None without groups."""
    return take(context.groups, rows)


def on_rows(context: Context, rows: np.ndarray) -> Context:
    """The context for fitting or validating within some of the training rows, with their groups, weights and times."""
    weights, times = take(context.weights, rows), take(context.times, rows)
    return replace(context, groups=groups_of(context, rows), weights=weights, times=times, lists=None, side=None)


def suited(context: Context, y: np.ndarray) -> Context:
    """The context with the task and objective that suit these labels. One made by hand has the defaults for both."""
    task = "regression" if is_continuous(y) else "multiclass" if y.max() > 1 else "binary"
    return replace(context, task=task, metric=objective(task, context.metric))
