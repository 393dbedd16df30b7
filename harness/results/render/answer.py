"""The few plain sentences that open a leaderboard and a report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness import plugins
from harness.results.analysis.standings import UNEQUAL, Board
from harness.results.analysis.summary import Pooled, Summary, error_saved
from harness.results.render import terms
from harness.results.render.figures import adapters, digits, interval, listed, open_verdicts
from harness.results.render.formats import Section
from harness.results.render.summary import some
from harness.results.store.folder import StoredRun
from harness.text import counted

#: With more datasets than this, only the answer across them is given.
_TOLD = 5
#: An adapter is cheaper if it takes at most this share of the leader's time, and saves at least so many seconds.
_SHARE, _SAVINGS = 0.5, {"fit_seconds": ("fits", 1.0), "predict_seconds": ("predicts", 0.1)}


def section(run: StoredRun, boards: Sequence[Board], summaries: Sequence[Summary]) -> Section:
    """The answer at the largest budget at which anything is ranked. Of a join, in the table with the most runs."""
    ranked = [board for board in boards if board.standings]
    if not ranked:
        return Section("The answer", "No adapter is ranked.")
    budget = max(ranked, key=lambda board: (board.runs, board.budget)).budget
    fields = [one.boards[0].terms.keys() for one in summaries if one.budget == budget]
    ranked = [one for one in ranked if one.budget == budget and not any(one.terms.keys() < each for each in fields)]
    names = [name for each in plugins.BASELINES.values() for name in each]
    baselines = {name for name, one in run.meta.adapters.items() if one.shipped and name.split(":")[0] in names}
    pooled = [one for one in summaries if one.budget == budget and len(one.boards) > 1]
    simulated = {board.info.simulated for board in ranked}
    overall = [" ".join([*_others_overall(one), *_overall(one, baselines, len(simulated) > 1)]) for one in pooled]
    told = ranked if not overall or (len(ranked) <= _TOLD and not any(one.mixed for one in pooled)) else []
    each = [" ".join([*_on_one(board, baselines), *_others_on_one(board)]) for board in told]
    doubts = ["The run is unfinished, so this may change."] * (not run.finished)
    doubts += ["Some jobs were disturbed, so this is provisional."] * any(job.disturbed for job in run.jobs)
    doubts += [f"{counted(len(run.meta.unavailable), 'task')} could not be had."] * bool(run.meta.unavailable)
    doubts += ["Read the warnings under the tables first."] * any(board.info.warnings for board in ranked)
    first, notes = (overall, each) if overall or len(each) > 1 else (each, [])
    return Section(f"The answer{terms.at(*ranked)}", " ".join([*first, *doubts]), notes=notes)


def _others_overall(summary: Summary) -> Iterator[str]:
    places = {
        row.adapter: (summary.place(row), f"a mean rank of {_rank(row)}")
        for row in summary.rows
        if row.verdict == UNEQUAL
    }
    return _others(places, len(summary.rows), terms.labels(summary.boards))


def _others_on_one(board: Board) -> Iterator[str]:
    label, decimals = board.info.main.label, digits(board, board.metric)
    places = {
        row.adapter: (board.place(row), f"{label} {interval(row.estimates[board.metric], digits=decimals)}")
        for row in board.standings
        if board.against_leader[row.adapter].verdict == UNEQUAL
    }
    return _others(places, len(board.standings), terms.labels([board]))


def _others(places: dict[str, tuple[int, str]], rows: int, labels: dict[str, str]) -> Iterator[str]:
    """Where the rows without a verdict stand. Each has its place in the table and its figure in words."""
    for name, (place, figure) in list(places.items())[:_TOLD]:
        yield f"{name} ({labels[name]}) is in place {place} of {rows}, with {figure}."
    if places:
        yield f"No verdict for {counted(len(places), 'row')}, as the budget or the hardware differs."


def _overall(summary: Summary, baselines: set[str], without_simulations: bool) -> Iterator[str]:
    leader, rows = summary.leader, [row for row in summary.rows if row.verdict != UNEQUAL]
    if not any(job.ok for board in summary.boards for job in board.jobs):
        yield "Every job failed or was skipped."
        return
    if leader.verdict == UNEQUAL:
        return
    datasets = f"these {len(summary.boards)} datasets"
    datasets = f"the {len(summary.boards)} real datasets" if without_simulations else datasets
    scope = f"On tasks at large, judged by {datasets}" if summary.at_large else f"Over {datasets}"
    scope += _among(summary.boards, leader.adapter)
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
    if leader.imputed:
        yield f"Its scores on {some(leader.imputed)} are imputed."
    if leader.adapter not in baselines:
        yield from _against_baseline(summary, baselines)
    above = [row for row in rows[: rows.index(leader)] if row.absent and row.verdict != "failed"]
    for row in above:
        yield f"{row.adapter} has a mean rank of {_rank(row)}, but is not ranked on {some(row.absent)}."
    savings = {
        row.adapter: _savings(partial(summary.cost, row.adapter), partial(summary.cost, leader.adapter))
        for row in (*tied, *unclear)
        if not row.failing and not row.imputed
    }
    yield from _as_good({row.adapter: savings[row.adapter] for row in tied}, "as good on every dataset")
    if still_open := [row.adapter for row in unclear if row not in above]:
        yield f"Not shown to be behind {leader.adapter}: {adapters(still_open)}."
    if cheap := next((name for name in still_open if savings.get(name)), None):
        yield f"On average, {cheap} {savings[cheap]}."
    if failed:
        yield f"{listed([row.adapter for row in failed])} gave no score at all."


def _among(boards: Sequence[Board], leader: str) -> str:
    """Says which rows a claim is about, if others ran on other terms."""
    labels = terms.labels(boards)
    return f" and among the rows on equal terms ({labels[leader]})" if labels else ""


def _rank(row: Pooled) -> str:
    return f"{row.mean_rank:.1f}"


def _against_baseline(summary: Summary, baselines: set[str]) -> Iterator[str]:
    """How much the leader gains over the best simple baseline, on the datasets that both have."""
    leader = summary.leader
    simple = next(
        (row for row in summary.rows if row.adapter in baselines and row.verdict not in ("failed", UNEQUAL)), None
    )
    if simple is None:
        return
    shared = [board for board in summary.boards if board.dataset not in (*leader.absent, *simple.absent)]
    if not shared:
        return
    saved = error_saved(shared, leader.adapter, simple.adapter)
    # A user's score has no known best value, and so no error.
    if any(board.info.main.relative and board.info.main.direction > 0 for board in shared):
        change = f"score is on average {abs(saved):.1%} {'better' if saved >= 0 else 'worse'}"
    else:
        change = f"error is on average {abs(saved):.1%} {'lower' if saved >= 0 else 'higher'}"
    where = "Its" if len(shared) == len(summary.boards) else f"On {some([board.dataset for board in shared])}, its"
    yield f"{where} {change} than that of {simple.adapter}, the best simple baseline."


def _on_one(board: Board, baselines: set[str]) -> Iterator[str]:
    leader, pairs, places = board.leader, board.against_leader, digits(board, board.metric)
    where = f"On {board.dataset}{_among([board], leader.adapter)}"
    rows = [one for one in board.standings if pairs[one.adapter].verdict != UNEQUAL]
    if leader not in rows:
        yield f"On {board.dataset}, no two rows are on equal terms."
        return
    if leader.failed:
        yield f"{where}, no adapter ran every split without a failure."
        return
    failed, still_open = [one.adapter for one in board.standings if one.failed], open_verdicts(board)
    claim = "is the only one ranked" if len(pairs) == 1 else "leads" if still_open or failed else "is best"
    score = interval(leader.estimates[board.metric], digits=places)
    yield f"{where}, {leader.adapter} {claim}, with {board.info.main.label} {score}."
    simple = next((one for one in rows if one.adapter in baselines and not one.failed), None)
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
    for one in (one for one in rows if one.rank < leader.rank and not one.failed):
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
