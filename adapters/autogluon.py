"""AutoGluon's tabular predictor, with its most accurate preset for CPUs."""

# /// script
# dependencies = ["autogluon.tabular[lightgbm,catboost,xgboost]>=1.4"]
#
# [tool.harness]
# install = false
#
# [tool.harness.subdirectories]
# autogluon-common = "common"
# autogluon-core = "core"
# autogluon-features = "features"
# autogluon-tabular = "tabular"
# ///

import contextlib
import gc
import math
import pickle
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from autogluon.core.callbacks import AbstractCallback
from autogluon.core.metrics import make_scorer
from autogluon.core.models import AbstractModel
from autogluon.core.models.ensemble.weighted_ensemble_model import WeightedEnsembleModel
from autogluon.core.utils import default_holdout_frac
from autogluon.core.utils.exceptions import TimeLimitExceeded
from autogluon.tabular import TabularPredictor
from autogluon.tabular.configs.presets_configs import tabular_presets_alias, tabular_presets_dict
from autogluon.tabular.models import RFModel
from autogluon.tabular.trainer.abstract_trainer import AbstractTabularTrainer

from harness import Adapter, Context
from harness.adapters.support.deadline import call_within
from harness.adapters.support.grouping import fold_numbers, groups_matter
from harness.adapters.support.internals import require_members, unavailable
from harness.adapters.support.plain_table import PlainTable
from harness.adapters.support.training_rows import SEARCH_SHARE, TrainingRows, time_facts
from harness.adapters.support.weighted_log_loss import weighted_log_loss
from harness.data.splits import Split, holdout
from harness.toolkit.contexts import portion

_METRICS = {"auc": "roc_auc", "logloss": "log_loss", "rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}
#: Under this name, the boosters still stop early by their own log loss.
_WEIGHTED_METRICS = _METRICS | {
    "logloss": make_scorer("log_loss", weighted_log_loss, optimum=0, greater_is_better=False, needs_proba=True)
}
#: What each model family imports once it is fitted.
_FAMILIES = {
    "LightGBM": "lightgbm",
    "CatBoost": "catboost",
    "XGBoost": "xgboost",
    "NeuralNetTorch": "torch",
    "NeuralNetFastAI": "fastai.tabular.all",
}
_FOLDS = 8
#: Below this many seconds, dynamic stacking leaves its trial fit too little time, and often crashes.
_STACKING_BUDGET = 20
#: With times: the share of the time left that one model may take, so that any one can be fitted again.
_MODEL_SHARE = 0.2
_MISSING = unavailable(_FAMILIES)


class _SkipWhenLate(AbstractCallback):
    """AutoGluon would save its whole state once for each of the hundred models that it has no time left for."""

    def __init__(self, budget: float) -> None:
        super().__init__()
        self.budget = budget

    def _before_model_fit(
        self, trainer: Any, model: Any, time_limit: float | None = None, stack_name: str = "core", level: int = 1
    ) -> tuple[bool, bool]:
        return False, stack_name == "core" and time_limit is not None and time_limit < 0.01 * self.budget


def _fit_within(job: Context) -> Callable[..., AbstractModel]:
    """The trainer's method that fits one model, with the budget enforced.

    AutoGluon's limit is only advice to a model, and its weighted ensemble may take the whole limit again.
    """
    fit_model = AbstractTabularTrainer._train_single

    def fit(trainer: AbstractTabularTrainer, *arguments: Any, **options: Any) -> AbstractModel:
        call, slack = partial(fit_model, trainer, *arguments, **options), 0.01 * job.budget
        # Without its first model, or without a preset's refit, which has no limit, it could not predict.
        if options.get("time_limit") is None or not trainer.get_model_names():
            return call()
        if isinstance(options.get("model"), WeightedEnsembleModel):
            return call(time_limit=min(options["time_limit"], max(0.5, job.seconds_left(), slack)))
        return call_within(job.seconds_left() - slack, call, TimeLimitExceeded)

    return fit


class AutoGluon(Adapter):
    """`stack_levels` fixes the layers of models that learn from the layer below, which the preset would choose.

    `parallel_folds` lets it fit folds side by side where Ray is installed, whose cluster listens on the network.
    """

    takes_dates = True

    def __init__(self, preset: str = "best", stack_levels: int | None = None, parallel_folds: bool = False) -> None:
        self.preset = preset
        self.stack_levels = stack_levels
        self.parallel_folds = parallel_folds

    def require(self) -> None:
        require_members(AbstractCallback, "_before_model_fit")
        require_members(AbstractModel, "_get_tags")
        require_members(AbstractTabularTrainer, "_train_single")
        require_members(RFModel, "_expected_mem_usage")

    def start(self, context: Context) -> None:
        # Its first network's optimiser would import this inside the budget, which takes seconds.
        unavailable({"torch": "torch._dynamo"})
        # AutoGluon collects garbage for every fold, which would each time walk through all that was imported.
        gc.freeze()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.metric = context.metric
        with patch.object(AbstractTabularTrainer, "_train_single", _fit_within(context)):
            self._train(X, y, context)
        # Bagged forests can take longer to read than is left. Predicting reads the models that are still on disk.
        with contextlib.suppress(TimeoutError):
            call_within(context.seconds_left(), partial(self.predictor.persist, max_memory=None))

    def _train(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        # Its own features of a date end at the weekday.
        self.clocks = [name for name in X.select_dtypes("datetime") if X[name].dt.hour.nunique() > 1]
        self.plain = PlainTable(X, embed_text=False, seed=context.seed)
        rows = TrainingRows.of(self._table(X), y, context).arranged()
        self.codes = list(range(rows.classes.max() + 1))
        preset = tabular_presets_dict.get(tabular_presets_alias.get(self.preset, self.preset), {})
        options: dict[str, Any] = {"callbacks": [*preset.get("callbacks", []), _SkipWhenLate(context.budget)]}
        if rows.weights is not None:
            # Its calibration ignores weights, and raises an error where they count in validation.
            options["calibrate"] = False
        later = rows.later_holdout(default_holdout_frac(len(rows.y)))
        self.facts: dict[str, Any] = time_facts(context, later is not None)
        if later:
            return self._fit_forward(rows, later, context, **options)
        table = rows.labelled()
        # Given groups, it fits each forest once per fold, where it would take one forest's out-of-bag predictions.
        if groups_matter(context.groups):
            if preset.get("auto_stack") or preset.get("num_bag_folds"):
                table["fold"] = fold_numbers(rows.classes, rows.groups, _FOLDS)
            else:
                split = holdout(rows.classes, rows.groups, default_holdout_frac(len(table)), context.seed)
                table, options["tuning_data"] = table.iloc[split.train], table.iloc[split.test]
        smallest_class = len(y) if context.task == "regression" else np.bincount(y).min()
        if self.stack_levels is None and context.budget >= _STACKING_BUDGET and smallest_class >= 3:
            try:
                # Where Ray is installed, a separate process for the trial fit would start a cluster on the network.
                return self._fit(table, context, **options, ds_args={"memory_safe_fits": False})
            except AssertionError as error:
                if "already fit" not in str(error):
                    raise
                print("The trial fit of dynamic stacking built no model, so the rest is fitted without stacking.")
        return self._fit(table, context, **options, dynamic_stacking=False, num_stack_levels=self.stack_levels or 0)

    def _fit_forward(self, rows: TrainingRows, split: Split, context: Context, **options: Any) -> None:
        """Selects and weighs models on the latest rows, without bagging, and then fits them again on all rows."""
        table = rows.labelled()
        self._fit(
            table.iloc[split.train],
            portion(context, SEARCH_SHARE),
            tuning_data=table.iloc[split.test],
            num_bag_folds=0,
            num_stack_levels=0,
            dynamic_stacking=False,
            refit_full=False,
            set_best_to_refit_full=False,
            ag_args_fit={"max_time_limit": max(0.5, _MODEL_SHARE * context.seconds_left())},
            **options,
        )
        # It adds the holdout to these, which include the rows that the split left out to keep groups apart.
        rest = table.drop(index=split.test)
        features = self.predictor.transform_features(rest).assign(**rest.filter(["weight"]))
        data = {"X": features, "y": self.predictor.transform_labels(rest["label"]), "num_cpus": context.cores}
        members = list(self._members()) or [self.predictor.model_best]
        seconds = self.predictor.leaderboard().set_index("model")["fit_time_marginal"] * len(table) / len(split.train)
        refitted = 0
        for name in members:
            if seconds[name] < context.seconds_left() - 0.02 * context.budget - 0.2:
                self.predictor.refit_full(name, set_best_to_refit_full=False, num_gpus=0, **data)
                refitted += 1
        # `refit_full` has no time limit. It copies a model that claims it cannot be refitted.
        tags = AbstractModel._get_tags
        with patch.object(AbstractModel, "_get_tags", lambda model: tags(model) | {"can_refit_full": False}):
            self.predictor.refit_full(num_gpus=0, model="best", **data)
        self.facts["refitted"] = f"{refitted} of {len(members)}"

    def _fit(self, table: pd.DataFrame, context: Context, **options: Any) -> None:
        weighted = "weight" in table
        self.predictor = TabularPredictor(
            label="label",
            problem_type="binary" if len(self.codes) == 2 else "multiclass" if len(self.codes) > 2 else "regression",
            eval_metric=(_WEIGHTED_METRICS if weighted else _METRICS)[context.metric],
            path=tempfile.mkdtemp(dir=context.workdir),
            sample_weight="weight" if weighted else None,
            weight_evaluation=weighted,
            groups="fold" if "fold" in table else None,
            learner_kwargs={"random_state": context.seed, "label_count_threshold": 1},
        )
        strategy = "auto" if self.parallel_folds else "sequential_local"
        # A forest compares its speed with the time limit only if it expects to be large. This makes each one do so.
        with patch.object(RFModel, "_expected_mem_usage", return_value=math.inf):
            self.predictor.fit(
                table,
                presets=self.preset,
                # The rest is for the final ensemble, which is fitted after the limit, and for loading the models.
                time_limit=max(0.5, context.seconds_left() - min(1 + 0.02 * context.budget, 0.2 * context.budget)),
                num_cpus=context.cores,
                num_gpus=0,
                memory_limit=context.memory_mb / 1024,
                ag_args_ensemble={"model_random_seed": context.seed, "fold_fitting_strategy": strategy},
                **options,
            )
        self.models = len(self.predictor.model_names())

    def _table(self, X: pd.DataFrame) -> pd.DataFrame:
        hours = {f"hour{number}": X[name].dt.hour.to_numpy(float) for number, name in enumerate(self.clocks)}
        return self.plain(X).assign(**hours)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict_proba(self._table(X))[self.codes].to_numpy(dtype=float)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict(self._table(X)).to_numpy(dtype=float)

    def save(self, folder: Path) -> None:
        # Without the training rows, and without the models that the best one does not use.
        self.predictor.clone_for_deployment(str(folder / "predictor"))
        (folder / "table.pkl").write_bytes(pickle.dumps((self.plain, self.clocks, self.codes)))

    def load(self, folder: Path) -> None:
        self.plain, self.clocks, self.codes = pickle.loads((folder / "table.pkl").read_bytes())
        self.predictor = TabularPredictor.load(str(folder / "predictor"))
        self.predictor.persist(max_memory=None)

    def _members(self) -> dict[str, float]:
        """The weights of the models in the best model, largest first. There are none unless it is an ensemble."""
        children = self.predictor.model_info(self.predictor.model_best).get("children_info", {})
        weights = children.get("S1F1", {}).get("model_weights", {})
        return dict(sorted(weights.items(), key=lambda item: -item[1]))

    def describe(self) -> Mapping[str, Any]:
        best = self.predictor.model_best
        parts = ", ".join(f"{weight:.2f} {name}" for name, weight in self._members().items())
        return {
            "model": f"{best} ({parts})" if parts else best,
            "metric": self.metric,
            "models": self.models,
            "missing": _MISSING,
            **self.facts,
        }
