"""Contexts for a part of a fit: less time, or fewer rows."""

import time
from dataclasses import replace

import numpy as np

from harness.adapter import Context
from harness.scoring.metric import objective


def within(context: Context, seconds: float) -> Context:
    """A context whose budget starts now."""
    return replace(context, budget=max(seconds, 1e-3), started=time.monotonic())


def without(context: Context, seconds: float) -> Context:
    """A context that ends this much earlier."""
    return replace(context, budget=context.budget - seconds)


def portion(context: Context, share: float) -> Context:
    """A context that ends after this share of the time left."""
    return without(context, (1 - share) * max(0.0, context.seconds_left()))


def groups_of(context: Context, rows: np.ndarray) -> np.ndarray | None:
    return None if context.groups is None else context.groups[rows]


def on_rows(context: Context, rows: np.ndarray) -> Context:
    """The context for validating within some of the training rows."""
    return replace(context, groups=groups_of(context, rows), lists=None, side=None)


def suited(context: Context, y: np.ndarray) -> Context:
    """The context with an objective that suits these labels, which one that was made by hand may lack."""
    return replace(context, metric=objective("multiclass" if y.max() > 1 else "binary", context.metric))
