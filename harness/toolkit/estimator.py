"""Makes an adapter of a scikit-learn classifier."""

import math
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from optuna.distributions import BaseDistribution
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from threadpoolctl import threadpool_limits

from harness.adapter import Adapter, Context
from harness.toolkit.columns import Matrix
from harness.toolkit.encoding import Encoder
from harness.toolkit.tuning import CAUTION, Fold, Search, cut_short, tune
from harness.toolkit.validation import folds, sample

#: The first fit, whose time nothing foretells, has between this many rows and four times as many.
FIRST_ROWS = 500
TUNING_ROWS = 200_000
#: Of five folds, only as many are used as it takes to validate on this many rows.
VALIDATION_ROWS = 10_000
#: Tuning gives up folds, and then rows, to have time for this many trials.
WANTED_TRIALS = 8


class SklearnAdapter(Adapter):
    """Encodes the table, fits `estimator` as it is, then tunes `space` in the time left and refits if that pays.

    A parameter in `space` is fixed instead of tuned if the adapter has an attribute of that name that is not None.
    """

    #: The estimator's parameter names, as `set_params` takes them, with the Optuna distribution of each.
    space: ClassVar[Mapping[str, BaseDistribution]] = {}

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
        # The slack is for a solver's last step, which it cannot interrupt.
        context = replace(
            context, budget=0.97 * context.budget, metric=context.metric if self._classes == 2 else "logloss"
        )
        self._metric = context.metric
        with threadpool_limits(context.cores):
            matrix, labels, encode_seconds, fit_seconds = self._fit_defaults(X, y, context)
            self._shape = matrix.shape
            if len(self._fixed) == len(self.space):
                self._tuning = "none: no parameter is free"
            elif len(labels) < len(y) or cut_short(self.model):
                self._tuning = "none: the defaults used up the time or memory"
            elif search := self._search(X, y, context, encode_seconds, fit_seconds):
                self._trials = [{"params": dict(t.params), "score": t.score.value} for t in search.trials]
                self._tuning = f"stopped: {search.stopped}; {self._refit(search, matrix, y, context)}"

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
        }

    def _build(self, params: Mapping[str, Any], context: Context) -> Any:
        return self.estimator(context).set_params(**params, **self._fixed)

    def _encode(self, X: pd.DataFrame, y: np.ndarray, rows: np.ndarray, context: Context) -> tuple[Encoder, Matrix]:
        encoder = self.encoder(context, self._classes)
        encoder.dense |= not get_tags(self._build({}, context)).input_tags.sparse
        groups = None if context.groups is None else context.groups[rows]
        return encoder, encoder.fit_transform(X.iloc[rows], y[rows], groups, context.seed)

    def _fit_defaults(
        self, X: pd.DataFrame, y: np.ndarray, context: Context
    ) -> tuple[Matrix, np.ndarray, float, float]:
        """Fits on samples that grow fourfold while time and memory allow, as most estimators cannot be interrupted.

        Returns the last sample's matrix and labels, and the seconds that it took to encode and to fit.
        """
        size = len(y)
        while size >= 4 * FIRST_ROWS:
            size = math.ceil(size / 4)
        previous: tuple[int, float] | None = None
        while True:
            started = time.monotonic()
            rows = sample(y, size, context.seed)
            encoder, matrix = self._encode(X, y, rows, context)
            encoded = time.monotonic()
            self.model, self._encoder = self._build({}, context).fit(matrix, y[rows]), encoder
            seconds = time.monotonic() - started

            # Time grows as a power of the rows: 1 for linear models, up to 2 for kernels.
            power = 1.2 if previous is None else math.log(seconds / previous[1]) / math.log(size / previous[0])
            by_time = (max(0.0, context.seconds_left()) / (CAUTION * seconds)) ** (1 / min(2, max(1, power)))
            nbytes = matrix.nbytes if isinstance(matrix, np.ndarray) else 12 * matrix.nnz + 1
            by_memory = context.memory_mb * 2**20 / (5 * nbytes)
            affordable = int(size * min(by_time, by_memory))
            if len(rows) == len(y) or affordable < min(len(y), 1.5 * size):
                return matrix, y[rows], encoded - started, started + seconds - encoded
            previous, size = (size, seconds), min(len(y), 4 * size, affordable)

    def _search(
        self, X: pd.DataFrame, y: np.ndarray, context: Context, encode_seconds: float, fit_seconds: float
    ) -> Search | None:
        size = min(len(y), TUNING_ROWS)
        count = min(5, math.ceil(5 * VALIDATION_ROWS / size))
        fold_seconds = (encode_seconds + WANTED_TRIALS * 0.8 * fit_seconds) * size / len(y)
        affordable = (context.seconds_left() - CAUTION * fit_seconds) / fold_seconds
        if affordable < count:
            count, size = max(1, int(affordable)), int(size * min(1, affordable))
        if size < min(len(y), 4 * FIRST_ROWS):
            self._tuning = "none: too little time"
            return None

        rows = sample(y, size, context.seed)
        groups = None if context.groups is None else context.groups[rows]
        splits = folds(y[rows], groups, seed=context.seed)[:count]
        tested = np.concatenate([np.empty(0, dtype=int), *(split.test for split in splits)])
        # With fewer rows of a second class, even the standard error of a gain is noise.
        if (np.bincount(y[rows[tested]]) >= 10).sum() < 2:
            self._tuning = "none: too few rows to validate on"
            return None

        encoded = []
        for split in splits:
            train, test = rows[split.train], rows[split.test]
            encoder, matrix = self._encode(X, y, train, context)
            encoded.append(Fold(matrix, y[train], encoder.transform(X.iloc[test]), y[test]))
        space = {name: values for name, values in self.space.items() if name not in self._fixed}
        defaults = {name: self.model.get_params()[name] for name in space}
        return tune(
            self._build, defaults, space, encoded, context, fit_seconds, None if groups is None else groups[tested]
        )

    def _refit(self, search: Search, matrix: Matrix, y: np.ndarray, context: Context) -> str:
        if search.winner is None:
            return "kept the defaults"
        model = self._build(search.winner, context).fit(matrix, y)
        if cut_short(model):
            return "kept the defaults, since the refit ran out of time"
        self.model = model
        return "refitted with better parameters"
