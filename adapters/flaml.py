"""FLAML's cost-frugal search over its default learners."""

# /// script
# dependencies = [
#     "flaml>=2.3.4",
#     "lightgbm",
#     "catboost",
#     "xgboost-cpu; sys_platform == 'linux'",
#     "xgboost; sys_platform != 'linux'",
# ]
# tool.harness.install = false
# ///

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from harness import Adapter, Context, Skip
from harness.adapter import UNSUITED
from harness.adapters.support.deadline import call_within
from harness.adapters.support.grouping import fold_numbers, groups_per_class, rows_to_lend
from harness.adapters.support.internals import require_members, unavailable
from harness.adapters.support.plain_table import PlainTable
from harness.adapters.support.training_rows import TrainingRows, time_facts
from harness.data.splits import Split

_MISSING = unavailable({"catboost": "catboost"})
if broken := unavailable({"LightGBM": "lightgbm", "XGBoost": "xgboost"}):
    raise Skip(f"FLAML needs {' and '.join(broken)}, whose import fails. On macOS: `brew install libomp`")

from flaml import AutoML  # noqa: E402
from flaml.automl import state as trials  # noqa: E402
from flaml.automl.model import CatBoostEstimator  # noqa: E402
from flaml.automl.state import AutoMLState  # noqa: E402
from flaml.config import N_SPLITS, SPLIT_RATIO  # noqa: E402

from harness.adapters.support.flaml_limits import learners_on_time  # noqa: E402

_METRICS = {"auc": "roc_auc", "logloss": "log_loss", "rmse": "rmse", "mae": "mae"}
#: FLAML's own list where CatBoost is installed.
_LEARNERS = ("lgbm", "rf", "xgboost", "extra_tree", "xgb_limitdepth", "sgd", "catboost", "lrl1")
_CLASSIFIERS_ONLY = ("lrl1", "lrl2", "svc")
#: FLAML copies the rows of a class with fewer than this many, unless there are weights.
_RARE_ROWS = 20
#: The solver of `lrl1` cannot be interrupted, so a trial of it starts only if it would end in time at this speed.
_SAGA_SECONDS_PER_CELL = 2e-6
_BYPASSED = "This FLAML no longer calls the private methods by which the adapter keeps it to the budget."


class Flaml(Adapter):
    """`learners` are FLAML's names, such as `["lgbm", "catboost"]`."""

    takes_dates = True

    def __init__(self, learners: Sequence[str] = _LEARNERS) -> None:
        wanted = [learners] if isinstance(learners, str) else list(learners)
        self.learners = [name for name in wanted if name not in _MISSING]
        self.missing = [name for name in wanted if name in _MISSING]

    def require(self) -> None:
        if not self.learners:
            raise Skip(f"None of its learners can be imported: {', '.join(self.missing)}.")
        require_members(AutoML, "_prepare_data", "_search_sequential", "_select_estimator")
        require_members(AutoMLState, "_train_with_config")
        require_members(trials, "compute_estimator")
        require_members(CatBoostEstimator, "_callbacks")

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.metric = context.metric
        regression = context.task == "regression"
        if regression:
            self.learners = [name for name in self.learners if name not in _CLASSIFIERS_ONLY]
            if not self.learners:
                raise Skip(f"{UNSUITED} regression: all of its learners are classifiers")
        self.plain = PlainTable(X, embed_text=True, seed=context.seed)
        rows = TrainingRows.of(self.plain(X), y, context)
        self.automl = _RefitInBudget()
        self.automl.outputs = 1 if context.task != "multiclass" else y.max() + 1
        options: dict[str, Any] = {}
        rare = rows.weights is not None and np.bincount(rows.classes).min() < _RARE_ROWS
        if context.groups is not None or context.times is not None or rare:
            rows = rows.arranged()
            if holdout := rows.later_holdout(SPLIT_RATIO):
                self.automl.forward = _ForwardValidation(rows, holdout)
                options = {"split_type": "time"}
            else:
                options = _grouped_validation(rows.classes, rows.groups)
        if rows.weights is not None:
            options["sample_weight"] = rows.weights
        self.facts = time_facts(context, self.automl.forward is not None)
        seed = {"domain": context.seed}
        # CatBoost writes into the current folder.
        with contextlib.chdir(context.workdir), learners_on_time():
            self.automl.fit(
                rows.table,
                rows.y,
                task="regression" if regression else "classification",
                metric=_METRICS[context.metric],
                time_budget=max(0.5, context.seconds_left()),
                estimator_list=list(self.learners),
                n_jobs=context.cores,
                mem_thres=context.memory_mb * 2**20 // 2,
                seed=context.seed,
                # `seed` covers only the search.
                custom_hp={
                    name: {"random_seed" if name == "catboost" else "random_state": seed}
                    for name in self.learners
                    if name in _LEARNERS
                },
                mlflow_logging=False,
                **options,
            )
        if self.automl.hooks_called != {"_prepare_data", "_search_sequential", "_select_estimator"}:
            raise Skip(_BYPASSED)
        # FLAML raises nothing without a model, and swaps a learner that runs out of time for a constant.
        model = self.automl.model
        constant = model is None or isinstance(model.estimator, DummyClassifier | DummyRegressor)
        if constant or not math.isfinite(self.automl.best_loss):
            raise RuntimeError(f"FLAML built no model in {context.budget:g} s. Raise the budget, or see the log.")

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict_proba(self.plain(X))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict(self.plain(X))

    def describe(self) -> Mapping[str, Any]:
        settings = ", ".join(
            f"{name}={value:.3g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in self.automl.best_config.items()
        )
        return {
            "model": f"{self.automl.best_estimator} ({settings})",
            "metric": self.metric,
            "models": self.automl.modelcount,
            "learners": self.learners,
            "missing": self.missing,
            **self.facts,
        }


def _grouped_validation(y: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    """FLAML's group splits ignore the labels, so the groups that it gets are stratified folds of whole groups.

    It still chooses between a holdout and cross-validation, and may start on a sample. A splitter would forbid both.
    """
    folds = fold_numbers(y, groups, 10 if groups_per_class(y, groups).min() >= 10 else 5)
    count = int(folds.max()) + 1
    # It rounds the holdout's number of groups up.
    return {"split_type": "group", "groups": folds, "n_splits": min(5, count), "split_ratio": 0.99 / count}


def _lend_absent_classes(state: AutoMLState) -> None:
    """Copies a training row of each class that the holdout lacks into it, without which its log loss is infinite.

    FLAML does the same, but only for its stratified holdout.
    """
    lent = rows_to_lend(state.y_train, state.y_val)
    if len(lent):
        state.X_val = pd.concat([state.X_val, state.X_train.iloc[lent]])
        state.y_val = np.append(state.y_val, np.asarray(state.y_train)[lent])
        if state.weight_val is not None:
            state.weight_val = np.append(state.weight_val, state.fit_kwargs["sample_weight"][lent])


class _ForwardValidation:
    """Takes the place of FLAML's time splits, which go by position and so cut groups and equal times.

    They would also need sorted rows, from which FLAML samples the oldest and its CatBoost never learns the latest.
    """

    #: Tells FLAML to keep the rows' order, in which each group's rows are adjacent.
    shuffle = False

    def __init__(self, rows: TrainingRows, holdout: Split) -> None:
        self.rows = rows
        self.holdout = holdout
        self.folds: list[Split] = []

    def install(self, state: AutoMLState) -> None:
        """Replaces the folds or the holdout, whichever FLAML has chosen."""
        if state.kf is not None:
            self.folds = self.rows.later_folds(N_SPLITS) or [self.holdout]
            state.kf = self
            return
        train, test = self.holdout.train, self.holdout.test
        state.X_train, state.y_train = state.X_train_all.iloc[train], state.y_train_all[train]
        state.X_val, state.y_val = state.X_train_all.iloc[test], state.y_train_all[test]
        state.data_size = state.X_train.shape
        if (weights := self.rows.weights) is not None:
            state.fit_kwargs["sample_weight"], state.weight_val = weights[train], weights[test]

    def get_n_splits(self) -> int:
        return len(self.folds)

    def split(self, X: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(fold.train, fold.test) for fold in self.folds]


class _RefitInBudget(AutoML):
    """FLAML searches until the budget is spent and then refits the winner without a limit. This refits within it."""

    #: The weight vectors of a linear model.
    outputs = 1
    forward: _ForwardValidation | None = None
    hooks_called = frozenset[str]()

    def _prepare_data(self, *arguments: Any, **options: Any) -> None:
        self.hooks_called |= {"_prepare_data"}
        super()._prepare_data(*arguments, **options)
        if "sample_weight" in self._state.fit_kwargs and not hasattr(self._state, "sample_weight_all"):
            raise Skip("This FLAML mishandles weights beside groups, times or a rare class. Use 2.8 or later.")
        if self.forward:
            self.forward.install(self._state)
        if self._state.kf is None and self._state.task.is_classification():
            _lend_absent_classes(self._state)

    def _passes(self) -> float:
        """How often a trial's fits pass over the rows together, where a refit passes over them once."""
        if self._state.kf is None:
            return 1
        if self.forward:
            return sum(len(fold.train) for fold in self.forward.folds) / self.data_size_full
        return self._state.kf.get_n_splits() - 1

    def _search_sequential(self) -> None:
        self.hooks_called |= {"_search_sequential"}
        state = self._state
        self._seconds = state.time_budget
        run_trial = trials.compute_estimator

        def run_before_refit(*arguments: Any, **options: Any) -> Any:
            """A forest takes its number of trees from the speed of its first four, which can be far off."""
            trial = partial(run_trial, *arguments, **options)
            return call_within(self._refit_at - time.time(), trial) if self._best_estimator else trial()

        with patch.object(trials, "compute_estimator", run_before_refit), contextlib.suppress(TimeoutError):
            super()._search_sequential()
        if self._best_estimator:
            state.time_from_start = time.time() - self._start_time_flag
            state.time_budget = max(self._seconds, state.time_from_start + 1)
            config = self._search_states[self._best_estimator].best_config
            # Not as `is_retrain`, under which a forest cannot take a deadline.
            self._trained_estimator, _ = state._train_with_config(self._best_estimator, config, self.data_size_full)
            state.retrain_final = False

    def _select_estimator(self, estimator_list: list[str]) -> str | None:
        """Called before each trial. Leaves time to refit the best so far, and the trial's own model should it win."""
        if "_search_sequential" not in self.hooks_called:
            raise Skip(_BYPASSED)
        self.hooks_called |= {"_select_estimator"}
        state = self._state
        state.time_from_start = time.time() - self._start_time_flag
        left = self._seconds - state.time_from_start
        passes = self._passes()
        refit = 0.0
        if self._best_estimator:
            refit = self._search_states[self._best_estimator].est_retrain_time(self.data_size_full) / passes
        # From a small sample of a large table the estimate is far too high, and would end the search at once.
        refit = min(refit, self._seconds / 4)
        self._refit_at = time.time() + left - refit
        trial = min(left - 1.1 * refit, left * passes / (passes + 1.2))
        if trial < 0.1:
            return None
        state.time_budget = state.time_from_start + trial
        rows, columns = state.data_size
        if _SAGA_SECONDS_PER_CELL * rows * columns * passes * self.outputs > trial:
            estimator_list = [name for name in estimator_list if name != "lrl1"]
        return super()._select_estimator(estimator_list) if estimator_list else None
