"""The rule of `--settle`: which adapters get another repeat on a dataset, and why the others do not.

It is replayed from the first repeat every time, so it gives one answer in whatever order the jobs ended.
"""

from collections.abc import Iterable
from typing import NamedTuple

from harness.results.analysis import standings
from harness.results.analysis.standings import Board, Standing
from harness.results.store.schema import JobRow, RunInfo, Status, Stop

_MOST = "it had the most repeats allowed"
#: An unclear row stops if it seems to need more than this many times the repeats that are left.
_PATIENCE = 4


class Progress(NamedTuple):
    #: The adapter and repeat of each job that must end before anything more is decided.
    awaited: set[tuple[str, int]]
    stops: list[Stop]


def replay(meta: RunInfo, dataset: str, budget: float, rows: Iterable[JobRow]) -> Progress:
    """How far the rule gets with these jobs of one dataset and budget. A new leader can reopen a verdict."""
    jobs: dict[str, dict[int, JobRow]] = {adapter: {} for adapter in meta.adapters}
    for row in (row for row in rows if row.status != Status.DISTURBED):
        jobs[row.adapter][row.repeat] = row
    most = len(meta.datasets[dataset].splits)
    counts, reasons = dict.fromkeys(jobs, 1), dict[str, str]()

    def stops(why: dict[str, str]) -> dict[str, Stop]:
        return {adapter: Stop(dataset, budget, adapter, counts[adapter], reason) for adapter, reason in why.items()}

    while not (awaited := {(name, count - 1) for name, count in counts.items() if count - 1 not in jobs[name]}):
        so_far = {name: {repeat: jobs[name][repeat] for repeat in range(count)} for name, count in counts.items()}
        reasons = _reasons(
            standings.board(meta, dataset, budget, so_far, stops(dict.fromkeys(counts, ""))), counts, most
        )
        if len(reasons) == len(counts):
            break
        counts |= {name: count + 1 for name, count in counts.items() if name not in reasons}
    return Progress(awaited, list(stops(reasons).values()))


def _reasons(board: Board, counts: dict[str, int], most: int) -> dict[str, str]:
    """Why each adapter that gets no repeat in the next round does not."""
    reasons = {name: "it was skipped" for name, why in board.unranked.items() if why.startswith("skipped")}
    if not board.standings:
        return {name: _MOST for name, count in counts.items() if count == most} | reasons
    leader = board.leader
    reasons |= {one.adapter: why for one in board.standings if one is not leader and (why := _why(board, one, most))}
    rivals = [counts[name] for name in counts if name not in reasons and name != leader.adapter]
    # A rival that resumes has to catch up first.
    if leader.failed or counts[leader.adapter] not in rivals:
        reasons[leader.adapter] = "it failed" if leader.failed else "no rival needed more"
    return reasons


def _why(board: Board, row: Standing, most: int) -> str | None:
    pair = board.against_leader[row.adapter]
    if row.failed:
        return "it failed"
    if pair.verdict in ("behind", "tied"):
        return f"it is {pair.verdict}"
    if len(row.jobs) == most:
        return _MOST
    # Two scores without a jackknife say next to nothing about their spread.
    informed = len(row.jobs) >= 2 and pair.difference.freedom >= 2
    hopeless = informed and pair.more_repeats > _PATIENCE * (most - len(row.jobs))
    return "the repeats left would hardly settle it" if hopeless else None
