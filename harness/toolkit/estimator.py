"""Makes an adapter of a scikit-learn classifier."""

import math
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from optuna.distributions import BaseDistribution
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from harness.adapter import Adapter, Context
from harness.data.splits import Split
from harness.toolkit.columns import Matrix
from harness.toolkit.contexts import groups_of, portion, without
from harness.toolkit.encoding import Encoder
from harness.toolkit.tuning import CAUTION, Fold, Search, cut_short, fit_model, tune
from harness.toolkit.validation import folds, sample

#: The first fit, whose time nothing foretells, has between this many rows and four times as many.
FIRST_ROWS = 500
TUNING_ROWS = 200_000
#: Of five folds, only as many are used as it takes to validate on this many rows.
VALIDATION_ROWS = 10_000
#: Tuning gives up folds, and then rows, to have time for this many trials.
WANTED_TRIALS = 8
#: Before tuning, fits with the defaults may take this share of the time.
PROBE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class _Fit:
    """A model fitted on some or all of the rows, and what that cost."""

    model: Any
    encoder: Encoder
    matrix: Matrix
    encode_seconds: float
    fit_seconds: float
    #: Time grows as this power of the rows: 1 for linear models, up to 2 for kernels.
    power: float = 1.2

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0])

    def seconds_for(self, rows: int) -> float:
        return float((self.encode_seconds + self.fit_seconds) * (rows / self.rows) ** self.power)

    def affordable_rows(self, context: Context) -> int:
        by_time = (max(0.0, context.seconds_left()) / (CAUTION * self.seconds_for(self.rows))) ** (1 / self.power)
        size = self.matrix.nbytes if isinstance(self.matrix, np.ndarray) else 12 * self.matrix.nnz + 1
        # Encoding and fitting each hold a few copies of the matrix.
        return int(self.rows * min(by_time, context.memory_mb * 2**20 / (5 * size)))


class SklearnAdapter(Adapter):
    """Encodes the table, fits `estimator` as it is, then tunes `space` in the time left and refits if that pays.

    A parameter in `space` is fixed instead of tuned if the adapter has an attribute of that name that is not None.
    """

    #: The estimator's parameter names, as `set_params` takes them, with the Optuna distribution of each.
    space: ClassVar[Mapping[str, BaseDistribution]] = {}
    #: Whether tuning drops a trial at the fold where it is clearly behind.
    racing = False
    #: Tuning leaves time for this many calls of `held_out`, up to half of the budget.
    spare_fits = 0
    first_rows = FIRST_ROWS

    @abstractmethod
    def estimator(self, context: Context) -> BaseEstimator:
        """A new classifier with its default parameters. Its fit may take `context.seconds_left()`."""

    def encoder(self, context: Context, classes: int) -> Encoder:
        """A new encoder. It is made dense if the estimator needs that."""
        return Encoder()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self._classes = int(y.max()) + 1
        self._cores = context.cores
        self._fixed = {name: getattr(self, name) for name in self.space if getattr(self, name, None) is not None}
        self._trials: list[dict[str, Any]] = []
        self._dropped = 0
        #: Unlike that of the contexts that the hooks get, this stays the same throughout.
        self.budget = context.budget
        # The slack is for a solver's last step, which it cannot interrupt.
        context = replace(
            context, budget=0.97 * context.budget, metric=context.metric if self._classes == 2 else "logloss"
        )
        self._metric = context.metric
        with threadpool_limits(context.cores):
            if len(self._fixed) == len(self.space):
                fit, self._tuning = self._grow({}, X, y, context), "none: no parameter is free"
            else:
                fit = self._fit_tuned(X, y, context)
        self.model, self._encoder, self._shape = fit.model, fit.encoder, fit.matrix.shape
        #: What the final model took to encode and fit.
        self.fit_seconds = fit.seconds_for(fit.rows)

    def held_out(self, X: pd.DataFrame, y: np.ndarray, split: Split, context: Context) -> np.ndarray:
        """After `fit`: predicts `split.test` with the chosen parameters and a new encoder and model of `split.train`.

        They learn from a sample if the final model did, or if time is short.
        """
        left = context.seconds_left()
        size = max(FIRST_ROWS, int(self._shape[0] * min(1, left / self.fit_seconds)))
        # The deadline is the caller's, but whatever was sized by the budget must come out as it did in `fit`.
        context = replace(context, budget=self.budget, started=time.monotonic() + left - self.budget)
        params = {name: self.model.get_params()[name] for name in self.space if name not in self._fixed}
        rows = split.train[sample(y[split.train], size, context.seed)]
        with threadpool_limits(self._cores):
            encoder, matrix = self._encode(X, y, rows, context)
            model = fit_model(self._build(params, context), matrix, y[rows], groups_of(context, rows))
            return model.predict_proba(encoder.transform(X.iloc[split.test]))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        with threadpool_limits(self._cores):
            return self.model.predict_proba(self._encoder.transform(X))

    def describe(self) -> Mapping[str, Any]:
        params = self.model.get_params()
        shown = (
            f"{name}={params[name]:.4g}" if isinstance(params[name], float) else f"{name}={params[name]}"
            for name in self.space
        )
        return {
            "model": f"{type(self.model).__name__}({', '.join(shown)})",
            "metric": self._metric if self._trials else "none (not tuned)",
            "trials": self._trials,
            "tuning": self._tuning,
            "rows": self._shape[0],
            "columns": self._shape[1],
            "cut_short": cut_short(self.model),
        } | ({"dropped_trials": self._dropped} if self.racing else {})

    def _build(self, params: Mapping[str, Any], context: Context) -> Any:
        return self.estimator(context).set_params(**params, **self._fixed)

    def _encode(self, X: pd.DataFrame, y: np.ndarray, rows: np.ndarray, context: Context) -> tuple[Encoder, Matrix]:
        encoder = self.encoder(context, self._classes)
        encoder.dense |= not get_tags(self._build({}, context)).input_tags.sparse
        return encoder, encoder.fit_transform(X.iloc[rows], y[rows], groups_of(context, rows), context.seed)

    def _fit_sample(
        self, params: Mapping[str, Any], X: pd.DataFrame, y: np.ndarray, size: int, context: Context
    ) -> _Fit:
        started = time.monotonic()
        rows = sample(y, size, context.seed)
        encoder, matrix = self._encode(X, y, rows, context)
        encoded = time.monotonic()
        model = fit_model(self._build(params, context), matrix, y[rows], groups_of(context, rows))
        return _Fit(model, encoder, matrix, encoded - started, time.monotonic() - encoded)

    def _grow(
        self,
        params: Mapping[str, Any],
        X: pd.DataFrame,
        y: np.ndarray,
        context: Context,
        fit: _Fit | None = None,
        share: float = 1.0,
    ) -> _Fit:
        """Fits on samples that grow fourfold within a share of the time, as most estimators cannot be interrupted."""
        allowance = portion(context, share)
        sizes = [len(y)]
        while sizes[-1] >= 4 * self.first_rows:
            sizes.append(math.ceil(sizes[-1] / 4))
        fit = fit or self._fit_sample(params, X, y, sizes.pop(), context)
        for size in reversed(sizes):
            if size < min(len(y), 1.5 * fit.rows) or fit.rows == len(y):
                continue
            affordable = min(size, fit.affordable_rows(allowance))
            # A shorter step is worth its time only as the last fit of all.
            if affordable < size and (share < 1 or affordable < 1.5 * fit.rows):
                break
            larger = self._fit_sample(params, X, y, affordable, context)
            growth = math.log(larger.seconds_for(larger.rows) / fit.seconds_for(fit.rows))
            fit = replace(larger, power=min(2, max(1, growth / math.log(affordable / fit.rows))))
        return fit

    def _fit_tuned(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> _Fit:
        default = self._grow({}, X, y, context, share=PROBE_SHARE)
        whole = default.rows == len(y)
        # Growing again from the first sample takes a third longer than the last fit alone.
        growing = 0 if whole else min(CAUTION * 4 / 3 * default.seconds_for(len(y)), 0.6 * context.seconds_left())
        spare = min(self.spare_fits * default.seconds_for(len(y)), context.budget / 2)
        search = self._search(X, y, without(replace(context, started=context.started - spare), growing), default)

        if search is not None:
            self._trials = [{"params": dict(trial.params), "score": trial.score.value} for trial in search.trials]
            self._tuning = f"stopped: {search.stopped}; kept the defaults"
            self._dropped = search.dropped
        if search is None or search.winner is None:
            return self._grow({}, X, y, context, default)
        if whole:
            started = time.monotonic()
            model = fit_model(self._build(search.winner, context), default.matrix, y, context.groups)
            tuned = replace(default, model=model, fit_seconds=time.monotonic() - started)
        else:
            tuned = self._grow(search.winner, X, y, context)
        if tuned.rows < default.rows or (whole and cut_short(tuned.model)):
            self._tuning += ", since the refit ran out of time"
            return default
        self._tuning = f"stopped: {search.stopped}; refitted with better parameters"
        return tuned

    def _search(self, X: pd.DataFrame, y: np.ndarray, context: Context, default: _Fit) -> Search | None:
        refit_seconds = default.fit_seconds
        size = min(len(y), TUNING_ROWS, default.affordable_rows(context))
        count = min(5, math.ceil(5 * VALIDATION_ROWS / max(1, size)))
        row_seconds = (default.encode_seconds + WANTED_TRIALS * 0.8 * default.fit_seconds) / default.rows
        affordable = int((context.seconds_left() - CAUTION * refit_seconds) / row_seconds)
        if affordable < count * size:
            count, size = max(1, affordable // max(1, size)), min(size, affordable)
        if size < min(len(y), 2 * FIRST_ROWS):
            self._tuning = "none: too little time or memory"
            return None

        rows = sample(y, size, context.seed)
        groups = groups_of(context, rows)
        splits = folds(y[rows], groups, seed=context.seed)[:count]
        encoded: list[Fold] = []
        # Text can take longer to encode than to fit.
        allowance = without(context, (context.seconds_left() + refit_seconds) / 2)
        for split in splits:
            if encoded and allowance.seconds_left() < default.encode_seconds * size / default.rows:
                break
            train, test = rows[split.train], rows[split.test]
            encoder, matrix = self._encode(X, y, train, context)
            encoded.append(Fold(matrix, y[train], encoder.transform(X.iloc[test]), y[test], groups_of(context, train)))
        tested = np.concatenate([np.empty(0, dtype=int), *(split.test for split in splits[: len(encoded)])])
        # With fewer rows of a second class, even the standard error of a gain is noise.
        if (np.bincount(y[rows[tested]]) >= 10).sum() < 2:
            self._tuning = "none: too few rows to validate on"
            return None

        space = {name: values for name, values in self.space.items() if name not in self._fixed}
        defaults = {name: default.model.get_params()[name] for name in space}
        groups = groups_of(context, rows[tested])
        return tune(self._build, defaults, space, encoded, context, refit_seconds, groups, self.racing)
