"""Finds out, with a small booster, whether shuffling a dated table would flatter the scores."""

import contextlib
import itertools
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.cache.contents import cache_folder
from harness.cache.provenance import code_fingerprint
from harness.data import roles
from harness.data.resampling.forward import Forward
from harness.data.splits import Split, deal
from harness.data.targets.numbers import Numbers
from harness.data.task import Task
from harness.errors import UserError
from harness.fingerprint import fingerprint
from harness.scoring.metrics.ranking import one_against_rest
from harness.tables.columns import kind_of, spell
from harness.toolkit import validation

#: The most rows, other columns and date columns that are tried, and the fewest rows that could show anything.
_ROWS, _COLUMNS, _DATES, _LEAST_ROWS = 10_000, 50, 3, 200
#: The future is clearly worse if it is so by this many standard errors, and by this much AUC or share of the error.
_ERRORS, _AUC, _SHARE = 3, 0.02, 0.05
#: The files that decide a trial.
_CODE = ("running/drift", "data/**/*", "scoring/metrics/ranking", "tables/columns", "toolkit/validation")
#: Ordering by these sets the old against the young, and not the past against the future.
_BIRTH = re.compile(r"(?i)birth|(?<![a-z])born|(?-i:Born|DOB)|(^|[\W_])(dob|bday)($|[\W_])|geburt|naissance|nacimiento")

#: What is read as a number or a category, but tells a time: 20240131, 202401, 2024-01, 2024Q1, or an ISO date.
_SPELT_DATE = re.compile(
    r"(19|20)\d\d((0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?|[-/](0[1-9]|1[0-2])([-/]\d\d([T ].*)?)?|[- ]?Q[1-4])"
)


class _Score(NamedTuple):
    value: float
    error: float


def refuse_shuffling(task: Task) -> None:
    """Raises a `UserError` if, by one of the task's date columns, the future is clearly harder than shuffled rows."""
    for name, times in itertools.islice(_dated_columns(task), _DATES):
        if os.path.exists(passed := _pass_mark(task, name)):
            continue
        if scores := _shuffled_and_future(task, name, times):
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
        with contextlib.suppress(OSError):
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()


def _pass_mark(task: Task, date: str) -> Path:
    """The file that spares later commands the trial of this column, which takes longer than reusing a whole run."""
    code = code_fingerprint(_CODE)
    rows = task.labels_fingerprint, task.features_fingerprint, task.rows.fingerprint("groups", "copies")
    return cache_folder() / "shuffled" / fingerprint(code, version("scikit-learn"), rows, task.target.kind, date)


def _dated_columns(task: Task) -> Iterator[tuple[str, np.ndarray]]:
    """The columns that could order the rows, with their times: dates, and then those that only spell dates."""
    first = task.X.iloc[:20].bfill().iloc[0]
    spelling = [name for name, value in first.items() if name not in task.dates and _SPELT_DATE.fullmatch(spell(value))]
    for name in (*task.dates, *spelling):
        column = task.X[name]
        if _BIRTH.search(task.origins[name]) or (filled := column.notna().to_numpy()).mean() < 0.8:
            continue
        if name in task.dates:
            yield name, column.to_numpy()
        elif all(_SPELT_DATE.fullmatch(spell(value)) for value in column[filled].unique()):
            times = np.full(len(column), np.nan)
            try:
                times[filled] = roles.times(column[filled])
            except UserError:
                continue
            yield name, times


def _shuffled_and_future(task: Task, date: str, times: np.ndarray) -> tuple[_Score, _Score] | None:
    """The probe's scores on a sample of the rows, or None if they cannot be split by this date."""
    dated = np.flatnonzero(~np.isnan(times))
    rows = replace(task.rows, times=times).take(np.random.RandomState(0).permutation(dated)[:_ROWS])
    if len(rows.y) < _LEAST_ROWS:
        return None
    y = _commonest(rows.y) if task.target.classes else rows.y
    # Split as numbers, since a class that only the latest rows have is drift, and no reason to give up.
    way = Forward(replace(task, rows=rows, target=Numbers()), 0, 0.2, "")
    try:
        future = [way.split(repeat) for repeat in range(way.repeats(3))]
    except UserError:
        return None
    whole = rows.groups if rows.groups is not None else np.arange(len(y)) if rows.copies is None else rows.copies
    strata = task.target.strata(y)
    fold = deal(strata, whole, np.arange(3), np.bincount(strata), seed=0)[whole]
    shuffled = [Split(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in np.unique(fold)]
    X = _numbers(rows.X.assign(**{date: rows.times}), date)
    return _score(X, y, whole, shuffled), _score(X, y, whole, future)


def _commonest(y: np.ndarray) -> np.ndarray:
    """New codes, in which the classes past the four commonest, and those under 1% of the rows, join the last."""
    counts = np.bincount(y)
    ranks = (-counts).argsort(kind="stable").argsort()
    return np.minimum(ranks, np.clip((counts >= len(y) / 100).sum() - 1, 1, 4))[y]


def _numbers(X: pd.DataFrame, date: str) -> np.ndarray:
    names = dict.fromkeys([date, *[name for name, column in X.items() if kind_of(column) != "text"][:_COLUMNS]])
    columns = [X[name].cat.codes if kind_of(X[name]) == "category" else X[name] for name in names]
    return np.nan_to_num(np.column_stack(columns).astype(float), nan=-1e30)


def _score(X: np.ndarray, y: np.ndarray, groups: np.ndarray, splits: list[Split]) -> _Score:
    """The mean over the splits of the AUC or of the MAE, with its standard error."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from threadpoolctl import threadpool_limits

    settings = {"max_iter": 30, "learning_rate": 0.15, "max_leaf_nodes": 15, "early_stopping": False, "random_state": 0}
    found = []
    # On a busy machine, the booster's threads wait for each other far longer than they work.
    with threadpool_limits(1):
        for split in (split for split in splits if np.ptp(y[split.test]) and np.ptp(y[split.train])):
            train, test = split.train, split.test
            if y.dtype.kind == "f":
                model = HistGradientBoostingRegressor(**settings).fit(X[train], y[train])
                found.append(_mae(np.abs(model.predict(X[test]) - y[test]), groups[test]))
                continue
            model = HistGradientBoostingClassifier(**settings).fit(X[train], y[train])
            probabilities = np.zeros((len(test), y.max() + 1))
            probabilities[:, model.classes_] = model.predict_proba(X[test])
            columns = one_against_rest(y[test], probabilities)
            found.append(_Score(*np.mean([_auc(*one, groups[test]) for one in columns], axis=0)))
    values, errors = np.reshape(found or [_Score(np.nan, np.nan)], (-1, 2)).T
    return _Score(values.mean(), np.linalg.norm(errors) / len(errors))


def _auc(positive: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> _Score:
    """An AUC, with the larger of its standard errors by Hanley and McNeil and, for whole groups, by DeLong."""
    hits, others = positive.sum(), (~positive).sum()
    found = validation.score("auc", positive.astype(int), np.column_stack([1 - scores, scores]))
    auc = found.value
    among = (hits - 1) * (auc / (2 - auc) - auc**2) + (others - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    by_rows = np.sqrt(max(auc * (1 - auc) + among, 0) / (hits * others))
    return _Score(auc, max(by_rows, _group_error(found.influence, groups)))


def _mae(errors: np.ndarray, groups: np.ndarray) -> _Score:
    by_rows = errors.std() / np.sqrt(len(errors))
    return _Score(errors.mean(), max(by_rows, _group_error((errors - errors.mean()) / len(errors), groups)))


def _group_error(influences: np.ndarray, groups: np.ndarray) -> float:
    """A score's standard error from how far each row moves it, where the rows of a group are not independent."""
    sums = np.bincount(pd.factorize(groups)[0], influences)
    return float(np.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)))
