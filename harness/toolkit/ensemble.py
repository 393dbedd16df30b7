"""Makes one adapter of several, under one budget."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.adapter import Adapter, Context
from harness.data.splits import Split
from harness.toolkit.blending import merit
from harness.toolkit.contexts import on_rows, suited, with_slack, within
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.validation import folds, is_continuous, sample

FOLDS = 5
#: A handful of weights needs no more rows than this from each fold.
FOLD_ROWS = 10_000


class Ensemble(Adapter):
    """Tunes and fits each member on all rows, and averages them with weights learnt from out-of-fold predictions."""

    #: What `weigh` optimises on classes, which it gets as `context.metric`. None leaves that as it is.
    objective: str | None = None

    @abstractmethod
    def members(self) -> Mapping[str, SklearnAdapter]:
        """New adapters by name. Time that one leaves goes to those after it, so the quickest should come first."""

    @abstractmethod
    def weigh(self, held: np.ndarray, y: np.ndarray, context: Context) -> np.ndarray:
        """Weights that sum to 1, from members by rows, and by classes if any. The context is that of these rows."""

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.fitted = dict(self.members())
        context = suited(context, y)
        tuned_for = context.metric
        self._metric = tuned_for if is_continuous(y) else self.objective or tuned_for
        context = replace(with_slack(context), metric=self._metric)
        members = list(self.fitted.values())
        fit_members(members, X, y, replace(context, metric=tuned_for))
        rows, held = out_of_fold(members, X, y, context)
        self.weights, self._rows = np.full(len(members), 1 / len(members)), 0
        self._scores: dict[str, float] = {}
        if len(np.unique(y[rows])) > 1:
            part = on_rows(context, rows)
            self.weights, self._rows = self.weigh(held, y[rows], part), len(rows)
            for name, one in zip(self.fitted, held, strict=True):
                self._scores[name] = abs(merit(tuned_for, y[rows], one, part.weights))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._average(lambda member: member.predict_proba(X))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._average(lambda member: member.predict(X))

    def _average(self, predict: Callable[[SklearnAdapter], np.ndarray]) -> np.ndarray:
        weighted = zip(self.weights, self.fitted.values(), strict=True)
        return np.sum([weight * predict(member) for weight, member in weighted if weight], axis=0)

    def describe(self) -> Mapping[str, Any]:
        basis = f"by {self._metric} on {self._rows} rows" if self._rows else None
        return describe_members(self.fitted, self.weights, basis, self._scores)


def fit_members(
    members: Sequence[SklearnAdapter], X: pd.DataFrame, y: np.ndarray, context: Context, leave_open: bool = False
) -> None:
    """Tunes and fits each member in an equal share of the time left, and leaves time for `out_of_fold`.

    With `leave_open`, their searches are left open, up to the first member that cannot afford that.
    """
    reserved = 0.0
    for done, member in enumerate(members):
        share = (context.seconds_left() - reserved) / (len(members) - done)
        member.spare_fits = FOLDS
        # A member is weighed by its models' own probabilities, and so has to predict with those.
        member.calibrates = False
        member.leaves_search_open = leave_open and all(earlier.open_search for earlier in members[:done])
        # On a wide table a sample costs nearly as much as all rows, and a share may not pay for both.
        member.first_rows *= 2 if share > 3 else 1
        member.fit(X, y, within(context, share))
        reserved += min(FOLDS * member.fit_seconds, max(0.0, share) / 2)


def describe_members(
    fitted: Mapping[str, SklearnAdapter], weights: Iterable[float], basis: str | None, scores: Mapping[str, float]
) -> dict[str, Any]:
    """An ensemble's description, from its members' weights, what those rest on, and their out-of-fold scores."""
    members = {name: dict(member.describe()) for name, member in fitted.items()}
    trials = []
    for name, member in members.items():
        for trial in member["trials"]:
            trials.append(trial | {"params": {f"{name} {key}": value for key, value in trial["params"].items()}})
        member.update(trials=len(member["trials"]), out_of_fold_score=scores.get(name))
    return {
        "model": " + ".join(f"{weight:.2f} {name}" for weight, name in zip(weights, members, strict=True)),
        "metric": next((one["metric"] for one in members.values() if one["trials"]), "none (not tuned)"),
        "trials": trials,
        "weights": basis or "equal: no rows to validate on",
        "members": members,
        **jointly_weighted(members.values()),
    }


def jointly_weighted(descriptions: Iterable[Mapping[str, Any]]) -> dict[str, bool]:
    """The `weighted` entry of an adapter with these members: true if all used the rows' weights, absent without any."""
    used = [description["weighted"] for description in descriptions if "weighted" in description]
    return {"weighted": all(used)} if used else {}


def out_of_fold(
    members: Sequence[SklearnAdapter], X: pd.DataFrame, y: np.ndarray, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers, and each fitted member's predictions for them from a model that saw neither them nor their group.

    With `context.times`, that model saw only earlier rows. All members do one fold before any does the next. Folds
    after the first are left out if time is short.
    """
    shape = (len(members), 0) if is_continuous(y) else (len(members), 0, y.max() + 1)
    rows, held = [np.empty(0, dtype=int)], [np.empty(shape)]
    costs = np.array([member.fit_seconds for member in members])
    for split in folds(y, context.groups, FOLDS, context.seed, context.times):
        started = time.monotonic()
        split = Split(split.train, split.test[sample(y[split.test], FOLD_ROWS, context.seed)])
        shares = costs / costs[::-1].cumsum()[::-1]
        fold = [
            member.held_out(X, y, split, within(context, share * context.seconds_left()))
            for member, share in zip(members, shares, strict=True)
        ]
        rows.append(split.test)
        held.append(np.stack(fold))
        if context.seconds_left() < 1.1 * (time.monotonic() - started):
            break
    return np.concatenate(rows), np.concatenate(held, axis=1)
