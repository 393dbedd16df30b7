"""ROC, precision-recall and calibration curves, from the saved predictions."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.results.analysis.standings import Board
from harness.results.report import canvas
from harness.results.report.canvas import Looks, Panel
from harness.results.store.folder import StoredRun
from harness.scoring.metrics.ranking import one_against_rest
from harness.scoring.thresholds import Sweep

#: Curves are averaged at these points, whatever the number of rows. They crowd where good ROC curves turn.
_GRID = np.linspace(0, 1, 101) ** 2
_BINS = 10

#: A split's class codes and probabilities.
Predicted = tuple[np.ndarray, np.ndarray]
Curve = tuple[np.ndarray, np.ndarray]


def roc(splits: Sequence[Predicted]) -> Curve:
    def one(truth: np.ndarray, score: np.ndarray) -> np.ndarray:
        sweep = Sweep.of(truth, score)
        return np.interp(_GRID, sweep.fp / sweep.fp[-1], sweep.tp / sweep.tp[-1])

    return np.r_[0, _GRID], np.r_[0, _mean_curve(one, splits)]


def precision_recall(splits: Sequence[Predicted]) -> Curve:
    recalls = np.linspace(0.01, 1, 100)

    def one(truth: np.ndarray, score: np.ndarray) -> np.ndarray:
        # The precision where each recall is first reached, as in average precision. Interpolation would flatter ties.
        sweep = Sweep.of(truth, score)
        reached = np.searchsorted(sweep.tp / sweep.tp[-1], recalls - 1e-12)
        return sweep.tp[reached] / (sweep.tp[reached] + sweep.fp[reached])

    return recalls, _mean_curve(one, splits)


def _mean_curve(curve: Callable[[np.ndarray, np.ndarray], np.ndarray], splits: Sequence[Predicted]) -> np.ndarray:
    """The mean over the splits of the mean over the classes, each against the rest."""
    return np.mean([np.mean([curve(*one) for one in one_against_rest(*split)], axis=0) for split in splits], axis=0)


def calibration(splits: Sequence[Predicted]) -> Curve:
    """Predicted against observed shares of the positive class, or with more classes of the most probable one."""
    y, probabilities = map(np.concatenate, zip(*splits, strict=True))
    if probabilities.shape[1] == 2:
        said, happened = probabilities[:, 1], y == 1
    else:
        said, happened = probabilities.max(axis=1), y == probabilities.argmax(axis=1)
    return binned(said, happened, _BINS)


def binned(by: np.ndarray, values: np.ndarray, count: int) -> Curve:
    """The means of both arrays, in up to so many bins of about equal size along the first."""
    edges = np.quantile(by, np.arange(1, count) / count)
    _, bins, sizes = np.unique(np.searchsorted(edges, by), return_inverse=True, return_counts=True)
    return np.bincount(bins, by) / sizes, np.bincount(bins, values) / sizes


def panel(run: StoredRun, board: Board, looks: Looks) -> Panel | None:
    classes = board.info.classes
    frames = {
        roc: canvas.frame("false positive rate", "true positive rate", 3.4),
        precision_recall: canvas.frame("recall", "precision", 3.4),
        calibration: canvas.frame("predicted probability", "observed share", 3.4),
    }
    drawn: list[str] = []
    partial = []
    for standing in board.standings:
        found = (run.folder_of(job).predicted() for job in standing.jobs if job.ok)
        splits = [split for split in found if split and split[1].shape[1:] == (len(classes),) and np.ptp(split[0])]
        if len(splits) < len(standing.jobs):
            partial.append(f"{standing.adapter} has {len(splits)} of {len(standing.jobs)}")
        if splits:
            for curve, axes in frames.items():
                # Staggered, so that the marks of curves that coincide do not hide each other.
                marks = None if curve is calibration else (8 + 5 * len(drawn) % 25, 25)
                canvas.draw(axes, *curve(splits), looks[standing.adapter], markersize=4, markevery=marks)
            drawn.append(standing.adapter)
    if not drawn:
        return None
    frames[roc].plot([0, 1], [0, 1], **canvas.GUIDE)
    frames[precision_recall].set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    reach = [min(frames[calibration].dataLim.min), max(frames[calibration].dataLim.max)]
    frames[calibration].plot(reach, reach, **canvas.GUIDE)

    caption = (
        f"The positive class is {classes[1]}. ROC and precision-recall are means over the splits, each on all its "
        f"test rows at once. Calibration pools the splits into {_BINS} bins of equal size."
        if len(classes) == 2
        else "ROC and precision-recall set each class against the rest, and are means over the classes and splits. "
        f"Calibration is of the most probable class, with the splits pooled into {_BINS} bins of equal size."
    )
    if board.info.weighted:
        caption += " The curves count every row alike, whatever its weight."
    if partial:
        caption += f" Only splits with predictions and more than one class count: {', '.join(partial)}."
    plots = [canvas.svg(axes) for axes in frames.values()]
    return Panel("ROC, precision-recall and calibration", caption, plots, drawn)
