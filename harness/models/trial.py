"""Holds out some of a task's training rows, to choose a threshold and to judge a fit on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.data.resampling import resampling
from harness.data.rows import take_frame
from harness.data.splits import Split
from harness.data.task import Task
from harness.errors import UserError
from harness.models import importance, jobs, scores
from harness.models.options import FitOptions
from harness.models.outline import training_rows
from harness.results.store.model_card import HeldOut, Importance
from harness.scoring import metric, thresholds
from harness.scoring.thresholds import Sweep

#: With fewer held-out rows of a class than the first, a threshold is mostly chance. More than the second add little.
_FEW, _ENOUGH = 20, 500


@dataclass(frozen=True, eq=False)
class Trial:
    """What one or more fits showed on the rows that each was not given."""

    #: For the first split's test rows, and then for those of any others.
    predictions: np.ndarray
    threshold: float | None
    #: Whether the threshold was chosen here, and not given.
    chosen: bool
    held_out: HeldOut
    importance: Importance | None
    warnings: tuple[str, ...]


def chooses_threshold(task: Task, options: FitOptions) -> bool:
    return options.threshold is None and task.target.kind == "binary" and thresholds.can_choose(task.metric)


def splits(task: Task, options: FitOptions) -> list[Split]:
    """Splits the training rows as a run's first repeats would: groups stay whole, and with times later rows are out.

    There is more than one split only where a threshold would otherwise rest on few rows. Their test rows differ.
    """
    rows = training_rows(task)
    own = replace(task, rows=replace(task.rows, folds=None).take(rows), later_folds=None)
    chosen = resampling.choose(own, options.seed, options.holdout, "grouped")
    found = [chosen.split(0)]
    if chooses_threshold(task, options) and not options.no_refit:
        for repeat in range(1, chosen.repeats(min(chosen.parts or resampling.REPEATS, resampling.REPEATS))):
            tested = np.concatenate([one.test for one in found])
            if np.bincount(own.y[tested], minlength=2).min() >= _ENOUGH:
                break
            try:
                further = chosen.split(repeat)
            except UserError:
                break
            if len(new := further.test[~np.isin(further.test, tested)]):
                found.append(Split(further.train, new))
    return [Split(rows[one.train], rows[one.test]) for one in found]


def questions(
    task: Task, split: Split, options: FitOptions, with_importance: bool
) -> jobs.Questions[tuple[np.ndarray, Importance | None]]:
    """Asks a fit on the split's training rows for its test rows, and for those again with columns shuffled."""
    predictions = yield from jobs.predictions_of(X := take_frame(task.X, split.test))
    if not with_importance:
        return predictions, None
    truth, seconds = task.truth_of(split.train, split.test), max(10.0, options.budget / 4)
    found = yield from importance.measure(X, truth, metric.find(task.objective), task.origins, seconds, options.seed)
    return predictions, found


def conclude(
    task: Task, used: Sequence[Split], predictions: np.ndarray, found: Importance | None, options: FitOptions
) -> Trial:
    """Chooses the threshold, and scores the predictions for the test rows of the `used` splits."""
    truth = task.truth_of(used[0].train, np.concatenate([one.test for one in used]))
    threshold, chosen, cuts, table, warnings = options.threshold, chooses_threshold(task, options), [], [], []
    if task.target.kind == "binary" and np.ptp(truth.y):
        sweep = Sweep.of(truth.y, predictions[:, 1], truth.weights)
        cuts = sweep.overview([task.metric])
        threshold = sweep.best(task.metric).threshold if chosen else threshold
    elif chosen:
        raise UserError("The held-out rows are all of one class, so no threshold can be chosen. Give --threshold.")
    if chosen and (fewest := np.bincount(truth.y).min()) < _FEW:
        warnings.append(f"The threshold is uncertain: the held-out rows have only {fewest} of one class.")
    if count := len(task.target.classes):
        table = thresholds.confusion(truth.y, scores.called(predictions, threshold), count, truth.weights).tolist()
    values = scores.of(truth, predictions, threshold, task.metric)
    held_out = HeldOut(len(truth.y), len(used[0].train), not options.no_refit, values, table, cuts, len(used))
    return Trial(predictions, threshold, chosen, held_out, found, tuple(warnings))
