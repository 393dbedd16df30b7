"""Permutation importance: how much worse a fit gets on held-out rows when a column is shuffled.

The cost is bounded in cells and in seconds. Columns are first shuffled in blocks, and the blocks that move the
predictions most are split first, so that the columns which matter are reached however wide the table is.
"""

import heapq
import time
from collections import deque
from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.data.rows import take_frame
from harness.models.jobs import MOST_CELLS, MOST_ROWS, Questions
from harness.results.store.model_card import ColumnImportance, Importance
from harness.scoring.metric import Metric, Truth

#: The sample has no more rows or cells than this, but no fewer rows than the least if there are that many.
_SAMPLE_ROWS, _SAMPLE_CELLS, _LEAST_ROWS = 2000, 1_000_000, 200
#: No more cells than this are predicted in all.
CELLS = 300_000_000
_BLOCKS, _PARTS, _SHUFFLES = 32, 4, 5
#: The clock is read after each batch, which is sized to take about so many seconds.
_BATCH_SECONDS = 2.0
#: A shuffle's number, and the places of the columns that it moves.
_Trial = tuple[int, tuple[int, ...]]


def measure(
    X: pd.DataFrame, truth: Truth, metric: Metric, origins: Mapping[str, str], seconds: float, seed: int
) -> Questions[Importance | None]:
    """Gives None if the metric is undefined on these rows."""
    if metric.needs_variety and not np.ptp(truth.y):
        return None
    random, end, width = np.random.RandomState(seed), time.monotonic() + seconds, X.shape[1]
    rows = _order(truth, random)[: np.clip(_SAMPLE_CELLS // width, _LEAST_ROWS, _SAMPLE_ROWS)]
    began = time.monotonic()
    plain = yield take_frame(X, rows)
    speed = len(rows) / max(time.monotonic() - began, 1e-6)
    rows = rows[: max(_LEAST_ROWS, int(min(len(rows), speed * seconds / min(width, _BLOCKS))))]
    sample, plain = _Sample(take_frame(X, rows), random), plain[: len(rows)]
    truth = truth.take(rows)
    score, plan, cells = metric.function(truth, plain), _Plan(width), 0

    while cells < CELLS and (not cells or time.monotonic() < end):
        batch: dict[_Trial, np.ndarray] = {}
        room = min(MOST_ROWS, MOST_CELLS // width, speed * _BATCH_SECONDS)
        while room > 0 and (trial := plan.next(may_repeat=not batch or batch.keys() <= plan.repeats)):
            batch[trial] = sample.changed_rows(trial)
            room -= len(batch[trial])
        if not batch:
            break
        sizes = [len(changed) for changed in batch.values()]
        began = time.monotonic()
        answers = (yield sample.shuffled(batch)) if sum(sizes) else plain[:0]
        speed = sum(sizes) / max(time.monotonic() - began, 1e-6) or speed
        cells += sum(sizes) * width
        for (trial, changed), part in zip(batch.items(), np.split(answers, np.cumsum(sizes)[:-1]), strict=True):
            predictions = plain.copy()
            predictions[changed] = part
            loss = metric.direction * (score - metric.function(truth, predictions))
            plan.record(trial, loss, float(np.square(predictions - plain).sum()))

    columns = [
        ColumnImportance(origins[X.columns[place]], _rounded(np.mean(losses)), _spread(losses), len(losses))
        for place, losses in sorted(plan.losses.items())
    ]
    return Importance(metric.label, len(rows), width - len(columns), tuple(sorted(columns, key=lambda one: -one.loss)))


class _Plan:
    """Decides what to shuffle next: the first blocks, then parts of blocks, and last the single columns again."""

    def __init__(self, width: int) -> None:
        self._waiting = deque(_split(tuple(range(width)), _BLOCKS))
        self._blocks: list[tuple[float, tuple[int, ...]]] = []
        self._moving: list[int] = []
        self.repeats: set[_Trial] = set()
        self.losses: dict[int, list[float]] = {}

    def next(self, may_repeat: bool) -> _Trial | None:
        """The next trial, if any. Repeats must wait until every other trial is recorded."""
        if not self._waiting and self._blocks:
            self._waiting += _split(heapq.heappop(self._blocks)[1], _PARTS)
        if not self._waiting and may_repeat and not self.repeats:
            places = sorted(self._moving, key=lambda place: -self.losses[place][0])
            self._waiting += ((shuffle, (place,)) for shuffle in range(1, _SHUFFLES) for place in places)
            self.repeats = set(self._waiting)
        return self._waiting.popleft() if self._waiting else None

    def record(self, trial: _Trial, loss: float, movement: float) -> None:
        shuffle, places = trial
        if len(places) > 1 and movement:
            # Per column, or a large block of weak columns would come before a small one with a strong column.
            heapq.heappush(self._blocks, (-movement / len(places), places))
            return
        for place in places:
            self.losses.setdefault(place, []).append(loss)
        if movement and not shuffle:
            self._moving += places


class _Sample:
    """Rows to shuffle. Only those in which a shuffle changes a value need a new prediction."""

    def __init__(self, X: pd.DataFrame, random: np.random.RandomState) -> None:
        self._columns = {name: column.array for name, column in X.items()}
        self._orders = [random.permutation(len(X)) for _ in range(_SHUFFLES)]
        self._codes = np.array([column.factorize()[0] for _, column in X.items()])

    def changed_rows(self, trial: _Trial) -> np.ndarray:
        codes = self._codes[list(trial[1])]
        return np.flatnonzero((codes[:, self._orders[trial[0]]] != codes).any(axis=0))

    def shuffled(self, batch: Mapping[_Trial, np.ndarray]) -> pd.DataFrame:
        """Each trial's changed rows, one below the other."""
        rows, start = np.concatenate(list(batch.values())), 0
        sources: dict[int, np.ndarray] = {}
        for (shuffle, places), changed in batch.items():
            for place in places:
                sources[place] = source = sources[place] if place in sources else rows.copy()
                source[start : start + len(changed)] = self._orders[shuffle][changed]
            start += len(changed)
        columns = enumerate(self._columns.items())
        return pd.DataFrame({name: values.take(sources.get(place, rows)) for place, (name, values) in columns})


def _split(places: tuple[int, ...], parts: int) -> list[_Trial]:
    return [(0, tuple(part.tolist())) for part in np.array_split(places, min(parts, len(places)))]


def _order(truth: Truth, random: np.random.RandomState) -> np.ndarray:
    """The rows in random order. Any first part has the classes in their shares, and at least one row of each."""
    rows = random.permutation(len(truth.y))
    if not truth.constant.ndim:
        return rows
    y = truth.y[rows]
    return rows[np.argsort(pd.Series(y).groupby(y).cumcount().to_numpy() / np.bincount(y)[y], kind="stable")]


def _spread(losses: list[float]) -> float | None:
    return _rounded(np.std(losses, ddof=1)) if len(losses) > 1 else None


def _rounded(value: np.floating) -> float:
    return float(f"{value:.6g}") + 0.0
