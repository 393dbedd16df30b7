"""The few plain sentences that open a leaderboard and a report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness import plugins
from harness.results.analysis.standings import Board
from harness.results.analysis.summary import Pooled, Summary, error_saved
from harness.results.render.figures import digits, interval, listed, open_verdicts
from harness.results.render.formats import Section
from harness.results.render.summary import some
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
    pooled = [one for one in summaries if one.budget == budget and len(one.boards) > 1]
    overall = [" ".join(_overall(one, baselines, len(one.boards) < len(ranked))) for one in pooled]
    each = [" ".join(_on_one(board, baselines)) for board in ranked] if len(ranked) <= _TOLD or not overall else []
    doubts = ["The run is unfinished, so this may change."] * (not run.finished)
    doubts += ["Some jobs were disturbed, so this is provisional."] * any(job.disturbed for job in run.jobs)
    doubts += ["Read the warnings under the tables first."] * any(board.info.warnings for board in ranked)
    first, notes = (overall, each) if overall or len(each) > 1 else (each, [])
    return Section(f"The answer at {budget:g} s", " ".join([*first, *doubts]), notes=notes)


def _overall(summary: Summary, baselines: set[str], without_simulations: bool) -> Iterator[str]:
    leader, rows = summary.leader, summary.rows
    if not any(job.ok for board in summary.boards for one in board.standings for job in one.jobs):
        yield "Every job failed or was skipped."
        return
    datasets = f"these {len(summary.boards)} datasets"
    datasets = f"the {len(summary.boards)} real datasets" if without_simulations else datasets
    scope = f"On tasks at large, judged by {datasets}" if summary.at_large else f"Over {datasets}"
    tied, unclear, failed = ([row for row in rows if row.verdict == word] for word in ("tied", "unclear", "failed"))
    if len(rows) == 1:
        yield f"Over {datasets}, {leader.adapter} is the only one ranked."
    else:
        claim = "leads" if unclear or failed or leader is not rows[0] else "is best"
        yield f"{scope}, {leader.adapter} {claim}, with a mean rank of {_rank(leader)}."
    if leader.absent:
        yield f"It is not ranked on {some(leader.absent)}."
    if leader.failing:
        yield f"It had failures on {some(leader.failing)}."
    if leader.adapter not in baselines:
        yield from _against_baseline(summary, baselines)
    above = [row for row in rows[: rows.index(leader)] if row.absent and row.verdict != "failed"]
    for row in above:
        yield f"{row.adapter} has a mean rank of {_rank(row)}, but is not ranked on {some(row.absent)}."
    savings = {
        row.adapter: _savings(partial(summary.cost, row.adapter), partial(summary.cost, leader.adapter))
        for row in (*tied, *unclear)
        if not row.failing
    }
    yield from _as_good({row.adapter: savings[row.adapter] for row in tied}, "as good on every dataset")
    if still_open := [row.adapter for row in unclear if row not in above]:
        yield f"Not shown to be behind {leader.adapter}: {listed(still_open)}."
    if cheap := next((name for name in still_open if savings.get(name)), None):
        yield f"On average, {cheap} {savings[cheap]}."
    if failed:
        yield f"{listed([row.adapter for row in failed])} gave no score at all."


def _rank(row: Pooled) -> str:
    return f"{row.figures['mean_rank'].value:.1f}"


def _against_baseline(summary: Summary, baselines: set[str]) -> Iterator[str]:
    """How much the leader gains over the best simple baseline, on the datasets that both have."""
    leader = summary.leader
    for simple in [row for row in summary.rows if row.adapter in baselines and row.verdict != "failed"][:1]:
        if shared := [board for board in summary.boards if board.dataset not in (*leader.absent, *simple.absent)]:
            saved = error_saved(shared, leader.adapter, simple.adapter)
            # A user's score has no known best value, and so no error.
            if any(board.info.main.relative and board.info.main.direction > 0 for board in shared):
                change = f"score is on average {abs(saved):.1%} {'better' if saved >= 0 else 'worse'}"
            else:
                change = f"error is on average {abs(saved):.1%} {'lower' if saved >= 0 else 'higher'}"
            where = f"On {some([board.dataset for board in shared])}, its"
            where = "Its" if len(shared) == len(summary.boards) else where
            yield f"{where} {change} than that of {simple.adapter}, the best simple baseline."


def _on_one(board: Board, baselines: set[str]) -> Iterator[str]:
    leader, pairs, places = board.leader, board.against_leader, digits(board, board.metric)
    if leader.failed:
        yield f"On {board.dataset}, no adapter ran every split without a failure."
        return
    failed, still_open = [one.adapter for one in board.standings if one.failed], open_verdicts(board)
    claim = "is the only one ranked" if len(pairs) == 1 else "leads" if still_open or failed else "is best"
    score = interval(leader.estimates[board.metric], digits=places)
    yield f"On {board.dataset}, {leader.adapter} {claim}, with {board.info.main.label} {score}."
    simple = next((one for one in board.standings if one.adapter in baselines and not one.failed), None)
    if simple and leader.adapter not in baselines:
        difference, verdict, _ = pairs[simple.adapter]
        gain = interval(replace(difference, mean=-board.info.main.direction * difference.mean), digits=places)
        whom = f"{simple.adapter}, the best simple baseline"
        yield {
            "behind": f"That is {gain} better than {whom}.",
            "tied": f"It gains nothing that matters over {whom}.",
        }.get(verdict, f"Its gain of {gain} over {whom}, is not certain.")
    savings = {one.adapter: _savings(one.cost, leader.cost) for one in board.standings}
    yield from _as_good({name: savings[name] for name in pairs if pairs[name].verdict == "tied"}, "as good")
    for cheap in [name for name in pairs if pairs[name].verdict == "unclear" and savings[name]][:1]:
        gap = pairs[cheap].difference
        if (worst := gap.half_width - board.info.main.direction * gap.mean) > 0:
            yield f"{cheap} {savings[cheap]}, and may be up to {worst:.{places}f} worse."
    for one in (one for one in board.standings if one.rank < leader.rank and not one.failed):
        yield f"{one.adapter} scores better where both ran, but stopped after {counted(len(one.jobs), 'repeat')}."
    if still_open:
        yield f"Still open: {still_open}."
    if failed:
        yield f"{counted(len(failed), 'adapter')} failed: {listed(failed)}."


def _as_good(savings: dict[str, str], words: str) -> Iterator[str]:
    """Names the tied adapters: each that saves time with what it saves, and then the others together."""
    yield from (f"{name} is {words}, and {saved}." for name, saved in savings.items() if saved)
    if others := [name for name, saved in savings.items() if not saved]:
        yield f"{listed(others)} {'are' if len(others) > 1 else 'is'} {words}."


def _savings(cost: Callable[[str], float], leaders_cost: Callable[[str], float]) -> str:
    """How much quicker an adapter is than the leader, as in "fits in 2.5 s instead of 240", or nothing."""
    costs = ((verb, least, cost(column), leaders_cost(column)) for column, (verb, least) in _SAVINGS.items())
    return " and ".join(
        f"{verb} in {_seconds(own)} s instead of {_seconds(other)}"
        for verb, least, own, other in costs
        if own <= _SHARE * other and other - own >= least
    )


def _seconds(value: float) -> str:
    return "under 0.01" if value < 0.01 else f"{value:.{0 if value >= 10 else 1 if value >= 1 else 2}f}"
