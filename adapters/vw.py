"""Vowpal Wabbit's online logistic regression on n-grams and crosses, bagged."""

# /// script
# dependencies = ["vowpalwabbit>=9.10"]
# tool.harness.install = false
# ///

import time
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from optuna.distributions import FloatDistribution, IntDistribution
from sklearn.utils import check_scalar

from harness import Adapter, Context
from harness.adapters.learners.wabbit import Lines, Wabbit
from harness.adapters.support import recipe_steps as steps
from harness.toolkit.contexts import groups_of, on_rows, portion
from harness.toolkit.growth import grow
from harness.toolkit.tuning import Fold, tune
from harness.toolkit.validation import is_telling, sample, validation_split

SPACE = {
    "weight": FloatDistribution(0.25, 16, log=True),
    "passes": IntDistribution(1, 8, log=True),
    "rate": FloatDistribution(0.02, 4, log=True),
}
#: The training rows against which each of two models' scores are ranked.
REFERENCE_ROWS = 1000


class VW(Adapter):
    def __init__(
        self,
        ngrams: int = 2,
        tfidf: bool = True,
        crosses: bool = True,
        bags: int = 4,
        bits: int = 20,
        confirmed: bool = True,
        weight: float | None = None,
        passes: int | None = None,
        rate: float | None = None,
    ) -> None:
        """`weight`, `passes` and `rate` are tuned unless they are given."""
        self.lines = Lines(check_scalar(ngrams, "ngrams", Integral, min_val=1), tfidf)
        self.bags = check_scalar(bags, "bags", Integral, min_val=1)
        self.bits = check_scalar(bits, "bits", Integral, min_val=1, max_val=28)
        self.crosses, self.confirmed = crosses, confirmed
        self.fixed = {
            name: check_scalar(value, name, kind, min_val=0, include_boundaries="neither")
            for name, value, kind in (("weight", weight, Real), ("passes", passes, Integral), ("rate", rate, Real))
            if value is not None
        }

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        steps.require_two_classes(y)
        context = portion(context, 0.93)
        encoded = grow(lambda rows: self.lines.fit_transform(X.iloc[rows], y[rows]), y, portion(context, 0.5))
        rows, lines = encoded.rows, encoded.result
        y, trusted = y[rows], self._trusted(y, context)[rows]
        views = [np.arange(len(y))]
        if 0 < y[trusted].sum() < y.sum():
            views.append(np.flatnonzero(trusted))
        self.rows = [len(view) for view in views]

        def fit_views(params: Mapping[str, Any]) -> list[Wabbit]:
            return [
                self._build(params, portion(context, 1 / (len(views) - done))).fit(lines[view], y[view])
                for done, view in enumerate(views)
            ]

        # Words need large steps, as a row's weight is spread over many. Ids learn their own noise from those.
        defaults = {
            "weight": 1.0,
            "passes": int(np.clip(30_000 // len(y), 1, 3)),
            "rate": 0.5 if self.lines.words else 0.1,
        }
        defaults = {name: value for name, value in defaults.items() if name not in self.fixed}
        started = time.monotonic()
        self.models = fit_views(defaults)
        winner = self._search(defaults, lines, y, on_rows(context, rows), time.monotonic() - started)
        if winner is not None:
            tuned = fit_views(winner)
            if not any(model.timed_out_ for model in tuned):
                self.models = tuned
        if len(self.models) == 2:
            reference = lines[sample(y, REFERENCE_ROWS, context.seed)]
            self.quantiles = [np.sort(model.decision_function(reference)) for model in self.models]

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        lines = self.lines.transform(X)
        scores = [model.decision_function(lines) for model in self.models]
        if len(scores) == 1:
            return steps.from_log_odds(scores[0])
        # Ranks are among training rows, so that a row's result does not depend on the others to be predicted.
        places = np.arange(len(self.quantiles[0]))
        rank = np.mean([np.interp(*pair, places) for pair in zip(scores, self.quantiles, strict=True)], axis=0)
        # The small term orders the rows that lie beyond every training score.
        return steps.from_log_odds(np.interp(rank, places, self.quantiles[0]) + 1e-3 * np.mean(scores, axis=0))

    def describe(self) -> Mapping[str, Any]:
        first = self.models[0]
        second = ", and a second model on confirmed labels" if len(self.models) == 2 else ""
        tuned = ", ".join(f"{name}={getattr(first, name):.3g}" for name in SPACE)
        return {
            "model": f"{self.bags} bags, {tuned}{second}",
            "metric": first.context.metric if self.trials else "none (not tuned)",
            "trials": self.trials,
            "rows": self.rows,
            "examples": [model.examples_ for model in self.models],
            "cut_short": any(model.timed_out_ for model in self.models),
        }

    def stop(self) -> None:
        # Left to the interpreter's exit, a workspace prints a traceback.
        self.models = []

    def _trusted(self, y: np.ndarray, context: Context) -> np.ndarray:
        """The negative rows and the confirmed positive ones, or all rows if nothing tells them apart."""
        if self.confirmed and context.side is not None and "confirmed" in context.side:
            return (y == 0) | (context.side["confirmed"].astype(float).to_numpy() == 1)
        return np.ones(len(y), dtype=bool)

    def _build(self, params: Mapping[str, Any], context: Context) -> Wabbit:
        # Clearing a table far larger than the features would take longer than a small fit.
        bits = min(self.bits, self.lines.features.bit_length() + 6)
        return Wabbit(context, bits, self.bags, self.crosses, **params, **self.fixed)

    def _search(
        self, defaults: Mapping[str, Any], lines: np.ndarray, y: np.ndarray, context: Context, refit_seconds: float
    ) -> Mapping[str, Any] | None:
        self.trials: list[dict[str, Any]] = []
        split = validation_split(y, context)
        train, test = split.train, split.test
        if not defaults or not is_telling(y[test]):
            return None
        fold = Fold(lines[train], y[train], lines[test], y[test])
        space = {name: SPACE[name] for name in defaults}
        search = tune(self._build, defaults, space, [fold], context, refit_seconds, groups_of(context, test))
        self.trials = search.described_trials()
        return search.winner
