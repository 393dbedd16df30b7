"""The table across datasets, in words and as values."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from harness.results.analysis.summary import FIGURES, Figure, Summary
from harness.results.render.figures import listed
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


def section(run: StoredRun, summary: Summary) -> Section:
    means = [round(row.figures["mean_rank"].value, 9) for row in summary.rows]
    rows = [
        [
            str(1 + means.index(mean)),
            row.adapter,
            *(_cell(row.figures[name], *LOOKS[name][1:]) for name in FIGURES),
            row.verdict + " §" * bool(row.absent or row.failing),
        ]
        for row, mean in zip(summary.rows, means, strict=True)
    ]
    kind = "simulated dataset" if summary.boards[0].info.simulated else "dataset"
    return Section(
        title=f"Summary: {counted(len(summary.boards), kind)} at {summary.budget:g} s",
        headers=["#", "adapter", *(LOOKS[name][0] for name in FIGURES), "against leader"],
        rows=rows,
        notes=list(_notes(run, summary)),
    )


def values(summaries: Sequence[Summary]) -> pd.DataFrame:
    """One row per budget and adapter. `_low` and `_high` are the ends of a 95% interval."""
    figures = [f"{name}{end}" for name in FIGURES for end in ("", "_low", "_high")]
    rows = [
        [one.budget, row.adapter, *(end for name in FIGURES for end in row.figures[name]), row.verdict, len(row.absent)]
        for one in summaries
        for row in one.rows
    ]
    return pd.DataFrame(rows, columns=["budget", "adapter", *figures, "verdict", "datasets_missed"]).round(6)


def some(datasets: list[str]) -> str:
    """The datasets' names, or their number if they are many."""
    return listed(datasets) if len(datasets) <= 5 else counted(len(datasets), "dataset")


def _cell(figure: Figure, form: str, scale: int) -> str:
    value, low, high = (f"{scale * one:z{form}}" for one in figure)
    return "" if math.isnan(figure.value) else value if math.isnan(figure.low) else f"{value} ({low} to {high})"


def _notes(run: StoredRun, summary: Summary) -> Iterator[str]:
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
    for row in summary.rows:
        if row.absent:
            yield f"§ {row.adapter} is not ranked on {some(row.absent)}, and counts there as a constant predictor."
        if row.failing:
            yield f"§ {row.adapter} failed on {some(row.failing)}. Each failed job counts as a constant predictor."
    datasets, ranked = run.meta.datasets, {row.adapter for row in summary.rows}
    simulated = [name for name in datasets if datasets[name].simulated > summary.boards[0].info.simulated]
    left_out = {
        "Left out, as simulated data is never ranked beside real data": simulated,
        "Left out, as no adapter is ranked there": [
            one for one in datasets if one not in (*summary.datasets, *simulated)
        ],
        "Left out, as they are ranked on no dataset": [name for name in run.meta.adapters if name not in ranked],
    }
    yield from (f"{why}: {', '.join(names)}." for why, names in left_out.items() if names)
