"""The table across datasets, in words and as values."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from harness.results.analysis.summary import FIGURES, Figure, Summary
from harness.results.render import notes, terms
from harness.results.render.figures import adapters, listed
from harness.results.render.formats import Section
from harness.results.store.folder import StoredRun
from harness.text import counted

#: Each figure's heading, its format and its scale.
LOOKS = {
    "mean_rank": ("mean rank", ".1f", 1),
    "win_rate": ("win rate %", ".0f", 100),
    "elo": ("Elo", ".0f", 1),
    "improvability": ("improvability %", ".1f", 100),
}
#: The most adapters that a note tells of one by one.
_LINES = 4


def section(run: StoredRun, summary: Summary, summaries: Sequence[Summary] = ()) -> Section:
    """One summary's table. `summaries` are all of the run's, so that no dataset of another is told of as left out."""
    ran_with = terms.labels(summary.boards)
    rows = [
        [
            str(summary.place(row)),
            row.adapter,
            *(_cell(row.figures[name], *LOOKS[name][1:]) for name in FIGURES),
            terms.verdict(row.verdict) + " §" * bool(row.absent or row.failing or row.imputed),
            *([ran_with[row.adapter]] if ran_with else []),
        ]
        for row in summary.rows
    ]
    kind = "simulated dataset" if summary.boards[0].info.simulated else "dataset"
    return Section(
        title=f"Summary: {counted(len(summary.boards), kind)}{terms.at(summary)}",
        headers=[
            "#",
            "adapter",
            *(LOOKS[name][0] for name in FIGURES),
            "against leader",
            *[terms.HEADING] * summary.mixed,
        ],
        rows=rows,
        notes=[*_notes(summary), *_marked(summary), *_left_out(run, summary, summaries)],
    )


def values(run: StoredRun, summaries: Sequence[Summary]) -> pd.DataFrame:
    """One row per budget and adapter. `_low` and `_high` are the ends of a 95% interval."""
    figures = [f"{name}{end}" for name in FIGURES for end in ("", "_low", "_high")]
    rows = [
        dict(zip(figures, (end for name in FIGURES for end in row.figures[name]), strict=True))
        | terms.values(row.adapter, one.boards)
        | {"adapter": row.adapter, "verdict": terms.verdict(row.verdict, "") or None, "datasets": len(one.boards)}
        | {
            "datasets_missed": len(row.absent),
            "datasets_failed": len(row.failing),
            "datasets_imputed": len(row.imputed),
        }
        for one in summaries
        for row in one.rows
    ]
    more = () if run.is_plain else ("datasets_failed", "datasets_imputed", "datasets", *terms.COLUMNS)
    table = pd.DataFrame(rows, columns=["budget", "adapter", *figures, "verdict", "datasets_missed", *more])
    return table.astype({"cores": "Int64"} if more and table["cores"].dtype == float else {}).round(6)


def some(datasets: list[str]) -> str:
    """The datasets' names, or their number if they are many."""
    return listed(datasets) if len(datasets) <= 5 else counted(len(datasets), "dataset")


def _cell(figure: Figure, form: str, scale: int) -> str:
    value, low, high = (f"{scale * one:z{form}}" for one in figure)
    return "" if math.isnan(figure.value) else value if math.isnan(figure.low) else f"{value} ({low} to {high})"


def _notes(summary: Summary) -> Iterator[str]:
    if summary.mixed:
        yield terms.RULE
    if cut := [board for board in summary.boards if len(board.repeats) < board.reached]:
        shares = dict.fromkeys(f"{len(board.repeats)} of {board.reached}" for board in cut)
        yield f"On {some([one.dataset for one in cut])}, the splits that all rows have are used: {' or '.join(shares)}."
    if math.isnan(summary.leader.figures["mean_rank"].low):
        yield "The verdicts speak of these datasets alone. Intervals need a second repeat on each."
    elif not summary.at_large:
        yield "The 95% intervals and the verdicts pool the splits of these datasets, and speak of them alone."
    elif not math.isnan(summary.critical_difference):
        yield (
            "The 95% intervals and the verdicts speak of tasks at large. Behind needs a gap in mean rank above "
            f"{summary.critical_difference:.2f} (Nemenyi, after Friedman's test)."
        )
    yield (
        "Win rate is the share of the splits won against each other adapter. Improvability is the share of an "
        "adapter's error that the best one on each split removes."
    )
    if summary.elo_anchor:
        yield f"Elo is 1000 for {summary.elo_anchor}, as in its source."


def _marked(summary: Summary) -> Iterator[str]:
    """Why rows are marked §: in a line for each if they are few, and else in one line for all."""
    stand_in = notes.stand_in(summary.boards)
    for field, what, rule in (
        ("absent", "is not ranked on", f", and counts there as {stand_in}."),
        ("failing", "failed on", f". Each failed job counts as {stand_in}."),
        ("imputed", "has no result of its own on", ". There it has the score that its source imputed."),
    ):
        marked = {row.adapter: names for row in summary.rows if (names := getattr(row, field))}
        if len(marked) <= _LINES:
            yield from (f"§ {adapter} {what} {some(names)}{rule}" for adapter, names in marked.items())
        else:
            counts = ", ".join(f"{adapter} ({len(names)})" for adapter, names in marked.items())
            yield f"§ The number of datasets that each {what}: {counts}{rule}"


def _left_out(run: StoredRun, summary: Summary, summaries: Sequence[Summary]) -> Iterator[str]:
    ranked, planned = {row.adapter for row in summary.rows}, summary.boards[0].terms
    fields: dict[str, set[str]] = {}
    for (dataset, _, adapter), row in run.rows.items():
        if row.table == summary.budget:
            fields.setdefault(dataset, set()).add(adapter)
    pooled = {name for one in (summary, *summaries) if one.budget == summary.budget for name in one.datasets}
    datasets = {name: run.meta.datasets[name] for name in fields if name not in pooled}
    simulated = [name for name in datasets if datasets[name].simulated > summary.boards[0].info.simulated]
    partly: dict[tuple[str, ...], list[str]] = {}
    for dataset in (name for name in datasets if name not in simulated and fields[name] < planned.keys()):
        partly.setdefault(tuple(name for name in planned if name not in fields[dataset]), []).append(dataset)
    left_out = {
        "Left out, as simulated data is never ranked beside real data": simulated,
        "Left out, as no adapter is ranked there": [
            name for name in datasets if name not in simulated and fields[name] == planned.keys()
        ],
        "Left out, as they are ranked on no dataset": [name for name in planned if name not in ranked],
    }
    yield from (f"{why}: {', '.join(names)}." for why, names in left_out.items() if names)
    for idle, names in partly.items():
        yield f"Left out, as {adapters(list(idle))} did not run there: {some(names)}."
