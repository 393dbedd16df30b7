"""Makes one adapter of several, under one budget."""

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.adapter import Adapter, Context
from harness.data.splits import Split
from harness.toolkit.blending import merit
from harness.toolkit.contexts import on_rows, suited, within
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.validation import folds, sample

FOLDS = 5
#: A handful of weights needs no more rows than this from each fold.
FOLD_ROWS = 10_000


class Ensemble(Adapter):
    """Tunes and fits each member on all rows, and averages them with weights learnt from out-of-fold predictions."""

    #: What `weigh` optimises, which it gets as `context.metric`. None leaves that as it is.
    objective: str | None = None

    @abstractmethod
    def members(self) -> Mapping[str, SklearnAdapter]:
        """New adapters by name. Time that one leaves goes to those after it, so the quickest should come first."""

    @abstractmethod
    def weigh(self, held: np.ndarray, y: np.ndarray, context: Context) -> np.ndarray:
        """Weights that sum to 1, from members by rows by classes. `context.groups` are those of these rows."""

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.fitted = dict(self.members())
        tuned_for = suited(context, y).metric
        self._metric = self.objective or tuned_for
        context = replace(context, budget=0.97 * context.budget, metric=self._metric)
        members = list(self.fitted.values())
        reserved = 0.0
        for done, member in enumerate(members):
            share = (context.seconds_left() - reserved) / (len(members) - done)
            member.spare_fits = FOLDS
            # On a wide table a sample costs nearly as much as all rows, and a share may not pay for both.
            member.first_rows *= 2 if share > 3 else 1
            member.fit(X, y, replace(within(context, share), metric=tuned_for))
            reserved += min(FOLDS * member.fit_seconds, max(0.0, share) / 2)

        rows, held = out_of_fold(members, X, y, context)
        self.weights, self._rows = np.full(len(members), 1 / len(members)), 0
        self._scores: dict[str, float] = {}
        if len(np.unique(y[rows])) > 1:
            self.weights, self._rows = self.weigh(held, y[rows], on_rows(context, rows)), len(rows)
            self._scores = {
                name: abs(merit(tuned_for, y[rows], one)) for name, one in zip(self.fitted, held, strict=True)
            }

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        weighted = zip(self.weights, self.fitted.values(), strict=True)
        return np.sum([weight * member.predict_proba(X) for weight, member in weighted if weight], axis=0)

    def describe(self) -> Mapping[str, Any]:
        members = {name: dict(member.describe()) for name, member in self.fitted.items()}
        trials = []
        for name, member in members.items():
            for trial in member["trials"]:
                trials.append(trial | {"params": {f"{name} {key}": value for key, value in trial["params"].items()}})
            member.update(trials=len(member["trials"]), out_of_fold_score=self._scores.get(name))
        return {
            "model": " + ".join(f"{weight:.2f} {name}" for weight, name in zip(self.weights, members, strict=True)),
            "metric": next((one["metric"] for one in members.values() if one["trials"]), "none (not tuned)"),
            "trials": trials,
            "weights": f"by {self._metric} on {self._rows} rows" if self._rows else "equal: no rows to validate on",
            "members": members,
        }


def out_of_fold(
    members: Sequence[SklearnAdapter], X: pd.DataFrame, y: np.ndarray, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers, and each fitted member's probabilities for them from a model that saw neither them nor their group.

    All members do one fold before any does the next. Folds after the first are left out if time is short.
    """
    rows, held = [np.empty(0, dtype=int)], [np.empty((len(members), 0, y.max() + 1))]
    costs = np.array([member.fit_seconds for member in members])
    for split in folds(y, context.groups, FOLDS, context.seed):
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
