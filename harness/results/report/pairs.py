"""Who beats whom, by the leaderboard's test."""

from dataclasses import dataclass

from harness.results.leaderboard import interval
from harness.results.standings import Board, Standing, step_of
from harness.scoring import direction
from harness.scoring.statistics import ALPHA, estimate


@dataclass(frozen=True)
class Pair:
    #: The row's score less the column's.
    difference: str
    #: "ahead", "behind", "level", "failed", or "" with one repeat.
    verdict: str


def table(board: Board) -> dict[str, list[Pair | None]]:
    """Rows and columns are in the order of the standings. The diagonal is None."""
    rows = board.standings
    return {row.adapter: [None if row is other else _pair(board, row, other) for other in rows] for row in rows}


def _pair(board: Board, row: Standing, other: Standing) -> Pair:
    gaps = row.values[board.metric] - other.values[board.metric]
    difference = estimate(gaps, board.test_to_train, step_of(board.metric, board.facts))
    if row.failed or other.failed:
        # A stand-in's scores widen the interval, so that a crash would pass for a draw.
        verdict = "failed"
    elif difference.repeats < 2:
        verdict = ""
    elif difference.p_value < ALPHA:
        verdict = "ahead" if direction(board.metric) * difference.mean > 0 else "behind"
    else:
        verdict = "level"
    return Pair(interval(difference, "+"), verdict)
