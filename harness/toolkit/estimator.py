"""Makes an adapter of a scikit-learn classifier or regressor."""

import copy
import inspect
import math
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from optuna.distributions import BaseDistribution
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from harness.adapter import Adapter, Context
from harness.data.splits import Split
from harness.errors import unknown
from harness.toolkit.calibration import Calibration
from harness.toolkit.column_encoders import Matrix
from harness.toolkit.contexts import groups_of, on_rows, portion, suited, take, with_slack, without
from harness.toolkit.encoding import Encoder
from harness.toolkit.forks import with_thread_check
from harness.toolkit.growth import CAUTION, FIRST_ROWS, Sampled, grow
from harness.toolkit.models import cut_short, fit_keyword, fit_model, regresses, require_kind
from harness.toolkit.tuning import Fold, OpenSearch, Search, tune
from harness.toolkit.validation import folds, is_continuous, is_telling, sample

TUNING_ROWS = 200_000
#: Of five folds, only as many are used as it takes to validate on this many rows.
VALIDATION_ROWS = 10_000
#: Tuning gives up folds, and then rows, to have time for this many trials.
WANTED_TRIALS = 8
#: Before tuning, fits with the defaults may take this share of the time.
PROBE_SHARE = 0.25


class _Fit(NamedTuple):
    """A fitted model, with its encoder and the matrix that it learnt from."""

    model: Any
    encoder: Encoder
    matrix: Matrix
    encode_seconds: float
    #: Whether the model's fit did all its work in one thread.
    one_core: bool

    def bytes(self) -> int:
        return int(self.matrix.nbytes if isinstance(self.matrix, np.ndarray) else 12 * self.matrix.nnz + 1)


class SklearnAdapter(Adapter):
    """Encodes the table, fits `estimator` as it is, then tunes `space` in the time left and refits if that pays.

    A parameter in `space` is fixed instead of tuned if the adapter has an attribute of that name that is not None.
    """

    #: The estimator's parameter names, as `set_params` takes them, with the Optuna distribution of each.
    space: ClassVar[Mapping[str, BaseDistribution]] = {}
    #: Whether tuning drops a trial at the fold where it is clearly behind.
    racing = False
    #: Whether a classifier's probabilities are calibrated on the rows that its search held out.
    calibrates = False
    #: Whether trials run side by side with one core each. None: they do if a first fit is measured to use only one.
    #: That can vary from run to run for a very short fit, and the search's course with it.
    parallel_trials: bool | None = None
    #: Tuning leaves time for this many calls of `held_out`, up to half of the budget.
    spare_fits = 0
    #: The first sample has between this many rows and four times as many.
    first_rows = FIRST_ROWS
    #: For an estimator that loses little by stopping at its deadline: how many times too long its last fit may be.
    stretch = 1.0
    #: Whether a search that can afford all rows and folds stops at half its time, and is left in `open_search`.
    leaves_search_open = False
    open_search: OpenSearch | None = None
    _calibration: Calibration | None = None

    def __init__(self, **fixed: Any) -> None:
        """Takes any parameter in `space`, which is then fixed instead of tuned."""
        own = {name for cls in type(self).__mro__ for name in inspect.getfullargspec(cls).args[1:]}
        for name in fixed.keys() - self.space.keys():
            raise unknown("parameter", name, {*own, *self.space})
        vars(self).update(fixed)

    @abstractmethod
    def estimator(self, context: Context) -> BaseEstimator:
        """A new estimator with its default parameters. Its fit may take `context.seconds_left()`.

        The job is skipped unless it is a regressor where `context.task` is "regression", and a classifier elsewhere.
        """

    def encoder(self, context: Context, classes: int) -> Encoder:
        """A new encoder. It is made dense if the estimator needs that. For regression, `classes` is 0."""
        return Encoder()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self._classes = 0 if is_continuous(y) else int(y.max()) + 1
        self._cores = context.cores
        self._fixed = {name: getattr(self, name) for name in self.space if getattr(self, name, None) is not None}
        self._trials: list[dict[str, Any]] = []
        self._dropped, self.open_search, self._calibration = 0, None, None
        #: The whole budget. `estimator` and `encoder` get contexts with a part of it.
        self.budget = context.budget
        context = suited(context, y)
        self._metric = context.metric
        model = self._build({}, context)
        require_kind(model, regresses(model), context.task)
        self._weighted = None if context.weights is None else fit_keyword(model, "sample_weight") is not None
        context = with_slack(context)
        with threadpool_limits(context.cores):
            if len(self._fixed) == len(self.space):
                fit, self._tuning = self._grow({}, X, y, context), "none: no parameter is free"
            else:
                fit = self._fit_tuned(X, y, context)
        self.model, self._encoder, self._shape = fit.result.model, fit.result.encoder, fit.result.matrix.shape
        #: What the final model took to encode and fit.
        self.fit_seconds = fit.seconds

    def held_out(self, X: pd.DataFrame, y: np.ndarray, split: Split, context: Context) -> np.ndarray:
        """After `fit`: predicts `split.test` with the chosen parameters and a new encoder and model of `split.train`.

        They learn from a sample if the final model did, or if time is short.
        """
        size = max(FIRST_ROWS, int(self._shape[0] * min(1, context.seconds_left() / self.fit_seconds)))
        context = self.resumed(context, y)
        rows = split.train[sample(y[split.train], size, context.seed)]
        with threadpool_limits(self._cores):
            encoder, matrix = self._encode(X, y, rows, context)
            model = self._fit_model(self.chosen(), matrix, y, rows, context)
            return (model.predict if is_continuous(y) else model.predict_proba)(encoder.transform(X.iloc[split.test]))

    def variant(self, params: Mapping[str, Any], y: np.ndarray, context: Context) -> Self:
        """While the search is open: a copy with the same encoder, and a model of all rows with these parameters."""
        assert self.open_search is not None
        other, matrix = copy.copy(self), self.open_search.matrix
        other.open_search = None
        with threadpool_limits(self._cores):
            other.model = self._fit_model(params, matrix, y, np.arange(len(y)), self.resumed(context, y))
        return other

    def chosen(self) -> dict[str, Any]:
        """After `fit`: the final model's values of the parameters that were free."""
        return {name: self.model.get_params()[name] for name in self.space if name not in self._fixed}

    def resumed(self, context: Context, y: np.ndarray) -> Context:
        """After `fit`: a context with the same deadline, in which what was sized by the budget comes out as it did."""
        started = time.monotonic() + context.seconds_left() - self.budget
        return suited(replace(context, budget=self.budget, started=started, metric=self._metric), y)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        with threadpool_limits(self._cores):
            probabilities = self.model.predict_proba(self._encoder.transform(X))
        return self._calibration.applied_to(probabilities) if self._calibration else probabilities

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        with threadpool_limits(self._cores):
            return self.model.predict(self._encoder.transform(X))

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
            **({"dropped_trials": self._dropped} if self.racing else {}),
            **({"calibrated": self._calibration is not None} if self.calibrates else {}),
            **({} if self._weighted is None else {"weighted": self._weighted}),
        }

    def _build(self, params: Mapping[str, Any], context: Context) -> Any:
        return self.estimator(context).set_params(**params, **self._fixed)

    def _fit_model(
        self, params: Mapping[str, Any], matrix: Matrix, y: np.ndarray, rows: np.ndarray, context: Context
    ) -> Any:
        """Fits a new model to `matrix`, which encodes `rows`."""
        part = on_rows(context, rows)
        return fit_model(self._build(params, context), matrix, y[rows], part.groups, part.times, part.weights)

    def _encode(self, X: pd.DataFrame, y: np.ndarray, rows: np.ndarray, context: Context) -> tuple[Encoder, Matrix]:
        encoder = self.encoder(context, self._classes)
        encoder.dense |= not get_tags(self._build({}, context)).input_tags.sparse
        part = on_rows(context, rows)
        # An encoder of a user's own need not take what the dataset lacks.
        given = {name: values for name in ("times", "weights") if (values := getattr(part, name)) is not None}
        return encoder, encoder.fit_transform(X.iloc[rows], y[rows], part.groups, context.seed, **given)

    def _grow(
        self, params: Mapping[str, Any], X: pd.DataFrame, y: np.ndarray, context: Context, **options: Any
    ) -> Sampled[_Fit]:
        """Fits with these parameters on as many rows as the time allows. The options are those of `grow`."""

        def fit(rows: np.ndarray) -> _Fit:
            started = time.monotonic()
            encoder, matrix = self._encode(X, y, rows, context)
            seconds = time.monotonic() - started
            model, one_core = with_thread_check(lambda: self._fit_model(params, matrix, y, rows, context))
            return _Fit(model, encoder, matrix, seconds, one_core)

        return grow(fit, y, context, first_rows=self.first_rows, size_of=_Fit.bytes, stretch=self.stretch, **options)

    def _fit_tuned(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> Sampled[_Fit]:
        """Fits the defaults, searches, and fits the winner if there is one and time for it."""
        default = self._grow({}, X, y, context, share=PROBE_SHARE)
        whole, fit = len(default.rows) == len(y), default.result
        # Growing again from the first sample takes a third longer than the last fit alone.
        growing = 0 if whole else min(CAUTION * 4 / 3 * default.seconds_for(len(y)), 0.6 * context.seconds_left())
        spare = min(self.spare_fits * default.seconds_for(len(y)), context.budget / 2)
        search = self._search(X, y, without(replace(context, started=context.started - spare), growing), default)

        if search is not None:
            self._trials = search.described_trials()
            self._tuning = f"stopped: {search.stopped}; kept the defaults"
            self._dropped, self._calibration = search.dropped, search.calibration(None)
        if search is None or search.winner is None:
            return self._grow({}, X, y, context, done=default)
        if whole:
            started = time.monotonic()
            model = self._fit_model(search.winner, fit.matrix, y, default.rows, context)
            seconds = fit.encode_seconds + time.monotonic() - started
            tuned = replace(default, result=fit._replace(model=model), seconds=seconds)
        else:
            tuned = self._grow(search.winner, X, y, context)
        if len(tuned.rows) < len(default.rows) or (whole and cut_short(tuned.result.model)):
            self._tuning += ", since the refit ran out of time"
            return default
        self._tuning = f"stopped: {search.stopped}; refitted with better parameters"
        self._calibration = search.calibration(search.winner)
        return tuned

    def _search(self, X: pd.DataFrame, y: np.ndarray, context: Context, default: Sampled[_Fit]) -> Search | None:
        """Tunes on as many rows and folds as the cost of the `default` fit allows. None if those are too few."""
        encode_seconds = default.result.encode_seconds
        refit_seconds = default.seconds - encode_seconds
        size = min(len(y), TUNING_ROWS, default.affordable_rows(context))
        count = min(5, math.ceil(5 * VALIDATION_ROWS / max(1, size)))
        parallel = default.result.one_core if self.parallel_trials is None else self.parallel_trials
        workers = min(context.cores, WANTED_TRIALS) if parallel else 1
        row_seconds = (encode_seconds + WANTED_TRIALS * 0.8 * refit_seconds / workers) / len(default.rows)
        affordable = int((context.seconds_left() - CAUTION * refit_seconds) / row_seconds)
        stays_open = self.leaves_search_open and len(default.rows) == size == len(y) <= affordable / count
        if affordable < count * size:
            count, size = max(1, affordable // max(1, size)), min(size, affordable)
        if size < min(len(y), 2 * FIRST_ROWS):
            self._tuning = "none: too little time or memory"
            return None

        rows = sample(y, size, context.seed)
        splits = folds(y[rows], groups_of(context, rows), seed=context.seed, times=take(context.times, rows))[:count]
        encoded: list[Fold] = []
        # Text can take longer to encode than to fit.
        allowance = without(context, (context.seconds_left() + refit_seconds) / 2)
        for split in splits:
            if encoded and allowance.seconds_left() < encode_seconds * size / len(default.rows):
                break
            train, test = rows[split.train], rows[split.test]
            encoder, matrix = self._encode(X, y, train, context)
            part = on_rows(context, train)
            row_data = part.groups, part.times, part.weights, take(context.weights, test)
            encoded.append(Fold(matrix, y[train], encoder.transform(X.iloc[test]), y[test], *row_data))
        tested = np.concatenate([np.empty(0, dtype=int), *(split.test for split in splits[: len(encoded)])])
        if not is_telling(y[rows[tested]]):
            self._tuning = "none: too few rows to validate on"
            return None

        space = {name: values for name, values in self.space.items() if name not in self._fixed}
        defaults = {name: default.result.model.get_params()[name] for name in space}
        groups = groups_of(context, rows[tested])
        stays_open &= len(encoded) == len(splits)
        context = portion(context, 0.5) if stays_open else context
        options = self.racing, workers, self.calibrates
        search = tune(self._build, defaults, space, encoded, context, refit_seconds, groups, *options)
        if stays_open and search.trials:
            matrix = default.result.matrix
            self.open_search = OpenSearch(self._build, space, encoded, tested, search.trials, matrix, workers)
        return search
