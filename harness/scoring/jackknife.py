"""How much each score moves when one block of the test rows is left out, and the text that stores that.

The blocks are the same for all adapters, so the noise of any two's difference follows from their stored figures.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.scoring.metric import Metric, MetricFailed, Truth, score

BLOCKS = 20


def measure(
    metrics: Sequence[Metric], truth: Truth, predictions: np.ndarray, blocks: np.ndarray
) -> dict[str, np.ndarray]:
    """For each metric that every block's absence leaves defined: its value without each block, less their mean."""
    count = int(blocks.max()) + 1
    found = {metric.name: np.full(count, np.nan) for metric in metrics}
    # The metrics sort their rows, which takes next to no time once they are in order.
    order = np.argsort(-predictions[:, 1]) if predictions.shape[1:] == (2,) else np.arange(len(blocks))
    # Each row keeps its call: a threshold that jumped from block to block would pass for noise.
    judged = (one.decide(truth, predictions) if one.decide else predictions for one in metrics)
    # With each class's column in one piece, NumPy picks and reduces rows several times as fast.
    columns = [own.T.take(order, axis=-1) for own in judged]
    decided, truth, blocks = [replace(one, decide=None) for one in metrics], truth.take(order), blocks[order]
    for block in range(count if count > 1 else 0):
        rest = truth.take(rows := np.flatnonzero(blocks != block))
        for metric, own in zip(decided, columns, strict=True):
            with contextlib.suppress(MetricFailed, KeyError):
                kept = own.take(rows, axis=-1).T
                found[metric.name][block] = score([metric], rest, kept).values[metric.name]
    return {name: values - values.mean() for name, values in found.items() if np.isfinite(values).all()}


def to_text(moves: Mapping[str, np.ndarray]) -> str:
    """The moves to three digits, as in `auc e-6 412 -87 ...; kappa e-5 ...`, where the first is 412e-6."""
    parts = []
    for name, values in moves.items():
        power = math.floor(math.log10(largest)) - 2 if (largest := np.abs(values).max()) > 1e-200 else 0
        parts.append(" ".join([name, f"e{power}", *map(str, map(round, (values / 10.0**power).tolist()))]))
    return "; ".join(parts)


def from_text(text: str) -> dict[str, np.ndarray]:
    """Reads what `to_text` wrote. Raises a `ValueError` for anything else."""
    moves = {}
    for name, power, *words in (part.split() for part in text.split(";") if part):
        values, scale = list(map(float, words)), float(f"1{power}")
        if not (2 <= len(values) <= BLOCKS and math.isfinite(math.hypot(*values) * scale)):
            raise ValueError("the jackknife is cut short")
        moves[name] = np.array(values) * scale
    return moves
