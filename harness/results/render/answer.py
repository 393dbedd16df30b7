"""The few plain sentences that open a leaderboard and a report."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness import plugins
from harness.results.analysis.standings import Board, Standing
from harness.results.analysis.summary import Summary, error_saved
from harness.results.render.figures import digits, interval, listed, open_verdicts
from harness.results.render.formats import Section
from harness.results.store.folder import StoredRun
from harness.text import counted

#: With more datasets than this, only the answer across them is given.
_TOLD = 5
#: An adapter is cheaper if it takes at most this share of the leader's time, and saves at least so many seconds.
_SHARE, _SAVINGS = 0.5, {"fit_seconds": ("fits", 1.0), "predict_seconds": ("predicts", 0.1)}


def section(run: StoredRun, boards: Sequence[Board], summaries: Sequence[Summary]) -> Section:
    """The answer at the largest budget at which anything is ranked."""
    ranked = [board for board in boards if board.standings]
    if not ranked:
        return Section("The answer", "No adapter is ranked.")
    budget = max(board.budget for board in ranked)
    ranked = [board for board in ranked if board.budget == budget]
    names = [name for each in plugins.BASELINES.values() for name in each]
    baselines = {name for name, one in run.meta.adapters.items() if one.shipped and name.split(":")[0] in names}
    overall = [" ".join(_overall(one, baselines)) for one in summaries if one.budget == budget and len(one.boards) > 1]
    each = [" ".join(_on_one(board, baselines)) for board in ranked] if len(ranked) <= _TOLD else []
    doubts = ["The run is unfinished, so this may change."] * (not run.finished)
    doubts += ["Some jobs were disturbed, so this is provisional."] * any(job.disturbed for job in run.jobs)
    doubts += ["Read the warnings under the tables first."] * any(board.info.warnings for board in ranked)
    first, notes = (overall, each) if overall or len(each) > 1 else (each, [])
    return Section(f"The answer at {budget:g} s", " ".join([*first, *doubts]), notes=notes)


def _overall(summary: Summary, baselines: set[str]) -> Iterator[str]:
    leader, count = summary.leader, len(summary.boards)
    by_verdict = {word: [row.adapter for row in summary.rows if row.verdict == word] for word in ("tied", "unclear")}
    scope = f"tasks like these {count}" if summary.at_large else f"these {count} datasets"
    claim = "leads" if by_verdict["unclear"] or len(summary.rows) == 1 else "is best"
    yield f"Over {scope}, {leader.adapter} {claim}, with a mean rank of {leader.figures['mean_rank'].value:.1f}."
    if leader.adapter not in baselines and (simple := next((r for r in summary.rows if r.adapter in baselines), None)):
        saved = error_saved(summary.boards, leader.adapter, simple.adapter)
        change = f"{abs(saved):.1%} {'lower' if saved >= 0 else 'higher'}"
        if not math.isnan(saved):
            yield f"Its error is on average {change} than that of {simple.adapter}, the best simple baseline."
    if by_verdict["tied"]:
        yield f"As good everywhere: {listed(by_verdict['tied'])}."
    if by_verdict["unclear"]:
        yield f"Not shown to be behind it: {listed(by_verdict['unclear'])}."


def _on_one(board: Board, baselines: set[str]) -> Iterator[str]:
    leader, pairs, places = board.leader, board.against_leader, digits(board, board.metric)
    if leader.failed:
        yield f"On {board.dataset}, no adapter ran without a failure."
        return
    failed, still_open = [one.adapter for one in board.standings if one.failed], open_verdicts(board)
    claim = "is the only one ranked" if len(pairs) == 1 else "leads" if still_open or failed else "is best"
    score = interval(leader.estimates[board.metric], digits=places)
    yield f"On {board.dataset}, {leader.adapter} {claim}, with {board.info.main.label} {score}."
    simple = next((one for one in board.standings if one.adapter in baselines and not one.failed), None)
    if simple and leader.adapter not in baselines:
        gain = board.difference(leader, simple)
        gain = replace(gain, mean=abs(gain.mean))
        yield f"That is {interval(gain, digits=places)} better than {simple.adapter}, the best simple baseline."
    for one in (one for one in board.standings if pairs[one.adapter].verdict == "tied"):
        yield f"{one.adapter} is as good{', and ' * bool(_savings(one, leader))}{_savings(one, leader)}."
    unclear = (one for one in board.standings if pairs[one.adapter].verdict == "unclear" and _savings(one, leader))
    if cheap := next(unclear, None):
        gap = pairs[cheap.adapter].difference
        if not math.isnan(worst := abs(gap.mean) + gap.half_width):
            yield f"{cheap.adapter} {_savings(cheap, leader)}, and is at most {worst:.{places}f} worse."
    if still_open:
        yield f"Still open: {still_open}."
    if failed:
        yield f"{counted(len(failed), 'adapter')} failed: {listed(failed)}."


def _savings(row: Standing, leader: Standing) -> str:
    """How much quicker an adapter is than the leader, as in "fits in 2.5 s instead of 240", or nothing."""
    costs = ((verb, least, row.cost(column), leader.cost(column)) for column, (verb, least) in _SAVINGS.items())
    return " and ".join(
        f"{verb} in {_seconds(own)} s instead of {_seconds(other)}"
        for verb, least, own, other in costs
        if own <= _SHARE * other and other - own >= least
    )


def _seconds(value: float) -> str:
    return f"{value:.{0 if value >= 10 else 1 if value >= 1 else 2}f}"
