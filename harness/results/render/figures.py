"""How a board's figures and verdicts are written."""

import math

from harness.results.analysis.standings import Board, Pair
from harness.results.render import formats
from harness.results.store.schema import MOST_REPEATS
from harness.scoring.statistics import Estimate
from harness.text import counted


def digits(board: Board, metric: str) -> int:
    """The decimal places to show of a metric, which for one in the data's own unit follow from its values."""
    means = (one.estimates[metric].mean for one in board.standings)
    return formats.decimals(means) if board.info.metrics[metric].relative else 3


def interval(estimate: Estimate, sign: str = "", digits: int = 3) -> str:
    if math.isnan(estimate.mean):
        return ""
    # A narrow interval gets up to two more places, so that it does not pass for certainty.
    digits = next((more for more in range(digits, digits + 3) if round(estimate.half_width, more)), digits)
    mean = f"{estimate.mean:{sign}z.{digits}f}"
    return mean if math.isnan(estimate.half_width) else f"{mean}±{estimate.half_width:.{digits}f}"


def remedy(board: Board, pair: Pair) -> str:
    """What would settle an unclear pair."""
    most = board.info.most_repeats
    if math.isnan(pair.more_repeats) and (len(board.repeats) < most or most == MOST_REPEATS):
        return "needs a second repeat"
    if most < MOST_REPEATS and not pair.difference.repeats + pair.more_repeats <= most:
        return f"needs more data than its {counted(most, 'possible split')}"
    if math.isinf(pair.more_repeats):
        return "probably too few rows for any number of repeats"
    return f"about {pair.more_repeats:.0f} more repeat{'s' * (pair.more_repeats > 1)}"


def open_verdicts(board: Board) -> str:
    """Names the adapters that are unclear against the leader, grouped by what would settle that."""
    grouped: dict[str, list[str]] = {}
    for adapter, pair in board.against_leader.items():
        if pair.verdict == "unclear":
            grouped.setdefault(remedy(board, pair), []).append(adapter)
    return "; ".join(f"{adapters(names)} ({words})" for words, names in grouped.items())


def adapters(names: list[str]) -> str:
    """Adapters' names in a sentence, or their number if they are too many to read."""
    return listed(names) if len(names) <= 12 else counted(len(names), "adapter")


def listed(names: list[str]) -> str:
    """Names in a sentence: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
