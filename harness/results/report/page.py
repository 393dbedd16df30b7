"""Assembles the report's tables and plots into its HTML page."""

from dataclasses import dataclass

import matplotlib.style

from harness.results.analysis import standings
from harness.results.analysis.standings import Board
from harness.results.analysis.summary import summaries
from harness.results.render import figures, leaderboard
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


@dataclass(frozen=True, eq=False)
class Chapter:
    """The part of the report about one dataset at one budget."""

    board: Board
    leaderboard: Section
    panels: list[Panel]
    calls: list[decisions.Calls]
    built: Section


def render(run: StoredRun, logs: bool) -> str:
    boards = standings.boards(run)
    pooled = summaries(boards) if len(run.meta.datasets) > 1 else []
    answer, tables, summary_tables, method = leaderboard.sections(run, boards, pooled)
    entries, passed_over = history.read(run)
    looks = canvas.looks(run.meta.adapters)
    # A user's matplotlibrc must not restyle the page, or send its text through LaTeX.
    with matplotlib.style.context("default"):
        swatches = {name: canvas.swatch(look) for name, look in looks.items()}
        chapters = [
            Chapter(
                board,
                table,
                _panels(run, board, boards, entries, looks),
                decisions.of_board(run, board),
                records.built(run, board),
            )
            for board, table in zip(boards, tables, strict=True)
        ]
        overviews = [across.panel(one, looks) for one in pooled]
    return template.render(
        "page",
        name=run.folder.resolve().name,
        info=run.meta,
        interval=figures.interval,
        digits=figures.digits,
        gaps=[*records.gaps(run), *passed_over],
        swatches=swatches,
        answer=answer,
        summaries=list(zip(summary_tables, overviews, strict=True)),
        chapters=chapters,
        failures=list(records.failures(run, logs)),
        method=method,
        provenance=records.provenance(run, entries),
    )


def _panels(
    run: StoredRun, board: Board, boards: list[Board], entries: list[history.Entry], looks: Looks
) -> list[Panel]:
    if not board.standings:
        return []
    panels = [scores.splits(board, looks), scores.costs(board, looks), history.panel(run, board, entries, looks)]
    ranked = [other for other in boards if other.dataset == board.dataset and other.standings]
    if len(ranked) > 1 and board is max(ranked, key=lambda other: other.budget):
        panels.insert(2, scores.budgets(ranked, looks))
    of_predictions = curves.panel if board.info.classes else residuals.panel
    panels += [of_predictions(run, board, looks), *(tuning.panel(run, one, looks) for one in board.standings)]
    return [panel for panel in panels if panel]
