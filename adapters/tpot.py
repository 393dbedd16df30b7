"""TPOT's genetic search over scikit-learn pipelines."""

# /// script
# # The adapter replaces an inner function of TPOT's. Its package stopit imports what setuptools 81 has dropped.
# dependencies = ["tpot>=1.1,<1.2", "setuptools<81"]
# ///

import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from tpot import TPOTClassifier, TPOTRegressor

from harness import Adapter, Context
from harness.adapter import PREDICTORS
from harness.adapters.support.grouping import fold_numbers
from harness.adapters.support.plain_table import PlainTable
from harness.adapters.support.training_rows import TrainingRows, time_facts
from harness.toolkit.contexts import within, without
from harness.toolkit.forks import Lost, in_forks
from harness.toolkit.validation import sample, score

#: Up to these many cells per second and core, it validates on its default of 10 folds, and on 5. Beyond, on one of 5.
_TEN_FOLDS, _FIVE_FOLDS = 200, 2000
#: If no pipeline of the first generation ends in time, the search begins again on the next of these shares of the rows,
#: in TPOT's space of quick steps. Some of its other steps are slow on any number of rows.
_ROW_SHARES = (1, 1 / 5, 1 / 25)
_FEWEST_ROWS = 200
_QUICK_SPACE = "linear-light"


class _NoneInTime(Exception):
    """No pipeline of the first generation got a score, and some ran out of time."""


class Tpot(Adapter):
    """`search_space` is one of TPOT's names, such as `linear-light` or `graph`.

    `describe` gives the space and the number of rows that it really used, which differ if no pipeline ended in time.
    """

    def __init__(self, search_space: str = "linear") -> None:
        self.search_space = search_space

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.plain = PlainTable(X, embed_text=True, seed=context.seed)
        rows = TrainingRows.of(self.plain(X), y, context)
        for attempt, share in enumerate(_ROW_SHARES):
            kept = sample(y, max(_FEWEST_ROWS, int(share * len(y))), context.seed)
            space = _QUICK_SPACE if attempt else self.search_space
            try:
                self._search(rows.take(kept).arranged(), space, replace(context, seed=context.seed + attempt))
            except _NoneInTime:
                print(f"No pipeline ended in time on {len(kept):,} rows, in the space {space}.")
            else:
                self.facts |= {"rows": len(kept), "search_space": space}
                return
        raise RuntimeError(f"TPOT built no model in {context.budget:g} s. Raise the budget, or see the log.")

    def _search(self, rows: TrainingRows, space: str, context: Context) -> None:
        """Evolves pipelines on these rows and fits the best."""
        self.encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", max_categories=32), make_column_selector(dtype_include="category")),
            remainder=SimpleImputer(keep_empty_features=True),
            sparse_threshold=0,
        )
        matrix = self.encoder.fit_transform(rows.table)
        load = matrix.size / context.budget / context.cores
        count = 10 if load <= _TEN_FOLDS else 5
        later = rows.later_folds(count) if load <= _FIVE_FOLDS else list(filter(None, [rows.later_holdout(0.2)]))
        fold = fold_numbers(rows.classes, rows.groups, count)
        tested = np.unique(fold)[: count if load <= _FIVE_FOLDS else 1]
        splits = [(one.train, one.test) for one in later] or [(fold != one, fold == one) for one in tested]

        def objective(pipeline: Any, X: np.ndarray, y: np.ndarray) -> float:
            return score(context.metric, y, getattr(pipeline, PREDICTORS[context.task])(X)).merit

        # As by default, a pipeline may take a sixth of the time. The refit of the slowest must then still fit.
        limit = max(1, context.budget / 6)
        refit = 1.25 * limit * len(matrix) / sum(len(rows.y[train]) for train, _ in splits)
        # A classifier inside a pipeline passes on labels in fitting and probabilities later, which fails.
        kind = TPOTRegressor if context.task == "regression" else partial(TPOTClassifier, allow_inner_classifiers=False)
        search = kind(
            search_space=space,
            scorers=[objective],
            # Told of more folds, it drops the rows of classes that have fewer.
            cv=SimpleNamespace(split=lambda *data: splits, get_n_splits=lambda *data: 1),
            max_time_mins=context.budget / 60,
            # Breeding its default of 50 takes seconds.
            population_size=int(np.clip(context.budget, 8, 50)),
            max_eval_time_mins=limit / 60,
            random_state=context.seed,
            client="unused",
            scatter=False,
            verbose=0,
        )
        evaluate = partial(_evaluate, search, without(context, refit + 0.3))
        with patch("tpot.utils.eval_utils.parallel_eval_objective_list", evaluate):
            self.pipeline = search.fit(matrix, rows.y).fitted_pipeline_
        self.facts: dict[str, Any] = {
            "model": type(self.pipeline[-1]).__name__ if hasattr(self.pipeline, "steps") else space,
            "metric": context.metric,
            "models": int(search.evaluated_individuals["objective"].notna().sum()),
            "folds": len(splits),
            "weighted": False,
            **time_facts(context, bool(later)),
        }

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.pipeline.predict_proba(self.encoder.transform(self.plain(X)))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.pipeline.predict(self.encoder.transform(self.plain(X)))

    def describe(self) -> Mapping[str, Any]:
        return self.facts


def _evaluate(search: Any, context: Context, pipelines: Any, objectives: Any, **terms: Any) -> tuple[list[Any], ...]:
    """Scores a generation in place of TPOT's Dask cluster, whose workers go on with a pipeline that has timed out."""
    calls = [partial(objectives[0], pipeline, terms["X"], terms["y"]) for pipeline in pipelines]
    evolver, each = search._evolver_instance, 60 * terms["max_eval_time_mins"]
    seconds = context.seconds_left()
    if not evolver.generation:
        # A few slow pipelines must not leave it without any model.
        seconds = max(each, seconds)
        each = min(each, max(0.5, 3 * seconds * context.cores / len(calls)))
    seconds_left = within(context, seconds).seconds_left
    with warnings.catch_warnings(action="ignore"):  # Random pipelines would fill the log.
        results = list(in_forks(calls, context.cores, seconds_left, context.memory_mb, each=each))
    lost = [one for one in results if isinstance(one, Lost)]
    for reason in (one.reason for one in lost if not one.late):
        print(f"A trial failed: {reason}")
    scores = [[np.nan] if isinstance(one, Lost) else list(one) for one in results]
    if not evolver.generation and any(one.late for one in lost) and not np.isfinite(scores).any():
        raise _NoneInTime
    if context.seconds_left() < min(5, context.budget / 10):
        # There is no time to breed again. Its own clock leaves out the making of the first generation.
        evolver.max_time_mins = 0
    stamps = [time.time()] * len(scores)
    return scores, stamps, stamps, [None if np.isfinite(one).all() else "INVALID" for one in scores]
