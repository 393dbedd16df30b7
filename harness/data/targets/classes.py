"""A target of two or more classes, and how labels become their codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.data.targets.target import Encoded, Target, unlabelled_note
from harness.errors import UserError, unknown
from harness.tables import parsing
from harness.tables.columns import as_category, quoted, spell
from harness.tables.limits import MAX_CLASSES

# Fewer than among numbers: "none" and "unknown" are common names of real classes.
_GAPS = {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"}
_REMEDY = "Choose another target or, if it holds amounts, give --task regression."


@dataclass(frozen=True)
class Classes(Target):
    """A classification target. With two classes, the positive one is the second."""

    classes: tuple[str, ...]
    fallback = True
    recorded = ("kappa", "kappa_argmax", "auc", "map", "logloss")
    shown = ("kappa", "auc", "map")

    @classmethod
    def encode(cls, labels: pd.Series, positive: Any, task: str | None) -> Encoded:
        return _encode(labels, positive)

    @property
    def kind(self) -> str:
        return "binary" if len(self.classes) == 2 else "multiclass"

    def main_metric(self, has_lists: bool) -> str:
        return "map" if has_lists else "auc" if self.kind == "binary" else "kappa"

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def constant(self, y: np.ndarray, weights: np.ndarray | None = None, objective: str = "") -> np.ndarray:
        counts = np.bincount(y, weights)
        return counts / counts.sum()

    def unseen(self, y: np.ndarray) -> list[str]:
        return [self.classes[code] for code in np.flatnonzero(np.bincount(y, minlength=len(self.classes)) == 0)]

    def fault(self, predictions: np.ndarray, rows: int) -> str | None:
        if predictions.shape != (shape := (rows, len(self.classes))):
            if predictions.size == rows and np.isin(predictions, range(len(self.classes))).all():
                return "hard labels instead of one column of probabilities per class"
            return f"the wrong shape: {predictions.shape} instead of {shape}"
        if unusable := int((~np.isfinite(predictions)).any(axis=1).sum()):
            return f"NaN or infinity in {unusable} of {rows} rows"
        if unusable := int((abs(predictions.sum(axis=1) - 1) > 1e-3).sum()):
            return f"rows that do not sum to 1 ({unusable} of {rows})"
        return "negative probabilities" if predictions.min() < -1e-6 else None


def named(labels: pd.Series) -> tuple[pd.Categorical, list[str]]:
    """Each row's class, and the spellings that were taken for a gap. A `category` column is taken at its word."""
    category = as_category(labels)
    names = pd.Series(category.categories, dtype="string[pyarrow]")
    gap = (names.str.strip() == "").to_numpy(dtype=bool)
    if not isinstance(labels.dtype, pd.CategoricalDtype):
        names = names.str.strip().str.replace(r"^([+-]?\d+)[.,]0{1,2}$", r"\1", regex=True)
        gap = names.str.lower().isin(_GAPS).to_numpy(dtype=bool)
        wider = parsing.gaps(names)
        if (~wider).sum() > 1 and parsing.matches(names[~wider], r"[+-]?\d+").all():
            gap = wider
    codes, classes = pd.factorize(names.mask(gap), sort=True)
    result = pd.Categorical.from_codes(np.append(codes, -1)[category.codes], classes.astype(object))
    return result, [name for name in names[gap] if name]


def _encode(labels: pd.Series, positive: Any) -> Encoded:
    declared = isinstance(labels.dtype, pd.CategoricalDtype)
    category, gaps = named(labels)
    counts = category.value_counts().to_dict()
    classes = list(category.categories)
    rows = sum(counts.values())
    if not rows:
        raise UserError("The target is empty in every row.")
    if len(classes) == 1:
        raise UserError(f"The target has a single class, {classes[0]!r}. Classification needs at least two.")

    names = pd.Series(classes, dtype="string[pyarrow]")
    values = parsing.under_either_mark(names)
    if not np.isnan(values).any():
        classes = [classes[i] for i in np.argsort(values, kind="stable")]
    if len(classes) > MAX_CLASSES:
        raise UserError(f"The target has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. {_REMEDY}")
    if len(classes) > max(rows / 2, 2):
        raise UserError(f"The target looks continuous or like an id: {len(classes)} values in {rows} rows. {_REMEDY}")

    # The test file of UCI's adult data ends each label with a full stop.
    bare = names.str.strip(" .,;'\"")
    if not declared and (twins := bare.duplicated(keep=False) & (bare != "") & np.isnan(values)).any():
        raise UserError(
            f"The labels {quoted(names[twins])} differ only by punctuation. Spell each class one way or, if they are "
            "separate classes, give the target the kind 'category'."
        )

    notes, warnings = unlabelled_note(category.codes >= 0, f" (empty, or {quoted(gaps)})" if gaps else ""), []
    if lone := [name for name in classes if counts[name] == 1]:
        if len(classes) - len(lone) < 2:
            raise UserError(f"Class {quoted(lone)} has a single row, so it cannot be both learnt and tested. Add rows.")
        warnings.append(f"Classes with a single row, which are never tested: {quoted(lone)}.")
    if (twins := names.str.lower().duplicated(keep=False)).any():
        warnings.append(f"Labels that differ only by case count as separate classes: {quoted(names[twins])}.")
    if len(classes) == 2:
        chosen = _default_positive(classes, counts) if positive is None else _find(positive, classes)
        classes.sort(key=lambda name: name == chosen)
    elif positive is not None:
        raise UserError(f"A positive class needs two classes, but the target has {len(classes)}: {quoted(classes)}.")
    codes = category.reorder_categories(classes).codes.astype(np.int64)
    return Encoded(Classes(tuple(classes)), codes >= 0, codes[codes >= 0], notes, warnings)


def _default_positive(classes: list[str], counts: dict[str, int]) -> str:
    folded = {name.lower().removeprefix("+"): name for name in classes}
    for no, yes in (("0", "1"), ("-1", "1"), ("false", "true")):
        if folded.keys() == {no, yes}:
            return folded[yes]
    return min(reversed(classes), key=counts.__getitem__)


def _find(positive: Any, classes: list[str]) -> str:
    wanted = spell(positive)
    if wanted in classes:
        return wanted
    alike = [name for name in classes if name.lower() == wanted.lower().removesuffix(".0")]
    if len(alike) != 1:
        raise unknown("positive class", wanted, classes)
    return alike[0]
