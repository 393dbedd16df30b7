"""Grows a classification tree by information gain on binned features, many nodes at a time."""

import threading
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from harness.adapters.learners.binning import Cuts

#: Nodes are split together up to about this many cuts and rows: enough to be worth a call, and few for the cache.
BATCH_CUTS, BATCH_ROWS = 2**16, 2**15
#: On fewer rows, threads lose more in handing over the interpreter than they gain.
THREAD_ROWS = 2**16
_TINY = 1e-7


@dataclass(frozen=True, eq=False)
class GrownTree:
    """One entry for each node. The root is 0, and children have higher numbers than their parent."""

    #: The weight of each class.
    cases: np.ndarray
    cut: np.ndarray
    #: The child for the rows that are not beyond the cut; the other has the next number. A leaf has 0.
    child: np.ndarray
    #: For each training row.
    leaf: np.ndarray


@dataclass(frozen=True, eq=False)
class _Batch:
    """Nodes that may yet be split. A *part* is a node's rows of one class; a node's parts stand together."""

    nodes: np.ndarray
    #: For each part: the place of its node in `nodes`, its class, its weight, and its weight beyond each cut.
    place: np.ndarray
    label: np.ndarray
    weight: np.ndarray
    beyond: np.ndarray
    rows: np.ndarray
    #: For each of `rows`.
    part: np.ndarray

    def divided(self) -> list["_Batch"]:
        """Halves, and halves of those, down to the size of a batch or to one node."""
        if len(self.nodes) == 1 or (self.beyond.size <= BATCH_CUTS and len(self.rows) <= BATCH_ROWS):
            return [self]
        middle = len(self.nodes) // 2
        halves = []
        for first, end in pairwise([0, middle, len(self.nodes)]):
            low, high = self.place.searchsorted([first, end])
            own, parts = np.flatnonzero((self.part >= low) & (self.part < high)), slice(low, high)
            by_part = self.place[parts] - first, self.label[parts], self.weight[parts], self.beyond[parts]
            halves += _Batch(self.nodes[first:end], *by_part, self.rows[own], self.part[own] - low).divided()
        return halves


class Grower:
    """Grows one tree. A cut must leave `min_cases` by weight on each side, and gain more than it takes to name it."""

    def __init__(self, X: Any, cuts: Cuts, y: np.ndarray, weights: np.ndarray, min_cases: float) -> None:
        self._X, self._cuts, self._y, self._weights, self._least = X, cuts, y, weights, min_cases - _TINY
        root = np.bincount(y, weights).astype(float)
        self._cases, self._count, self._lock = [root[None]], 1, threading.Lock()
        self._splits: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        self._leaf = np.zeros(len(y), dtype=np.intp)

    def grow(self, pool: Executor, threads: int) -> GrownTree:
        """The same tree comes out on any number of threads, but for the nodes' numbers."""
        root, y = self._cases[0][0], self._y
        labels, blocks = np.arange(len(root)), self._cuts.blocks
        counted = (pool.map if len(blocks) > 1 else map)(
            lambda rows: self._cuts.beyond(rows, y[rows], len(root), self._weights[rows]), blocks
        )
        first = _Batch(np.zeros(1, int), 0 * labels, labels, root, np.asarray(sum(counted)), np.arange(len(y)), y)
        # The newest batch goes first, so that only a few of each level wait in memory.
        waiting = [first] if len(self._cuts) else []
        running: set[Future[list[_Batch]]] = set()
        while waiting or running:
            if threads == 1 or len(y) < THREAD_ROWS or (len(waiting) == 1 and not running):
                waiting += self._split(waiting.pop())
                continue
            while waiting and len(running) < 2 * threads:
                running.add(pool.submit(self._split, waiting.pop()))
            done, running = wait(running, return_when=FIRST_COMPLETED)
            waiting += [batch for future in done for batch in future.result()]
        cut, child = np.zeros((2, self._count), dtype=np.intp)
        for nodes, cuts, children in self._splits:
            cut[nodes], child[nodes] = cuts, children
        return GrownTree(np.concatenate(self._cases), cut, child, self._leaf)

    def _best_cuts(self, batch: _Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each node's best cut, and whether that is worth making."""
        # Summing each node's parts is quickest as a product.
        members = (batch.place == np.arange(len(batch.nodes))[:, None]).astype(float)
        whole, outer = members @ batch.weight, members @ batch.beyond
        inner = whole[:, None] - outer
        cost = _x_log_x(outer) + _x_log_x(inner) + np.minimum(self._cuts.nats, np.log(whole)[:, None])
        cost -= members @ (_x_log_x(batch.beyond) + _x_log_x(batch.weight[:, None] - batch.beyond))
        np.putmask(cost, np.minimum(outer, inner) < self._least, np.inf)
        # Of cuts that differ by rounding alone, the first is taken.
        least = cost.min(axis=1)
        best = (cost <= least[:, None] + 1e-4).argmax(axis=1)
        return best, least < _x_log_x(whole) - members @ _x_log_x(batch.weight) + _TINY

    def _split(self, batch: _Batch) -> list[_Batch]:
        """Splits the nodes that are worth it, and returns those of their children that may be split in turn."""
        cuts, (best, splits) = self._cuts, self._best_cuts(batch)
        if not splits.any():
            return []
        rows, part = batch.rows, batch.part
        if not splits.all():
            moving = np.flatnonzero(splits[batch.place][part])
            rows, part = rows[moving], part[moving]
        cut = best[batch.place]
        half = 2 * part + (cuts.sign[cut][part] * self._X[rows, cuts.feature[cut][part]] > cuts.threshold[cut][part])

        # Each part has two halves, which are the parts of its node's children.
        count = np.bincount(half, minlength=2 * len(cut))
        weight = np.bincount(half, self._weights[rows], minlength=2 * len(cut))
        child = (2 * (splits.cumsum() - 1)[batch.place, None] + [0, 1]).ravel()
        filled, label = np.flatnonzero(count), batch.label.repeat(2)
        cases = np.zeros((2 * np.count_nonzero(splits), self._cases[0].shape[1]))
        cases[child[filled], label[filled]] = weight[filled]
        with self._lock:
            numbers = self._count + np.arange(len(cases))
            self._count += len(cases)
            self._cases.append(cases)
            self._splits.append((batch.nodes[splits], best[splits], numbers[::2]))
        self._leaf[rows] = numbers[child][half]

        is_open = (cases.sum(axis=1) >= 2 * self._least) & (np.count_nonzero(cases, axis=1) > 1)
        if not is_open.any():
            return []
        kept = filled[is_open[child[filled]]]
        kept = kept[np.argsort(child[kept], kind="stable")]
        # Only a part's smaller half is counted. The other is what that leaves.
        smaller = 2 * np.arange(len(cut)) + (count[1::2] < count[::2])
        is_counted = np.zeros(len(count), dtype=bool)
        is_counted[smaller[kept // 2]] = True
        counted = np.flatnonzero(is_counted[half])
        beyond = cuts.beyond(rows[counted], part[counted], len(cut), self._weights[rows[counted]])
        beyond = np.concatenate([beyond, batch.beyond - beyond])[kept // 2 + len(cut) * ~is_counted[kept]]

        new_part = np.full(len(count), -1)
        new_part[kept] = np.arange(len(kept))
        part = new_part[half]
        staying = np.flatnonzero(part >= 0)
        by_part = (is_open.cumsum() - 1)[child[kept]], label[kept], weight[kept], beyond
        return _Batch(numbers[is_open], *by_part, rows[staying], part[staying]).divided()


def _x_log_x(weights: np.ndarray) -> np.ndarray:
    """Quicker than SciPy's `xlogy`, and takes a sum that rounding has left just below zero."""
    result = np.maximum(weights, _TINY)
    np.log(result, out=result)
    result *= weights
    return result
