"""Plots across datasets: each figure of the summary, every dataset's gaps, and the critical-difference diagram."""

import math
from collections.abc import Collection
from dataclasses import replace

from markupsafe import Markup
from matplotlib.axes import Axes

from harness.results.analysis.summary import Summary
from harness.results.render.summary import LOOKS
from harness.results.report import canvas
from harness.results.report.canvas import Looks, Panel


def panel(summary: Summary, looks: Looks, drawn: Collection[str]) -> Panel:
    """The plots of the `drawn` adapters."""
    caption = "Each mark is an adapter's figure over the datasets, with its 95% interval. A tick is one dataset's rank."
    caption += f" Drawn are {len(drawn)} of {len(summary.rows)} adapters." * (len(drawn) < len(summary.rows))
    summary = replace(summary, rows=[row for row in summary.rows if row.adapter in drawn])
    plots = [_figure(summary, name, looks) for name in ("mean_rank", "elo", "improvability")]
    if not math.isnan(summary.critical_difference) and not summary.mixed:
        caption += " In the critical-difference diagram, a bar joins adapters that these datasets cannot tell apart."
        plots.insert(0, _critical_difference(summary, looks))
    return Panel("Across datasets", caption, plots)


def cliques(ranks: list[float], critical: float) -> list[tuple[int, int]]:
    """The first and last place of each longest run of sorted mean ranks that lie within the critical difference."""
    ends = [max(last for last, other in enumerate(ranks) if other - rank <= critical) for rank in ranks]
    return [(first, last) for first, last in enumerate(ends) if last > first and last not in ends[:first]]


def _frame(summary: Summary, x: str) -> Axes:
    axes = canvas.frame(x, "adapter", 0.8 + 0.36 * max(len(summary.rows), 2))
    axes.set_yticks(range(len(summary.rows)), [canvas.label(row.adapter, 20) for row in summary.rows])
    axes.set_ylim(len(summary.rows) - 0.4, -0.6)
    axes.grid(False, axis="y")
    # Long names leave the axes so narrow that a centred label would run off the edge.
    axes.set_xlabel(axes.get_xlabel(), loc="right")
    return axes


def _figure(summary: Summary, name: str, looks: Looks) -> Markup:
    heading, _, scale = LOOKS[name]
    axes = _frame(summary, heading + " (lower is better)" * (name != "elo"))
    for place, row in enumerate(summary.rows):
        look, (value, *ends) = looks[row.adapter], (scale * one for one in row.figures[name])
        canvas.draw(axes, ends, [place - 0.1] * 2, look, marker="", linestyle="-")
        canvas.draw(axes, value, place - 0.1, look)
        if name == "mean_rank":
            ranks = sorted(set(row.ranks))
            canvas.draw(axes, ranks, [place + 0.22] * len(ranks), look, marker="|", linestyle="none")
    return canvas.svg(axes)


def _critical_difference(summary: Summary, looks: Looks) -> Markup:
    ranks = [row.figures["mean_rank"].value for row in summary.rows]
    axes = _frame(summary, f"mean rank, critical difference {summary.critical_difference:.2f}")
    for place, (row, rank) in enumerate(zip(summary.rows, ranks, strict=True)):
        canvas.draw(axes, [rank, rank], [-0.6, place], looks[row.adapter], linewidth=0.8, markevery=[1])
    for first, last in cliques(ranks, summary.critical_difference):
        axes.plot([ranks[first], ranks[last]], [first - 0.35] * 2, color="black", linewidth=3, solid_capstyle="round")
    return canvas.svg(axes)
