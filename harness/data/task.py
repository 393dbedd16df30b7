"""Checks a dataset and brings it into the one form that every adapter gets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.errors import UserError, unknown
from harness.fingerprint import fingerprint
from harness.scoring import METRICS


@dataclass(frozen=True, eq=False)
class Task:
    """A checked dataset, with labels, groups, lists and copies as integer codes."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    #: The label of each code.
    classes: tuple[str, ...]
    metric: str
    groups: np.ndarray | None
    lists: np.ndarray | None
    #: Identical rows, where there are some and a split should keep them together.
    copies: np.ndarray | None
    side: pd.DataFrame | None
    roles: Mapping[str, str]
    truth: np.ndarray | None
    source: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def kept_whole(self, split: str) -> np.ndarray | None:
        """The groups that a split of this kind ("grouped" or "random") must not cut."""
        return self.groups if self.groups is not None or split == "random" else self.copies

    @cached_property
    def labels_fingerprint(self) -> str:
        """Of all that decides a score, apart from the split and the predictions."""
        return fingerprint(self.y.tobytes(), b"" if self.lists is None else self.lists.tobytes())

    @cached_property
    def features_fingerprint(self) -> str:
        """Of all else that an adapter is given."""
        return fingerprint(_frame_fingerprint(self.X), _frame_fingerprint(self.side), dict(self.roles))


def prepare(name: str, dataset: Dataset) -> Task:
    """Raises a `UserError` if the dataset is no classification task."""
    labels = pd.Series(np.asarray(dataset.y))
    known = labels.notna().to_numpy()
    X = dataset.X[known].reset_index(drop=True)
    classes, y = _encode_labels(labels[known], dataset.positive)

    def codes(values: Any) -> np.ndarray | None:
        return None if values is None else pd.factorize(np.asarray(values)[known])[0]

    names = dict(zip(X.columns, (re.sub(r"\W", "_", str(column)) for column in X.columns), strict=True))
    lists = codes(dataset.lists)
    groups = lists if dataset.groups is None else codes(dataset.groups)
    copies = None
    if groups is None:
        copies = codes(dataset.copies)
        if copies is None:
            copies = pd.factorize(pd.util.hash_pandas_object(X, index=False))[0]
        if not len(y) / 2 <= copies.max() + 1 < len(y):
            copies = None
    metric = dataset.metric or ("map" if lists is not None else "auc" if len(classes) == 2 else "kappa")
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    return Task(
        name=name,
        X=X.rename(columns=names),
        y=y,
        classes=classes,
        metric=metric,
        groups=groups,
        lists=lists,
        copies=copies,
        side=None if dataset.side is None else dataset.side[known].reset_index(drop=True),
        roles={names[column]: role for column, role in dataset.roles.items()},
        truth=None if dataset.truth is None else np.asarray(dataset.truth)[known],
        source=dataset.source,
        notes=dataset.notes,
        warnings=dataset.warnings,
    )


def _encode_labels(labels: pd.Series, positive: Any) -> tuple[tuple[str, ...], np.ndarray]:
    classes = sorted(labels.unique())
    if len(classes) < 2:
        raise UserError("The target has fewer than two classes.")
    if positive is not None:
        classes.sort(key=lambda label: label == positive)
    return tuple(map(str, classes)), pd.Categorical(labels, classes).codes.astype(np.int64)


def _frame_fingerprint(frame: pd.DataFrame | None) -> str:
    if frame is None:
        return ""
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return fingerprint(list(frame.columns), [str(dtype) for dtype in frame.dtypes], rows.tobytes())
