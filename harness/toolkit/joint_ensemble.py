"""An ensemble of classifiers that are calibrated, and tuned and selected together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from harness.adapter import Adapter, Context
from harness.toolkit.blending import merit
from harness.toolkit.calibration import Calibration, logs_of
from harness.toolkit.contexts import suited, take, with_slack
from harness.toolkit.ensemble import describe_members, fit_members, out_of_fold
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.joint_search import JointSearch
from harness.toolkit.models import cut_short
from harness.toolkit.selection import Blend, Candidate, Selector
from harness.toolkit.validation import sample

#: No time is set aside for blending the members as they are, so it takes no more rows times classes than this.
BLEND_PROBABILITIES = 100_000


@dataclass(frozen=True, eq=False)
class Part:
    """One of the models of a blend."""

    member: str
    weight: float
    fitted: SklearnAdapter
    calibration: Calibration

    def logs(self, X: pd.DataFrame) -> np.ndarray:
        return self.weight * self.calibration(logs_of(self.fitted.predict_proba(X)))


class JointEnsemble(Adapter):
    """Averages the calibrated log-probabilities of several settings of each member.

    `members` are new adapters by name, the quickest first. The blend is selected in `steps` by `objective`, a metric of
    `blending.merit`, or else by `context.metric`.
    """

    def __init__(self, members: Mapping[str, SklearnAdapter], objective: str | None = None, steps: int = 25) -> None:
        self.members, self.objective, self.steps = members, objective, steps

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        context = with_slack(suited(context, y))
        members = list(self.members.values())
        fit_members(members, X, y, context, leave_open=True)
        searches = [member.open_search for member in members if member.open_search]
        self._joint = "none: not every member could search on all rows and folds"
        self.parts = [Part(name, 1 / len(members), one, Calibration()) for name, one in self.members.items()]
        self.calibration = Calibration()
        self._basis: str | None = None
        self._scores: dict[str, float] = {}
        with threadpool_limits(context.cores):
            if len(searches) == len(members):
                self._fit_jointly(self._selector(y, searches[0].rows, context), y, context)
            else:
                self._blend_as_fitted(X, y, context)
        for member in members:
            # It holds the training rows, which do not belong in a saved model.
            member.open_search = None

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return softmax(self.calibration(np.asarray(sum(part.logs(X) for part in self.parts))), axis=1)

    @property
    def weights(self) -> list[float]:
        """Each member's share of the blend, over all of its settings."""
        return [sum(part.weight for part in self.parts if part.member == name) for name in self.members]

    def describe(self) -> Mapping[str, Any]:
        return {
            **describe_members(self.members, self.weights, self._basis, self._scores),
            "blend": [f"{part.weight:.2f} {part.fitted.describe()['model']}" for part in self.parts],
            "joint_tuning": self._joint,
        }

    def _selector(self, y: np.ndarray, rows: np.ndarray, context: Context) -> Selector:
        return Selector(self.objective or context.metric, y[rows], take(context.weights, rows), self.steps)

    def _blend_as_fitted(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        members = list(self.members.values())
        rows, held = out_of_fold(members, X, y, context)
        if len(np.unique(y[rows])) > 1:
            kept = sample(y[rows], BLEND_PROBABILITIES // held.shape[2], context.seed)
            selector = self._selector(y, rows[kept], context)
            own = [selector.candidate(name, {}, one[kept]) for name, one in zip(self.members, held, strict=True)]
            self._adopt(selector.select(own), dict(zip(own, members, strict=True)), selector, own, context)

    def _fit_jointly(self, selector: Selector, y: np.ndarray, context: Context) -> None:
        search = JointSearch(self.members, selector, y, context)
        search.recall()
        stopped = search.run()
        self._joint = f"{search.trials.total()} trials; stopped: {stopped}"
        blend, fitted = search.blend, {one: self.members[one.member] for one in search.fitted}
        for candidate in sorted(blend.weights, key=blend.weights.__getitem__, reverse=True):
            if candidate not in fitted and candidate.seconds < context.seconds_left():
                variant = self.members[candidate.member].variant(candidate.params, y, context)
                if not cut_short(variant.model):
                    fitted[candidate] = variant
        if not blend.weights.keys() <= fitted.keys():
            self._joint += "; selected again without the models whose fits ran out of time"
            blend = selector.select(list(fitted))
        self._adopt(blend, fitted, selector, search.fitted, context)

    def _adopt(
        self,
        blend: Blend,
        fitted: Mapping[Candidate, SklearnAdapter],
        selector: Selector,
        own: Sequence[Candidate],
        context: Context,
    ) -> None:
        """Makes the blend the model. `own` are the settings that the members chose alone."""
        self.parts = [Part(one.member, weight, fitted[one], one.calibration) for one, weight in blend.weights.items()]
        # A mean of calibrated models is less sure than it may be.
        self.calibration = selector.calibration(blend.logs)
        self._basis = f"by {selector.metric} on {len(selector.y)} rows"
        for one in own:
            probabilities = softmax(one.logs, axis=1)
            self._scores[one.member] = abs(merit(context.metric, selector.y, probabilities, selector.row_weights))
