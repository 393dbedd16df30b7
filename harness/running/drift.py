"""Finds out, with a small booster, whether shuffling a dated table would flatter the scores."""

import re
import shlex
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.data.resampling.forward import Forward
from harness.data.splits import Split, deal
from harness.data.task import Task
from harness.errors import UserError
from harness.scoring.metrics.ranking import one_against_rest
from harness.tables.columns import kind_of

#: The most rows, other columns and date columns that are tried, and the fewest rows that could show anything.
_ROWS, _COLUMNS, _DATES, _LEAST_ROWS = 10_000, 50, 3, 200
#: The future is clearly worse if it is so by this many standard errors, and by this much AUC or share of the error.
_ERRORS, _AUC, _SHARE = 3, 0.02, 0.05
#: Ordering by these sets the old against the young, and not the past against the future.
_BIRTH = re.compile(r"(?i)birth|born|(^|[\W_])(dob|bday)($|[\W_])|geburt|naissance|nacimiento")


class _Score(NamedTuple):
    value: float
    error: float


def refuse_shuffling(task: Task) -> None:
    """Raises a `UserError` if, by one of the task's date columns, the future is clearly harder than shuffled rows."""
    dated = [name for name in task.dates if not _BIRTH.search(task.origins[name])]
    for name in [name for name in dated if task.X[name].notna().mean() >= 0.8][:_DATES]:
        if scores := _shuffled_and_future(task, name):
            shuffled, future = scores
            regression = not task.target.classes
            loss = future.value - shuffled.value if regression else shuffled.value - future.value
            least = _SHARE * shuffled.value if regression else _AUC
            if loss > max(least, _ERRORS * np.hypot(shuffled.error, future.error)):
                label, form = ("an MAE", ".4g") if regression else ("an AUC", ".2f")
                raise UserError(
                    f"{task.name}: Shuffling this table would flatter the scores. A quick model has {label} of "
                    f"{shuffled.value:{form}} on shuffled rows, but {future.value:{form}} on the future by "
                    f"{task.origins[name]!r}. Give --time {shlex.quote(task.origins[name])} to test on the future, "
                    "or --split grouped to shuffle all the same."
                )


def _shuffled_and_future(task: Task, date: str) -> tuple[_Score, _Score] | None:
    """The probe's scores on a sample of the rows, or None if they cannot be split by this date."""
    dated = np.flatnonzero(task.X[date].notna())
    rows = task.rows.take(np.random.RandomState(0).permutation(dated)[:_ROWS])
    if len(rows.y) < _LEAST_ROWS:
        return None
    # A class that is too rare to score, or that comes late, must not keep the others from being tried.
    y = rows.y if not task.target.classes else _commonest(rows.y)
    plain = replace(task.target, classes=("",) * (y.max() + 1)) if task.target.classes else task.target  # type: ignore[type-var]
    way = Forward(replace(task, rows=replace(rows, y=y, times=rows.X[date].to_numpy()), target=plain), 0, 0.2, "")
    try:
        future = [way.split(repeat) for repeat in range(way.repeats(3))]
    except UserError:
        return None
    whole = rows.groups if rows.groups is not None else np.arange(len(y)) if rows.copies is None else rows.copies
    strata = plain.strata(y)
    fold = deal(strata, whole, np.arange(3), np.bincount(strata), seed=0)[whole]
    shuffled = [Split(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in np.unique(fold)]
    X = _numbers(rows.X, date)
    return _score(X, y, shuffled), _score(X, y, future)


def _commonest(y: np.ndarray) -> np.ndarray:
    """New codes, in which the classes past the four commonest, and those under 1% of the rows, join the last."""
    counts = np.bincount(y)
    ranks = (-counts).argsort(kind="stable").argsort()
    return np.minimum(ranks, np.clip((counts >= len(y) / 100).sum() - 1, 1, 4))[y]


def _numbers(X: pd.DataFrame, date: str) -> np.ndarray:
    names = dict.fromkeys([date, *[name for name, column in X.items() if kind_of(column) != "text"][:_COLUMNS]])
    columns = [X[name].cat.codes if kind_of(X[name]) == "category" else X[name] for name in names]
    return np.nan_to_num(np.column_stack(columns).astype(float), nan=-1e30)


def _score(X: np.ndarray, y: np.ndarray, splits: list[Split]) -> _Score:
    """The mean over the splits of the AUC or of the MAE, with its standard error."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.metrics import roc_auc_score
    from threadpoolctl import threadpool_limits

    settings = {"max_iter": 30, "learning_rate": 0.15, "max_leaf_nodes": 15, "early_stopping": False, "random_state": 0}
    found = []
    # On a busy machine, the booster's threads wait for each other far longer than they work.
    with threadpool_limits(1):
        for split in (split for split in splits if np.ptp(y[split.test]) and np.ptp(y[split.train])):
            train, test = split.train, split.test
            if y.dtype.kind == "f":
                model = HistGradientBoostingRegressor(**settings).fit(X[train], y[train])
                errors = np.abs(model.predict(X[test]) - y[test])
                found.append(_Score(errors.mean(), errors.std() / np.sqrt(len(test))))
                continue
            model = HistGradientBoostingClassifier(**settings).fit(X[train], y[train])
            probabilities = np.zeros((len(test), y.max() + 1))
            probabilities[:, model.classes_] = model.predict_proba(X[test])
            columns = one_against_rest(y[test], probabilities)
            found.append(_Score(*np.mean([_with_error(roc_auc_score(*one), one[0]) for one in columns], axis=0)))
    values, errors = np.reshape(found or [_Score(np.nan, np.nan)], (-1, 2)).T
    return _Score(values.mean(), np.linalg.norm(errors) / len(errors))


def _with_error(auc: float, positive: np.ndarray) -> tuple[float, float]:
    """An AUC, and its standard error by Hanley and McNeil."""
    hits, others = positive.sum(), (~positive).sum()
    among = (hits - 1) * (auc / (2 - auc) - auc**2) + (others - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    return auc, float(np.sqrt((auc * (1 - auc) + among) / (hits * others)))
