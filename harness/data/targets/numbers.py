"""A continuous target, and how to tell one from classes that are numbered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.data.splits import number_strata
from harness.data.targets.target import Encoded, Target, unlabelled_note
from harness.errors import UserError
from harness.scoring.metrics.errors import best_constant
from harness.tables import parsing
from harness.tables.columns import as_category, canonical
from harness.tables.kinds import Reading, assign_kinds
from harness.tables.limits import MAX_CLASSES
from harness.tables.options import TableOptions

#: Frameworks hold the target in 32-bit floats.
_LARGEST = 1e30
#: Among fewer amounts than this, the last may be the sum of the others by chance.
_LEAST_ADDED = 5
_NO_OPTIONS = TableOptions()


@dataclass(frozen=True)
class Numbers(Target):
    """A regression target."""

    recorded = shown = ("rmse", "mae", "r2")

    @classmethod
    def encode(cls, labels: pd.Series, positive: Any, task: str | None) -> Encoded | None:
        if not is_continuous(labels, positive, task):
            return None
        values = parsed(labels)
        y = values[known := ~np.isnan(values)]
        if not len(y):
            raise UserError("The target is empty in every row.")
        if not np.ptp(y):
            raise UserError(f"The target is {y[0]:g} in every row, so there is nothing to learn.")
        return Encoded(cls(), known, y, unlabelled_note(known), [])

    @property
    def kind(self) -> str:
        return "regression"

    def main_metric(self, has_lists: bool) -> str:
        return "rmse"

    def strata(self, y: np.ndarray) -> np.ndarray:
        return number_strata(y)

    def constant(self, y: np.ndarray, weights: np.ndarray | None = None, objective: str = "") -> np.ndarray:
        return np.asarray(best_constant(objective, y, weights))

    def shaped(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0] if predictions.shape[1:] == (1,) else predictions

    def fault(self, predictions: np.ndarray, rows: int) -> str | None:
        if predictions.shape != (rows,):
            return f"the wrong shape: {predictions.shape} instead of {(rows,)}"
        if unusable := int((~(np.abs(predictions) < _LARGEST**2)).sum()):
            return f"NaN or infinity in {unusable} of {rows} rows"
        return None


def is_continuous(labels: pd.Series, positive: Any, task: str | None) -> bool:
    """Whether the labels are amounts, and not classes. Raises a `UserError` if they could be either."""
    if task == "regression" and positive is not None:
        raise UserError("A regression has no positive class. Leave out --positive.")
    if task or positive is not None or isinstance(labels.dtype, pd.CategoricalDtype):
        return task == "regression"
    readings, filled = _readings(labels)
    rough = np.fmin.reduce(readings)[filled]
    values, counts = np.unique(rough[~np.isnan(rough)], return_counts=True)
    # A few stray words among many numbers are mistakes, which `parsed` names.
    if len(values) <= 2 or (np.isnan(rough).any() and (len(values) <= 20 or np.isnan(rough).mean() > 0.2)):
        return False
    if (verdict := _by_values(values, counts)) is None:
        raise UserError(
            f"The target could be classes or amounts: it has {len(values):,} distinct numbers from {values[0]:g} to "
            f"{values[-1]:g}. Give --task classification or --task regression."
        )
    return verdict


def labelled(labels: pd.Series) -> tuple[np.ndarray, bool]:
    """Which rows have an amount, and whether the last one is left out for being the total of the others."""
    readings, filled = _readings(labels)
    if np.count_nonzero(np.nan_to_num(readings).any(axis=0)) <= _LEAST_ADDED:
        return filled, False
    last, others = readings[:, filled][:, -1], readings[:, filled][:, :-1]
    total = (np.isclose(last, others.sum(axis=1), rtol=1e-4, atol=0) & (abs(last) > abs(others).max(axis=1))).any()
    filled[np.flatnonzero(filled)[-1]] = not total
    return filled, bool(total)


def parsed(
    labels: pd.Series,
    options: TableOptions = _NO_OPTIONS,
    usual_decimal: str | None = ".",
    known: Reading | None = None,
) -> np.ndarray:
    """The labels as floats, with NaN for a gap. They are read as the other numbers of their table were."""
    name = str(labels.name or "target")
    if labels.dtype.kind in "mM":
        raise UserError("The target holds dates or spans of time. Convert it to numbers, such as days.")
    options = replace(options, target=name, kinds={name: "numeric"})
    typed = assign_kinds(labels.to_frame(name), options, usual_decimal, known)[0]
    values = typed[name].to_numpy(np.float64, na_value=np.nan)
    if (huge := np.abs(values) > _LARGEST).any():
        raise UserError(f"The target holds {values[huge][0]:g}, and the limit is ±{_LARGEST:g}. Correct such cells.")
    return values


def _readings(labels: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The labels as numbers under each decimal mark, with NaN for others, and which labels are no gap."""
    if labels.dtype.kind in "biuf":
        return canonical(labels).astype(np.float64)[None], labels.notna().to_numpy(dtype=bool, copy=True)
    if plain := parsing.plain(labels):
        return plain[0][None], ~np.isnan(plain[0])
    category = as_category(labels)
    names = pd.Series([*category.categories, ""], dtype="string[pyarrow]").str.strip()
    filled = ~parsing.gaps(names)
    return np.array([parsing.numbers(names, mark)[category.codes] for mark in ".,"]), filled[category.codes]


def _by_values(values: np.ndarray, counts: np.ndarray) -> bool | None:
    """Whether these sorted distinct numbers with these counts are amounts, or None if that is open."""
    if (values != values.round()).any():
        return True if len(values) > 10 else None
    if len(values) > min(MAX_CLASSES, max(counts.sum() / 2, 4)):
        return True
    if len(values) > 20 and not (values[0] in (0, 1) and np.ptp(values) < 1.1 * len(values)):
        return True
    if len(values) <= 4 or counts.max() <= 3 * counts.min():
        return False
    # The counts of a rating, or of a number of things, rise to one peak and fall again.
    one_peak = np.abs(np.diff(counts, prepend=0, append=0)).sum() <= 2.2 * counts.max()
    return None if one_peak or len(values) > 20 else False
