"""Puts the standings into words and tables."""

import dataclasses
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from harness.errors import unknown
from harness.results.analysis import standings
from harness.results.analysis.standings import UNEQUAL, Board, Standing
from harness.results.analysis.summary import MANY, Summary, summaries
from harness.results.render import amlb, answer, formats, notes, overview, summary, terms
from harness.results.render.figures import digits, interval, listed, open_verdicts, remedy
from harness.results.render.formats import Section
from harness.results.render.notes import PROVISIONAL, UNWEIGHTED
from harness.results.store.folder import StoredRun
from harness.results.store.schema import Status
from harness.scoring.statistics import Estimate
from harness.text import counted

FORMATS = ("markdown", "csv", "json", "latex", "amlb")
_COSTS = ("fit_seconds", "predict_seconds", "peak_memory_mb")
_LEGEND = (
    "Scores are means over the splits ± half a 95% interval. The difference from the leader is paired by split. Behind "
    "means worse, and is said of the truly best adapter at most 5% of the time. Tied means within the margin of {}, "
    "and unclear that these splits cannot tell. Times are means, and MB is the peak memory."
)


class Sections(NamedTuple):
    answer: Section
    #: One for each board.
    datasets: list[Section]
    summaries: list[Section]
    method: Section


def render(run: StoredRun, format: str, summary_only: bool = False, every_table: bool = False) -> str:
    """The leaderboard as text. With many datasets, their own tables are left out unless `every_table` asks for them."""
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format == "amlb":
        return amlb.render(run)
    if format in formats.OF_VALUES:
        return formats.render(format, [], frame(run, summary_only))
    return formats.render(format, document(run, summary_only, every_table), pd.DataFrame())


def frame(run: StoredRun, summary_only: bool = False) -> pd.DataFrame:
    """The rows of the datasets' tables, or else of the summaries, as values."""
    boards = standings.boards(run)
    return summary.values(run, summaries(boards)) if summary_only else values(run, boards)


def document(run: StoredRun, summary_only: bool = False, every_table: bool = False) -> list[Section]:
    """The sections in the order in which they are read: with many datasets, the summary comes first."""
    boards = standings.boards(run)
    pooled = summaries(boards) if len(run.meta.datasets) > 1 or summary_only else []
    if len(run.meta.datasets) < MANY and not summary_only:
        parts = sections(run, boards, pooled)
        return [parts.answer, *parts.datasets, *parts.summaries, parts.method]
    whole, across = answer.section(run, boards, pooled), [summary.section(run, one, pooled) for one in pooled]
    if summary_only:
        sources = [] if run.is_plain else [Section("Sources", notes=list(notes.setting(run)))]
        warned = list(dict.fromkeys(board.dataset for board in boards if board.info.warnings))
        unseen = f"There are warnings about {summary.some(warned)}. To read them, leave out --summary."
        return [*_with_gaps(run, across or [whole], *[unseen] * bool(warned)), *sources]
    # Where a few datasets are all that several runs share, those are what the reader came for.
    shared = [board for board in boards if board.runs > 1]
    shown = boards if every_table else shared if len(shared) < MANY else []
    hint = "For the datasets' own tables, add --dataset NAME,NAME or --dataset all."
    return [
        dataclasses.replace(whole, notes=[*whole.notes, *[hint] * (not every_table)]),
        *across,
        *_with_gaps(run, [overview.section(run, boards)]),
        *(_dataset(run, board) for board in shown),
        _method(run, boards),
    ]


def sections(run: StoredRun, boards: Sequence[Board], pooled: Sequence[Summary]) -> Sections:
    tables, across = [_dataset(run, board) for board in boards], [summary.section(run, one, pooled) for one in pooled]
    tables, across = (tables, _with_gaps(run, across)) if across else (_with_gaps(run, tables), [])
    return Sections(answer.section(run, boards, pooled), tables, across, _method(run, boards))


def _with_gaps(run: StoredRun, tables: list[Section], *more: str) -> list[Section]:
    """The tables, with notes on what the run lacks, and any `more`, under the last."""
    last = (dataclasses.replace(one, notes=[*one.notes, *notes.gaps(run), *more]) for one in tables[-1:])
    return [*tables[:-1], *last]


def _method(run: StoredRun, boards: Sequence[Board]) -> Section:
    margin = run.meta.settings.margin
    relative = dict.fromkeys(board.info.main.label for board in boards if board.info.main.relative)
    legend = _LEGEND.format(f"{margin:g}" + f" (in {', '.join(relative)}, {100 * margin:g}%)" * bool(relative))
    unmeasured = any(job.ok and not job.jackknife for job in run.jobs)
    fallback = "Where the test rows' own noise is not recorded, intervals are Nadeau and Bengio's." * unmeasured
    rules = dict.fromkeys(info.metrics[name].rule for info in run.meta.datasets.values() for name in info.shown)
    return Section("Method", notes=[*notes.setting(run), legend, *filter(None, [fallback, *rules])])


def values(run: StoredRun, boards: Sequence[Board]) -> pd.DataFrame:
    """One row per dataset, budget and adapter. A `_ci` is half a 95% interval."""
    rows = []
    for board in boards:
        common = {"dataset": board.dataset, "budget": board.budget, "metric": board.metric}
        own = {name: common | terms.values(name, [board]) | {"adapter": name} for name in board.terms}
        labels = terms.labels([board])
        for standing in board.standings:
            difference, verdict, _ = pair = board.against_leader[standing.adapter]
            why = [f"is unclear: {remedy(board, pair)}."] if verdict == "unclear" else []
            if verdict == UNEQUAL:
                why.append(f"has no verdict, as it ran on other terms ({labels[standing.adapter]}).")
            why += [f"stopped, as {standing.stopped}."] * bool(standing.stopped)
            provisional = ["is provisional, since a job was disturbed."] * standing.provisional
            unweighted = ["ignored the weights."] * standing.ignored_weights
            told = _remarks(run, board, standing)
            rows.append(
                own[standing.adapter]
                | _numbers(standing.estimates | {"difference": difference})
                | {column: standing.cost(column) for column in _COSTS}
                | {"rank": standing.rank, "verdict": terms.verdict(verdict, "") or None}
                | {"repeats": len(standing.jobs), "failed": len(standing.failed)}
                | {"reused": sum(job.reused for job in standing.jobs)}
                | {"note": " ".join([*told, *provisional, *unweighted, *why, *board.info.warnings])}
            )
        if board.ceiling:
            rows.append(common | _numbers(board.ceiling) | {"adapter": "(ceiling)", "repeats": len(board.repeats)})
        rows += [own[adapter] | {"note": why} for adapter, why in board.unranked.items()]
    scores = (f"{name}{suffix}" for name in (*run.meta.metrics, "difference") for suffix in ("", "_ci"))
    columns = ["dataset", "budget", "adapter", "rank", "metric", "repeats", *scores, "verdict", *_COSTS]
    table = pd.DataFrame(rows, columns=[*columns, "failed", "reused", "note", *(() if run.is_plain else terms.COLUMNS)])
    places = max(3, *(digits(board, name) for board in boards for name in board.info.metrics))
    return table.astype(dict.fromkeys({"repeats", "failed", "reused", "cores"} & set(table), "Int64")).round(places + 3)


def _numbers(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {name: one.mean for name, one in estimates.items()} | {
        f"{name}_ci": one.half_width for name, one in estimates.items()
    }


def _dataset(run: StoredRun, board: Board) -> Section:
    info, planned, shown = board.info, len(board.info.splits), board.info.shown
    labels, ran_with = [info.metrics[metric].label for metric in shown], terms.labels([board])
    rows = [
        [
            str(board.place(standing)),
            standing.adapter,
            *(interval(standing.estimates[metric], digits=digits(board, metric)) for metric in shown),
            _against_leader(board, standing),
            *(_cost(standing.cost(column), digits) for column, digits in zip(_COSTS, (1, 2, 0), strict=True)),
            f"{len(standing.failed)} of {len(standing.jobs)}" if standing.failed else "0",
            *([ran_with[standing.adapter]] if ran_with else []),
        ]
        for standing in board.standings
    ]
    rules = [info.resampling, "Rows count by their weights." * info.weighted, terms.RULE * board.mixed]
    told = [*info.warnings, *filter(None, rules)]
    if unweighted := [one.adapter for one in board.standings if one.ignored_weights]:
        told.append(f"Fitted without the weights, and so marked {UNWEIGHTED}: {', '.join(unweighted)}.")
    if board.ceiling:
        rows.insert(
            0, ["", "(ceiling)", *(interval(board.ceiling[metric]) for metric in shown), *[""] * (5 + board.mixed)]
        )
        told.append("Simulated data. The ceiling is the score of the true probabilities.")
    if board.standings and (still_open := open_verdicts(board)):
        told.append(f"Unclear, and what it takes to settle that: {still_open}.")
    told += _stops(board)
    told += [f"{one.adapter} {remark}" for one in board.standings for remark in _remarks(run, board, one)]
    told += [f"{adapter} {why}" for adapter, why in board.unranked.items()]
    shipped = (one for one in board.standings if run.meta.adapters[one.adapter].shipped)
    if reused := [one.adapter for one in shipped if any(job.reused for job in one.jobs)]:
        told.append(f"Reused from an earlier run, since nothing they depend on has changed: {', '.join(reused)}.")
    if board.standings and (undefined := len(board.repeats) - board.leader.estimates[board.metric].repeats):
        why = "where every adapter failed" if board.lacks_constant else "whose test rows have one label"
        told.append(f"{info.main.label} is undefined on {counted(undefined, 'split')} {why}.")

    repeats = (
        counted(planned, "repeat") if len(board.repeats) == planned else f"{len(board.repeats)} of {planned} repeats"
    )
    target = f"{len(info.classes)} classes" if info.classes else info.task
    size = f"{counted(info.rows, 'row')}, {counted(info.columns, 'feature')}, {target}"
    lower = " (lower is better)" * (info.main.direction < 0)
    return Section(
        title=f"{board.dataset}: {target if info.imported else size}",
        intro=f"{info.source.rstrip('.')}. ".lstrip(". ")
        + f"Ranked by {info.main.label}{lower} over {repeats}{terms.at(board)}.",
        headers=[
            "#",
            "adapter",
            *labels,
            "against leader",
            "fit s",
            "pred s",
            "MB",
            "failed",
            *[terms.HEADING] * board.mixed,
        ],
        rows=rows,
        notes=told,
    )


def _stops(board: Board) -> Iterator[str]:
    """With `--settle`, when and why each row stopped."""
    grouped: dict[tuple[int, str], list[str]] = {}
    for one in (one for one in board.standings if one.stopped):
        grouped.setdefault((len(one.jobs), one.stopped), []).append(one.adapter)
    for (count, why), names in grouped.items():
        reason = re.sub(r"\bit\b", "each", why) if len(names) > 1 else why
        yield f"Stopped after {counted(count, 'repeat')}, as {reason}: {listed(names)}."
    judged = (one for one in board.standings if one.stopped.startswith("it is "))
    if any(not one.stopped.endswith(board.against_leader[one.adapter].verdict) for one in judged):
        yield "These reasons are by the metric and margin that the run was made with, and so differ from the verdicts."
    if len({len(one.jobs) for one in board.standings}) > 1:
        yield "Each score is the mean over that row's own splits. The order follows the paired differences."


def _against_leader(board: Board, standing: Standing) -> str:
    difference, verdict, _ = board.against_leader[standing.adapter]
    shown = (
        ""
        if standing is board.leader and verdict != "failed"
        else interval(difference, "+", digits(board, board.metric))
    )
    marks = PROVISIONAL * standing.provisional + UNWEIGHTED * standing.ignored_weights
    imputed = standing.failed and all(job.status == Status.IMPUTED for job in standing.failed)
    return " ".join(filter(None, [shown, Status.IMPUTED if imputed else terms.verdict(verdict), marks]))


def _remarks(run: StoredRun, board: Board, standing: Standing) -> list[str]:
    return [*notes.failures(board, standing.jobs), *notes.remarks(run, standing.jobs)]


def _cost(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:.{digits}f}"
