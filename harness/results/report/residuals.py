"""Plots of a regression's errors, from the saved predictions. Rows are pooled, so that the page shows none of them."""

import numpy as np

from harness.results.analysis.standings import Board
from harness.results.report import canvas
from harness.results.report.canvas import Looks, Panel
from harness.results.report.curves import binned
from harness.results.store.folder import StoredRun

_BINS, _LEAST_ROWS = 20, 5
_SHARES = np.linspace(0.02, 0.98, 49)


def panel(run: StoredRun, board: Board, looks: Looks) -> Panel | None:
    against_true = canvas.frame("true", "predicted", 3.4)
    bias = canvas.frame("predicted", "residual", 3.4)
    spread = canvas.frame("residual", "share of rows below", 3.4)
    drawn, partial = [], []
    for standing in board.standings:
        splits = [found for job in standing.jobs if job.ok and (found := run.folder_of(job).predicted())]
        if len(splits) < len(standing.jobs):
            partial.append(f"{standing.adapter} has {len(splits)} of {len(standing.jobs)}")
        if splits:
            (y, predicted), look = map(np.concatenate, zip(*splits, strict=True)), looks[standing.adapter]
            bins = int(np.clip(len(y) // _LEAST_ROWS, 1, _BINS))
            canvas.draw(against_true, *binned(y, predicted, bins), look, markersize=4)
            canvas.draw(bias, *binned(predicted, y - predicted, bins), look, markersize=4)
            canvas.draw(spread, np.quantile(y - predicted, _SHARES), _SHARES, look, markersize=4, markevery=12)
            drawn.append(standing.adapter)
    if not drawn:
        return None
    reach = against_true.dataLim.intervalx
    against_true.plot(reach, reach, **canvas.GUIDE)
    bias.axhline(0, **canvas.GUIDE)
    spread.axvline(0, **canvas.GUIDE)
    caption = (
        f"A residual is the true value less the predicted one. The first two plots pool the splits into up to {_BINS} "
        "bins of equal size, and show each bin's means. The third leaves out the outer 2% on each side."
    )
    if board.info.weighted:
        caption += " The plots count every row alike, whatever its weight."
    if partial:
        caption += f" Only splits with predictions count: {', '.join(partial)}."
    plots = [canvas.svg(axes) for axes in (against_true, bias, spread)]
    return Panel("Predicted against true, and residuals", caption, plots, drawn)
