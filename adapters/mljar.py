"""mljar-supervised, in its mode for accuracy."""

# /// script
# dependencies = ["mljar-supervised>=1.3"]
# ///

import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from supervised import AutoML

from harness import Adapter, Context
from harness.adapters.support.grouping import fold_numbers, groups_matter, rows_to_lend
from harness.adapters.support.training_rows import TrainingRows, time_facts

_TASKS = {"binary": "binary_classification", "multiclass": "multiclass_classification", "regression": "regression"}
#: It copies the rows of a class with fewer than this many.
_RARE_ROWS = 20
#: They make its reports, which no setting turns off and which would take all of a short budget.
_REPORTS = (
    "additional_metrics.AdditionalMetrics.compute",
    "additional_metrics.AdditionalMetrics.save",
    "automl_plots.AutoMLPlots.add",
    "leaderboard_plots.LeaderboardPlots.compute",
    "learning_curves.LearningCurves.plot",
    "learning_curves.LearningCurves.plot_for_ensemble",
)


class Mljar(Adapter):
    """`mode` is one of its own: `Explain`, `Perform` or `Compete`."""

    def __init__(self, mode: str = "Compete") -> None:
        self.mode = mode

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        rows, splits, holdout = TrainingRows.of(_plain(X), y, context), None, None
        # Its own folds would cut the groups and ignore time. With given ones it does not stack.
        if groups_matter(context.groups) or context.times is not None:
            rows = _with_copies(rows.arranged())
            fold = fold_numbers(rows.classes, rows.groups, 5)
            splits = [(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in np.unique(fold)]
            # It averages its folds' models, and forward folds would include one that knows only the earliest rows.
            if holdout := rows.later_holdout(0.2):
                splits = [(holdout.train, holdout.test)]
            splits = [(train, _with_every_class(rows.classes, test)) for train, test in splits]
        self.facts = {"metric": context.metric, **time_facts(context, holdout is not None)}
        self.automl = AutoML(
            mode=self.mode,
            ml_task=_TASKS[context.task],
            eval_metric=context.metric,
            # It finishes the model in hand, and then its ensemble, after the limit.
            total_time_limit=max(1, int(0.8 * context.seconds_left() - 1)),
            n_jobs=context.cores,
            random_state=context.seed,
            results_path=str(context.workdir / "mljar"),
            explain_level=0,
            validation_strategy={"validation_type": "custom"} if splits else "auto",
        )
        with contextlib.ExitStack() as patches:
            for name in _REPORTS:
                patches.enter_context(patch(f"supervised.utils.{name}", lambda *given, **named: {"threshold": 0.5}))
            self.automl.fit(rows.table, rows.y, sample_weight=rows.weights, cv=splits)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict_proba(_plain(X))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.automl.predict(_plain(X))

    def describe(self) -> Mapping[str, Any]:
        ranked = self.automl.get_leaderboard().sort_values("metric_value")
        return {"model": ranked["name"].iloc[0], "models": len(ranked), **self.facts}

    def save(self, folder: Path) -> None:
        shutil.copytree(self.automl.results_path, folder / "mljar")

    def load(self, folder: Path) -> None:
        self.automl = AutoML(results_path=str(folder / "mljar"))


def _plain(X: pd.DataFrame) -> pd.DataFrame:
    """It takes categories and text as Python strings."""
    words = X.select_dtypes(["category", "string"]).astype(object)
    return X.assign(**words.where(words.notna(), np.nan))


def _with_copies(rows: TrainingRows) -> TrainingRows:
    """Copies the rows of rare classes within their groups. Its own copies would lie in none of the given folds."""
    members = (np.flatnonzero(rows.classes == code) for code in np.unique(rows.classes))
    return rows.take(np.concatenate([np.resize(one, max(len(one), _RARE_ROWS)) for one in members]))


def _with_every_class(classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Lends held-out rows one training row of each class that they lack, without which its log loss fails."""
    return np.append(test, rows_to_lend(classes, classes[test]))
