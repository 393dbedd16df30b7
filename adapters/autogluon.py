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

import gc
import importlib
import math
from collections.abc import Mapping
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from autogluon.core.callbacks import AbstractCallback
from autogluon.core.utils import default_holdout_frac
from autogluon.tabular import TabularPredictor
from autogluon.tabular.models import RFModel

from harness import Adapter, Context
from harness.adapters.support.grouping import arrange, fold_numbers
from harness.adapters.support.internals import require_members
from harness.adapters.support.plain_table import PlainTable
from harness.data.splits import holdout

_METRICS = {"auc": "roc_auc", "logloss": "log_loss"}
#: What each model family imports once it is fitted.
_FAMILIES = {
    "LightGBM": "lightgbm",
    "CatBoost": "catboost",
    "XGBoost": "xgboost",
    "NeuralNetTorch": "torch",
    "NeuralNetFastAI": "fastai.tabular.all",
}
_FOLDS = 8


def _importable(module: str) -> bool:
    try:
        importlib.import_module(module)
    except (ImportError, OSError):
        return False
    return True


_MISSING = [family for family, module in _FAMILIES.items() if not _importable(module)]


class _SkipWhenLate(AbstractCallback):
    """AutoGluon would save its whole state once for each of the hundred models that it has no time left for."""

    def __init__(self, budget: float) -> None:
        super().__init__()
        self.budget = budget

    def _before_model_fit(
        self, trainer: Any, model: Any, time_limit: float | None = None, stack_name: str = "core", level: int = 1
    ) -> tuple[bool, bool]:
        return False, stack_name == "core" and time_limit is not None and time_limit < 0.01 * self.budget


class AutoGluon(Adapter):
    """`stack_levels` adds layers of models that learn from the predictions of the layer below."""

    def __init__(self, preset: str = "best", stack_levels: int = 0) -> None:
        self.preset = preset
        self.stack_levels = stack_levels

    def require(self) -> None:
        require_members(AbstractCallback, "_before_model_fit")
        require_members(RFModel, "_expected_mem_usage")

    def start(self, context: Context) -> None:
        # AutoGluon collects garbage for every fold, which would each time walk through all that was imported.
        gc.freeze()

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.metric = context.metric
        self.codes = list(range(y.max() + 1))
        self.plain = PlainTable(X, embed_text=False, seed=context.seed)
        rows, groups = arrange(y, context.groups, context.seed)
        table = self.plain(X.iloc[rows]).assign(label=y[rows], group=groups)
        grouped = context.groups is not None
        # `validation_structure` gives each of the hundred bagged models its own copy of all folds' row numbers.
        own_folds = grouped and not self.preset.startswith("medium")
        if own_folds:
            table["group"] = fold_numbers(y[rows], groups, _FOLDS)
        validation = {}
        if grouped and not own_folds:
            # Without bagging it selects on a holdout, which every release takes as rows of its own.
            split = holdout(y[rows], groups, default_holdout_frac(len(table)), context.seed)
            table, validation = table.iloc[split.train], {"tuning_data": table.iloc[split.test]}
        self.predictor = TabularPredictor(
            label="label",
            problem_type="binary" if len(self.codes) == 2 else "multiclass",
            eval_metric=_METRICS[context.metric],
            path=str(context.workdir / "autogluon"),
            groups="group" if own_folds else None,
            learner_kwargs={"random_state": context.seed, "label_count_threshold": 1}
            | ({} if own_folds else {"ignored_columns": ["group"]}),
        )
        # A forest compares its speed with the time limit only if it expects to be large. This makes each one do so.
        with patch.object(RFModel, "_expected_mem_usage", return_value=math.inf):
            self.predictor.fit(
                table,
                presets=self.preset,
                # The rest is for the final ensemble, which is fitted after the limit, and for loading the models.
                time_limit=max(0.5, context.seconds_left() - min(1 + 0.02 * context.budget, 0.2 * context.budget)),
                dynamic_stacking=False,
                num_stack_levels=self.stack_levels,
                callbacks=[_SkipWhenLate(context.budget)],
                num_cpus=context.cores,
                num_gpus=0,
                memory_limit=context.memory_mb / 1024,
                # Where Ray is installed, the default would start a cluster that listens on the network.
                ag_args_ensemble={"model_random_seed": context.seed, "fold_fitting_strategy": "sequential_local"},
                **validation,
            )
        self.predictor.persist(max_memory=None)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.predictor.predict_proba(self.plain(X))[self.codes].to_numpy(dtype=float)

    def describe(self) -> Mapping[str, Any]:
        best = self.predictor.model_best
        weights = self.predictor.model_info(best).get("children_info", {}).get("S1F1", {}).get("model_weights", {})
        parts = ", ".join(f"{weight:.2f} {name}" for name, weight in sorted(weights.items(), key=lambda w: -w[1]))
        return {
            "model": f"{best} ({parts})" if parts else best,
            "metric": self.metric,
            "models": len(self.predictor.model_names()),
            "missing": _MISSING,
        }
