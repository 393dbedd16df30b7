"""Assembles the report's tables and plots into its HTML page."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import matplotlib.style

from harness.results.analysis import standings
from harness.results.analysis.standings import Board, Standing
from harness.results.analysis.summary import MANY, Summary, summaries
from harness.results.render import figures, leaderboard, overview, terms
from harness.results.render.formats import Section
from harness.results.report import (
    across,
    canvas,
    curves,
    decisions,
    history,
    records,
    residuals,
    scores,
    template,
    tuning,
)
from harness.results.report.canvas import Looks, Panel
from harness.results.store.folder import StoredRun

#: Imported adapters are drawn down to this place. The tables have them all.
_DRAWN = 20


@dataclass(frozen=True, eq=False)
class Chapter:
    """The part of the report about one dataset at one budget."""

    board: Board
    leaderboard: Section
    #: The rows that are plotted and set against each other.
    drawn: list[Standing]
    #: What each adapter ran with, if that differs between them.
    terms: dict[str, str]
    panels: list[Panel]
    calls: list[decisions.Calls]
    tuning: list[Panel]
    built: Section


def render(run: StoredRun, logs: bool, datasets: Collection[str] | None) -> str:
    """The page, with chapters for the `datasets`. The others have only their leaderboards, which are folded away."""
    boards = standings.boards(run)
    datasets = _few(boards) if datasets is None else set(datasets)
    pooled = summaries(boards) if len(run.meta.datasets) > 1 else []
    answer, tables, summary_tables, method = leaderboard.sections(run, boards, pooled)
    each = list(zip(boards, tables, strict=True))
    folded = [(board, table) for board, table in each if board.dataset not in datasets]
    entries, passed_over = history.read(run, datasets) if datasets and run.is_plain else ([], [])
    looks = canvas.looks(run.meta.adapters)
    # A user's matplotlibrc must not restyle the page, or send its text through LaTeX.
    with matplotlib.style.context("default"):
        swatches = {name: canvas.swatch(look) for name, look in looks.items()}
        chapters = [
            _chapter(run, board, table, boards, entries, looks) for board, table in each if board.dataset in datasets
        ]
        overviews = [_overview(one, looks) for one in pooled]
    failures = list(records.failures(run, logs))
    return template.render(
        "page",
        run=run,
        at=terms.at,
        verdict=terms.verdict,
        terms_heading=terms.HEADING,
        interval=figures.interval,
        digits=figures.digits,
        gaps=[*records.gaps(run, datasets), *passed_over],
        swatches=swatches,
        answer=answer,
        summaries=list(zip(summary_tables, overviews, strict=True)),
        chapters=chapters,
        folded=folded,
        trouble=overview.section(run, boards) if folded else None,
        failure_count=len(failures),
        failures=[one for one in failures if one.job.dataset in datasets or one.log],
        method=method,
        provenance=records.provenance(run, entries),
    )


def _few(boards: list[Board]) -> set[str]:
    """All the datasets if they are few, or else those that joined runs share if these are few."""
    shared = {board.dataset for board in boards if board.runs > 1}
    return next((names for names in ({board.dataset for board in boards}, shared) if len(names) < MANY), set())


def _own(boards: Iterable[Board]) -> set[str]:
    """The adapters that were run and not imported. Only they have predictions, trials and models."""
    return {name for board in boards for name, ran in board.terms.items() if not ran.source}


def _only(board: Board, adapters: Collection[str]) -> Board:
    """The board with only these rows, for plotting them. Its verdicts no longer hold."""
    return replace(board, standings=[one for one in board.standings if one.adapter in adapters])


def _overview(summary: Summary, looks: Looks) -> tuple[Panel, dict[str, str]]:
    names = [row.adapter for row in summary.rows]
    drawn = {*names[:_DRAWN], *_own(summary.boards).intersection(names)}
    return across.panel(summary, looks, drawn), _labels(summary.boards, drawn)


def _labels(boards: list[Board], adapters: Collection[str]) -> dict[str, str]:
    return {name: label for name, label in terms.labels(boards).items() if name in adapters}


def _chapter(
    run: StoredRun, board: Board, table: Section, boards: list[Board], entries: list[history.Entry], looks: Looks
) -> Chapter:
    names = _own([board]) | {one.adapter for one in board.standings[:_DRAWN]}
    drawn, own, panels = _only(board, names), _only(board, _own([board])), []
    if drawn.standings:
        panels += [scores.splits(drawn, looks), scores.costs(drawn, looks)]
        # A joined row that is ranked beside those of another budget must not be plotted at theirs.
        steps = [
            _only(other, {name for name, ran in other.terms.items() if name in names and ran.budget == other.budget})
            for other in boards
            if other.dataset == board.dataset
        ]
        steps = [step for step in steps if step.standings]
        if len(steps) > 1 and board.budget == max(step.budget for step in steps):
            panels.append(scores.budgets(steps, looks))
        panels += filter(None, [history.panel(run, board, entries, looks)])
    if own.standings:
        panels += filter(None, [(curves.panel if board.info.classes else residuals.panel)(run, own, looks)])
    tunings = list(filter(None, (tuning.panel(run, one, looks) for one in own.standings)))
    calls, built = decisions.of_board(run, own), records.built(run, own)
    return Chapter(board, table, drawn.standings, _labels([board], names), panels, calls, tunings, built)
