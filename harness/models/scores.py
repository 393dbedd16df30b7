"""Scores a model's predictions, and the labels that it gives, against known labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data import own_metric, roles
from harness.data.new_rows import NewRows
from harness.data.targets import classes, numbers
from harness.errors import UserError
from harness.models.outline import Outline
from harness.scoring import metric, thresholds
from harness.scoring.metric import Metric, Truth
from harness.tables.columns import quoted, spelt_as
from harness.tables.options import TableOptions

_OF_CLASSES = ("auc", "map", "logloss", "accuracy", "kappa", "f1")


@dataclass(frozen=True)
class Scored:
    #: The number of rows that have a label.
    rows: int
    values: dict[str, float]
    notes: tuple[str, ...]


def called(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """The code of the class that each row is given."""
    return probabilities.argmax(axis=1) if threshold is None else (probabilities[:, 1] >= threshold).astype(int)


def of(truth: Truth, predictions: np.ndarray, threshold: float | None, main: Metric | None) -> dict[str, float]:
    """The main metric, and the usual ones. Unlike in a run, those of calls judge the labels that the model gives."""
    usual = map(metric.find, _OF_CLASSES if predictions.ndim == 2 else numbers.Numbers.recorded)
    metrics = {one.name: one for one in [*filter(None, [main]), *usual]} | ({main.name: main} if main else {})
    if predictions.ndim == 1:
        return own_metric.checked(metrics.values(), truth, predictions, "the model's predictions")
    count, codes = predictions.shape[1], called(predictions, threshold)
    table = thresholds.confusion(truth.y, codes, count, truth.weights)
    values: dict[str, float] = {}
    for name, one in metrics.items():
        if not one.of_confusion:
            values |= own_metric.checked([one], truth, predictions, "the model's predictions")
        elif np.ptp(truth.y) or not one.needs_variety:
            values[name] = round(float(one.of_confusion(table / table.sum(), **one.parameters)), 12) + 0.0
    if count == 2:
        sums = {"precision": table[:, 1].sum(), "recall": table[1].sum()}
        values |= {name: float(table[1, 1] / total) for name, total in sums.items() if total and name not in values}
    return values


def main_metric(outline: Outline, asked: object) -> Metric | None:
    """The metric that is asked for, or else the dataset's own unless that was a user's function."""
    if asked is None:
        return metric.built_in(outline.metric)
    found = own_metric.find(asked)
    if outline.target.kind not in found.tasks:
        raise UserError(str(found.mismatch(outline.target.kind, np.arange(len(outline.classes)))))
    return found


def of_new_rows(
    outline: Outline, new: NewRows, given: TableOptions, predictions: np.ndarray, threshold: float | None
) -> Scored | None:
    """The scores on the new rows that have a label, or None if none has."""
    options, frame = outline.with_training(given), new.outcomes.frame
    if options.target not in frame or frame[options.target].isna().all():
        return None
    y, notes = _labels(outline, new, frame[options.target], options)
    used, weights = ~np.isnan(y), None
    if options.weight in frame:
        typed = numbers.parsed(frame[options.weight], options, new.outcomes.usual_decimal, outline.features.reading)
        weights = roles.weights(pd.Series(typed, frame.index, name=options.weight))
        roles.refuse(frame[options.weight], np.isnan(weights) & used, "no weight", "Give 0 to leave one out.")
        used &= weights > 0
    elif options.weight:
        notes.append(f"There is no column {options.weight!r}, so every row counts alike.")
    if not used.any():
        raise UserError(" ".join([*notes, "No row has a label that can be scored."]))
    truth = Truth(
        np.nan_to_num(y).astype(int) if outline.classes else y, np.array(outline.constant), new.lists, weights
    )
    truth, main = truth.take(np.flatnonzero(used)), main_metric(outline, given.metric)
    if main and not outline.classes and (mismatch := main.mismatch("regression", truth.y)):
        main, notes = None, [*notes, mismatch]
    return Scored(len(truth.y), of(truth, predictions[used], threshold, main), tuple(notes))


def _labels(outline: Outline, new: NewRows, column: pd.Series, options: TableOptions) -> tuple[np.ndarray, list[str]]:
    """Each row's number or class code, with NaN where it has none, and notes."""
    if not outline.classes:
        labelled, y = numbers.labelled(column)[0], np.full(len(column), np.nan)
        y[labelled] = numbers.parsed(column[labelled], options, new.outcomes.usual_decimal, outline.features.reading)
        return y, []
    known = pd.Index(outline.classes, dtype=object)
    # A class may have a name, such as "NA", that would otherwise count as a gap.
    exact = known.get_indexer(column.astype(object).where(column.notna(), None))
    labels = spelt_as(classes.named(column)[0], known, one_by_one=True)
    codes = np.where(exact >= 0, exact, labels.set_categories(known).codes)
    unseen = labels[(codes < 0) & (labels.codes >= 0)]
    note = f"Left out of the scores, as training had no such label: {len(unseen):,} with {quoted(unseen.unique())}."
    return np.where(codes < 0, np.nan, codes), [note] * bool(len(unseen))
