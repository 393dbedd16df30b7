"""Work that cannot be interrupted, done on samples that grow for as long as the time allows."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from harness.adapter import Context
from harness.toolkit.contexts import portion
from harness.toolkit.validation import sample

T = TypeVar("T")
#: The first sample, whose time nothing foretells, has between this many rows and four times as many.
FIRST_ROWS = 500
#: Measured times are multiplied by this before they are relied on.
CAUTION = 1.3


@dataclass(frozen=True, eq=False)
class Sampled(Generic[T]):
    """What was made of one sample, and what that cost."""

    result: T
    rows: np.ndarray
    seconds: float
    #: The most rows that the memory would hold.
    most_rows: float = math.inf
    #: Time grows as this power of the rows: 1 for linear models, up to 2 for kernels.
    power: float = 1.2

    def seconds_for(self, rows: int) -> float:
        return float(self.seconds * (rows / len(self.rows)) ** self.power)

    def affordable_rows(self, context: Context, stretch: float = 1.0) -> int:
        growth = (stretch * max(0.0, context.seconds_left()) / (CAUTION * self.seconds)) ** (1 / self.power)
        return int(min(len(self.rows) * growth, self.most_rows))


def grow(
    make: Callable[[np.ndarray], T],
    y: np.ndarray,
    context: Context,
    share: float = 1.0,
    done: Sampled[T] | None = None,
    first_rows: int = FIRST_ROWS,
    size_of: Callable[[T], int] = lambda result: 1,
    stretch: float = 1.0,
) -> Sampled[T]:
    """Calls `make` with the row numbers of samples that grow fourfold, from `done` on, within a share of the time.

    If `make` stops at the deadline by itself, the last sample may be one that would take `stretch` times as long.
    """

    def timed(size: int) -> Sampled[T]:
        started, rows = time.monotonic(), sample(y, size, context.seed)
        result = make(rows)
        # Encoding and fitting each hold a few copies of their result's bytes.
        most_rows = len(rows) * context.memory_mb * 2**20 / 5 / size_of(result)
        return Sampled(result, rows, time.monotonic() - started, most_rows)

    allowance, sizes = portion(context, share), [len(y)]
    while sizes[-1] >= 4 * first_rows:
        sizes.append(math.ceil(sizes[-1] / 4))
    done = done or timed(sizes.pop())
    for size in reversed(sizes):
        if size < min(len(y), 1.5 * (rows := len(done.rows))) or rows == len(y):
            continue
        affordable = min(size, done.affordable_rows(allowance, stretch if share == 1 and size == len(y) else 1))
        # A shorter step is worth its time only as the last of all.
        if affordable < size and (share < 1 or affordable < 1.5 * rows):
            break
        larger = timed(affordable)
        power = math.log(larger.seconds / done.seconds) / math.log(affordable / rows)
        done = replace(larger, power=min(2, max(1, power)))
    return done
