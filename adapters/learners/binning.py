"""Bins the features once, so that a tree weighs a few cuts of each and sorts nothing."""

import math
from concurrent.futures import Executor
from typing import Any

import numpy as np
from scipy import sparse

#: Rows are binned, and first counted, in blocks of about this many values.
BLOCK_VALUES = 2**19
#: So many values are counted at a time, which then stay in the cache.
_COUNTED_VALUES = 2**16


class Cuts:
    """The cuts of a float32 matrix, at its distinct values or, where those are many, at quantiles.

    A row is *beyond* a cut if `sign * x[feature] > threshold`. No threshold is negative, so a zero is beyond no cut,
    and is never looked at. A *ray* is the cuts of one feature and sign; they stand together, the outermost first.
    """

    def __init__(self, X: Any, pool: Executor) -> None:
        rows = X.shape[0]
        step = max(1, BLOCK_VALUES * rows // max(1, X.size))
        self.blocks = [np.arange(start, min(rows, start + step)) for start in range(0, rows, step)]
        keyed = list(pool.map(lambda block: _keyed(X[block[0] : block[-1] + 1]), self.blocks))
        bins = min(256, max(64, math.isqrt(rows) // 3))
        edges, inner, values = _edges(np.concatenate([keys for keys, _ in keyed]), X.shape, bins)

        ray = (edges >> 32)[::-1].astype(np.intp)
        self.feature, self.sign = ray // 2, 1 - 2 * (ray % 2)
        self.threshold = (_distance(edges) + _distance(np.where(inner >> 32 == edges >> 32, inner, 0)))[::-1] / 2
        #: What it takes to name the threshold among its feature's, which is nothing for a flag.
        self.nats = np.log(np.maximum(1, values[self.feature] - 1))
        self._ray_start = np.searchsorted(-ray, -ray)

        counts = np.concatenate([counts for _, counts in keyed])
        self._width = width = max(1, min(counts.max(), math.ceil(1.5 * counts.mean())))
        self._line_counts = -(-counts // width)
        self._line_ends = self._line_counts.cumsum()

        def lines(keys: np.ndarray, counts: np.ndarray) -> np.ndarray:
            room = -(-counts // width) * width
            laid = np.zeros(room.sum(), np.min_scalar_type(len(edges)))
            laid[_ranges(room.cumsum() - room + counts, counts)] = len(edges) + 1 - edges.searchsorted(keys, "right")
            return laid.reshape(-1, width)

        #: For each value, the outermost cut that it is beyond, counted from 1. Zeros pad each row to whole lines.
        self._lines = np.concatenate(list(pool.map(lines, *zip(*keyed, strict=True))))

    def __len__(self) -> int:
        return len(self.feature)

    def beyond(self, rows: np.ndarray, group: np.ndarray, groups: int, weights: np.ndarray) -> np.ndarray:
        """For each group and cut, the weight of the group's rows beyond it. `group` and `weights` follow `rows`."""
        counts, size = self._line_counts[rows], len(self) + 1
        lines, offsets, weights = (
            _ranges(self._line_ends[rows], counts),
            (group * size).repeat(counts),
            weights.repeat(counts),
        )
        sums, step = np.zeros(groups * size), max(_COUNTED_VALUES, groups * size) // self._width + 1
        for start in range(0, len(lines), step):
            some = slice(start, start + step)
            cells = self._lines.take(lines[some], axis=0) + offsets[some, None]
            sums += np.bincount(cells.ravel(), weights[some].repeat(self._width), len(sums))
        sums = sums.reshape(groups, size).cumsum(axis=1)
        return sums[:, 1:] - sums.take(self._ray_start, axis=1)


def _ranges(ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges of these lengths that stop at these ends, one after another."""
    shifts = (ends - lengths.cumsum()).repeat(lengths)
    return shifts + np.arange(len(shifts))


def _keyed(block: Any) -> tuple[np.ndarray, np.ndarray]:
    """A key for each value but zero, which sorts by feature, sign and distance from zero. Then each row's count."""
    block = sparse.csr_array(block, copy=True)
    block.sum_duplicates()
    block.eliminate_zeros()
    ray = 2 * block.indices.astype(np.int64) + (block.data < 0)
    return ray << 32 | np.abs(block.data).view(np.int32), np.diff(block.indptr).astype(np.intp)


def _distance(keys: np.ndarray) -> np.ndarray:
    return keys.astype(np.int32).view(np.float32).astype(float)


def _edges(keys: np.ndarray, shape: tuple[int, int], bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The least key of each bin, ascending, the key before each, and each feature's number of distinct values."""
    keys.sort()
    ray_starts = keys.searchsorted(np.arange(2 * shape[1] + 1) << 32)
    starts, ends = ray_starts[:-1:2], ray_starts[2::2]
    is_new = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
    values = np.diff(np.flatnonzero(is_new).searchsorted(ray_starts[::2])) + (ends - starts < shape[0])
    for feature in np.flatnonzero(values > bins):
        own, new = keys[starts[feature] : ends[feature]], is_new[starts[feature] : ends[feature]]
        quantiles = own[np.arange(bins) * len(own) // bins]
        # A value that fills several bins gets one to itself.
        after = own.searchsorted(quantiles[1:][quantiles[1:] == quantiles[:-1]], "right")
        new[:] = False
        new[own.searchsorted(quantiles)] = new[after[after < len(own)]] = True
    is_new[ray_starts[ray_starts < len(keys)]] = True
    places = np.flatnonzero(is_new)
    return keys[places], np.where(places > 0, keys[places - 1], -1), values
