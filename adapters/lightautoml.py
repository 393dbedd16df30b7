"""LightAutoML's blend of a linear model, LightGBM and CatBoost, in its preset that uses the whole budget."""

# /// script
# dependencies = ["lightautoml>=0.4.2"]
# ///

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from lightautoml.automl.presets.tabular_presets import TabularUtilizedAutoML
from lightautoml.tasks import Task

from harness import Adapter, Context
from harness.adapters.support.grouping import fold_numbers, groups_matter
from harness.adapters.support.plain_table import PlainTable
from harness.adapters.support.training_rows import TrainingRows, time_facts

_TASKS = {"binary": "binary", "multiclass": "multiclass", "regression": "reg"}
_FOLDS = 5


class LightAutoml(Adapter):
    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        self.plain = PlainTable(X, embed_text=True, seed=context.seed)
        rows = TrainingRows.of(self._table(X), y, context)
        own_folds = not groups_matter(context.groups) and np.bincount(rows.classes).min() >= _FOLDS
        later = None
        if holdout := rows.later_holdout(1 / _FOLDS):
            rows, later = rows.take(holdout.train), rows.take(holdout.test).labelled()
        roles = {"target": "label"} | ({} if rows.weights is None else {"weights": "weight"})
        table, folds = rows.labelled(), _FOLDS
        if not own_folds:
            # Its group folds ignore the labels, so the groups that it gets are stratified folds of whole groups.
            rows = rows.arranged()
            table = rows.labelled().assign(fold=fold_numbers(rows.classes, rows.groups, _FOLDS))
            roles["group"], folds = "fold", table["fold"].nunique()
            later = None if later is None else later.assign(fold=0)
        self.facts = {"metric": context.metric, **time_facts(context, later is not None)}

        metric = "crossentropy" if context.task == "multiclass" else context.metric.replace("rmse", "mse")
        self.automl = TabularUtilizedAutoML(
            Task(_TASKS[context.task], metric=metric, loss="mae" if metric == "mae" else None),
            # It looks at the clock between folds, and blends after the limit.
            timeout=max(0.5, 0.9 * context.seconds_left() - 0.5),
            cpu_limit=context.cores,
            memory_limit=context.memory_mb / 1024,
            random_state=context.seed,
            # The reader's worker processes would each import PyTorch, within the budget.
            reader_params={"cv": folds, "n_jobs": 1},
        )
        self.automl.fit_predict(table, roles, valid_data=later, verbose=2)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        given = self.automl.predict(self._table(X)).data.astype(float)
        return np.c_[1 - given, given] if given.shape[1] == 1 else given

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict(self._table(X)).data[:, 0]

    def describe(self) -> Mapping[str, Any]:
        runs = [run for pipe in self.automl.outer_pipes for run in pipe.ml_algos[0].models[0]]
        names = [name.split("_", 6)[-1] for run in runs for name in run.collect_model_stats()]
        return {"model": f"blend of {', '.join(sorted(set(names)))}", "models": len(names), **self.facts}

    def _table(self, X: pd.DataFrame) -> pd.DataFrame:
        table = self.plain(X)
        return table.astype(dict.fromkeys(table.select_dtypes("category"), object))
