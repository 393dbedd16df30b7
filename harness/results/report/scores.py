"""Plots of the standings: by split, against time, and along budgets or commits."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.results.analysis import standings
from harness.results.analysis.standings import Board, Standing
from harness.results.render import figures
from harness.results.report import canvas
from harness.results.report.canvas import Looks, Panel
from harness.results.store.folder import StoredRun
from harness.results.store.schema import DatasetInfo
from harness.scoring.statistics import Estimate


@dataclass(frozen=True)
class Step:
    """One place on the x axis of a trend."""

    name: str
    board: Board
    #: Only steps with equal terms are joined.
    terms: Hashable = None


def split_figure(run: StoredRun) -> Figure:
    """The main metric on every split, with the means and their intervals: one plot for each dataset and budget."""
    ranked = [board for board in standings.boards(run) if board.standings]
    figure = Figure(figsize=(3.6 * len(ranked), 0.3 + max(map(_height, ranked))), layout="constrained")
    for axes, board in zip(figure.subplots(ncols=len(ranked), squeeze=False)[0], ranked, strict=True):
        canvas.framed(axes, _axis(board.info, board.metric), "")
        axes.set_title(f"{canvas.label(board.dataset)}, {board.budget:g} s")
        _draw_splits(axes, board, canvas.looks(run.meta.adapters), board.metric)
    return figure


def _height(board: Board) -> float:
    return 0.8 + 0.36 * max(len(board.standings), 2)


def _draw_splits(axes: Axes, board: Board, looks: Looks, metric: str) -> None:
    rows, flat = board.standings, _flat([board])
    ceiling = [board.ceiling[metric].mean] if board.ceiling else []
    low, high = _window([one for one in rows if one.adapter not in flat], metric, ceiling)
    for place, standing in enumerate(rows):
        look, score = looks[standing.adapter], standing.estimates[metric]
        if score.mean < low or score.mean > high:
            text = f"{score.mean:z.{figures.digits(board, metric)}f}{', failed' if standing.failed else ''}"
            x, side, text = (0.01, "left", f"← {text}") if score.mean < low else (0.99, "right", f"{text} →")
            axes.text(x, place, text, fontsize=9, va="center", ha=side, transform=axes.get_yaxis_transform())
            continue
        failed = np.array([not job.ok for job in standing.jobs])
        for chosen, marker in ((~failed, "|"), (failed, "x")):
            values = standing.values[metric][: len(chosen)][chosen]
            canvas.draw(axes, values, np.full(len(values), place + 0.22), look, marker=marker, linestyle="none")
        canvas.draw(axes, _ends(score), [place - 0.1] * 2, look, marker="", linestyle="-")
        canvas.draw(axes, score.mean, place - 0.1, look)
    for value in ceiling:
        axes.axvline(value, **canvas.GUIDE)
    axes.set_yticks(range(len(rows)), [canvas.label(one.adapter, 20) for one in rows])
    axes.set(xlim=(low, high), ylim=(len(rows) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4, min_n_ticks=2)
    axes.grid(False, axis="y")


def splits(board: Board, looks: Looks) -> Panel:
    caption = "Each tick is one split. Above them is their mean"
    if _has_intervals([board]):
        caption += ", with its 95% interval. An interval that reaches the edge of a plot goes on past it."
    else:
        caption += ". One repeat gives no interval."
    if any(one.failed for one in board.standings):
        caption += " A cross is a failed job, scored as a constant predictor."
    if board.ceiling:
        caption += " The dashed line is the ceiling."
    plots = []
    for metric in _metrics(board.info):
        axes = canvas.frame(_axis(board.info, metric), "adapter", _height(board))
        _draw_splits(axes, board, looks, metric)
        plots.append(canvas.svg(axes))
    return Panel("Every split", caption, plots)


def costs(board: Board, looks: Looks) -> Panel:
    flat, plots = _flat([board]), []
    rows = [one for one in board.standings if one.adapter not in flat]
    for column, name in (("fit_seconds", "fit time, s"), ("predict_seconds", "prediction time, s")):
        if timed := [one for one in rows if not math.isnan(one.cost(column))]:
            axes = canvas.frame(name, _axis(board.info, board.metric))
            # Times are stored to the millisecond, and zero has no place on a log scale.
            seconds = [max(one.cost(column), 0.001) for one in timed]
            for x, standing in zip(seconds, timed, strict=True):
                _point(axes, x, standing, board.metric, looks)
            canvas.spread(axes, seconds)
            if axes.get_xscale() == "linear":
                axes.set_xlim(0, 1.1 * max(seconds))
            axes.set_ylim(_window(timed, board.metric))
            plots.append(canvas.svg(axes))
    caption = _caption([board], flat) if plots else "No job got as far as being timed."
    return Panel("Quality against time", caption, plots, [one.adapter for one in rows if plots])


def budgets(boards: Sequence[Board], looks: Looks) -> Panel:
    steps = [Step(f"{board.budget:g}", board) for board in sorted(boards, key=lambda board: board.budget)]
    caption = ""
    if len({tuple(board.repeats) for board in boards}) > 1:
        caption = "The budgets do not all have the same splits."
    ran = (board.terms[one.adapter] for board in boards for one in board.standings)
    if len({(one.cores, one.processor) for one in ran}) > 1:
        caption += " The rows did not all have the same hardware."
    return trend("Quality against budget", caption, boards[0].info, "budget, s", steps, looks)


def trend(title: str, caption: str, info: DatasetInfo, x: str, steps: Sequence[Step], looks: Looks) -> Panel:
    boards = [step.board for step in steps]
    flat, plots = _flat(boards), []
    found = [{one.adapter: one for one in board.standings} for board in boards]
    names = [name for name in looks if name not in flat and any(name in each for each in found)]
    upright = sum(len(step.name) + 2 for step in steps) > 36
    for metric in _metrics(info):
        axes = canvas.frame(x, _axis(info, metric), 3.5 if upright else 3.0)
        for order, name in enumerate(names):
            # Side by side, so that one interval does not hide another.
            shift = (order - (len(names) - 1) / 2) * min(0.05, 0.4 / len(names))
            lines: dict[Hashable, list[tuple[float, float]]] = {}
            for place, (step, each) in enumerate(zip(steps, found, strict=True)):
                if standing := each.get(name):
                    _point(axes, place + shift, standing, metric, looks)
                    lines.setdefault(step.terms, []).append((place + shift, standing.estimates[metric].mean))
            for line in lines.values():
                canvas.draw(axes, [at for at, _ in line], [mean for _, mean in line], looks[name], marker="")
        axes.set_xticks(range(len(steps)), [canvas.label(step.name, 16) for step in steps], rotation=90 * upright)
        axes.set_xlim(-0.4, len(steps) - 0.6)
        axes.set_ylim(_window([each[name] for each in found for name in names if name in each], metric))
        plots.append(canvas.svg(axes))
    return Panel(title, f"{_caption(boards, flat)} {caption}", plots, names)


def _point(axes: Axes, x: float, standing: Standing, metric: str, looks: Looks) -> None:
    score, look = standing.estimates[metric], looks[standing.adapter]
    axes.plot([x, x], _ends(score), color=look["color"], linewidth=1, alpha=0.5)
    canvas.draw(axes, x, score.mean, look, markerfacecolor="white" if standing.failed else look["color"], zorder=3)


def _ends(score: Estimate) -> list[float]:
    return [score.mean - score.half_width, score.mean + score.half_width]


def _window(rows: Sequence[Standing], metric: str, more: Sequence[float] = ()) -> tuple[float, float]:
    """Axis limits that hold every split's score. A far wider interval runs off the edge, not to squeeze the rest."""
    values = np.concatenate([*(one.values[metric] for one in rows), more])
    ends = [*values, *(end for one in rows for end in _ends(one.estimates[metric]))]
    if np.isnan(values).all():
        return 0, 1
    least, most = np.nanmin(values), np.nanmax(values)
    reach = (most - least) / 2
    low, high = max(np.nanmin(ends), least - reach), min(np.nanmax(ends), most + reach)
    margin = 0.06 * (high - low) or 0.01
    return low - margin, high + margin


def _has_intervals(boards: Sequence[Board]) -> bool:
    return any(not math.isnan(one.estimates[board.metric].half_width) for board in boards for one in board.standings)


def _caption(boards: Sequence[Board], flat: Sequence[str]) -> str:
    caption = f"Means over the splits{', with 95% intervals' if _has_intervals(boards) else ''}."
    if any(one.failed for board in boards for one in board.standings if one.adapter not in flat):
        caption += " A hollow mark includes failed jobs, scored as a constant predictor."
    return caption + (f" Left out for scoring as a constant predictor does: {', '.join(flat)}." if flat else "")


def _flat(boards: Sequence[Board]) -> list[str]:
    """The adapters that always score as a constant does. On the same scale, they would squeeze the rest together."""
    same: dict[str, bool] = {}
    for board in boards:
        for one in board.standings:
            same[one.adapter] = same.get(one.adapter, True) and _scores_as_constant(one, board.info)
    return [] if all(same.values()) else [name for name in same if same[name]]


def _scores_as_constant(row: Standing, info: DatasetInfo) -> bool:
    metrics, constants = _metrics(info), [info.splits[job.repeat].constant for job in row.jobs]
    own = [row.values[metric][: len(constants)] for metric in metrics]
    expected = [[each.get(metric, math.nan) for each in constants] for metric in metrics]
    return np.allclose(own, expected, rtol=1e-5, atol=1e-10, equal_nan=True)


def _metrics(info: DatasetInfo) -> list[str]:
    """The metrics that the leaderboard shows, with the main one first."""
    return list(dict.fromkeys([info.metric, *info.shown]))


def _axis(info: DatasetInfo, name: str) -> str:
    metric = info.metrics[name]
    return metric.label + (" (lower is better)" if metric.direction < 0 else "")
