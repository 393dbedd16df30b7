"""InterpretML's Explainable Boosting Machine, with as many of its 14 bags as the budget allows."""

# /// script
# dependencies = ["interpret-core>=0.7.8,<0.8"]
# ///

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from multiprocessing.managers import SharedMemoryManager
from typing import Any
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor, merge_ebms

from harness import Adapter, Context
from harness.adapters.support.plain_table import PlainTable
from harness.toolkit.contexts import with_mean_one
from harness.toolkit.validation import validation_split

#: The search for pairs cannot be interrupted. It takes about this long for a pair, and for each of the pair's rows.
_PAIR_SECONDS, _PAIR_ROW_SECONDS = 1e-4, 1e-8
_MANAGER = "interpret.glassbox._ebm._ebm.SharedMemoryManager"


class Ebm(Adapter):
    """`settings` are the estimator's own, such as `outer_bags` or `interactions`."""

    def __init__(self, **settings: Any) -> None:
        ExplainableBoostingClassifier(**settings)  # Refuses an unknown name before any job.
        self.settings = settings

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        regression = context.task == "regression"
        self.metric = "rmse" if regression else "logloss"
        self.plain = PlainTable(X, embed_text=True, seed=context.seed)
        table = self.plain(X)
        weights = with_mean_one(context.weights)
        kind = ExplainableBoostingRegressor if regression else ExplainableBoostingClassifier
        settings = kind(**self.settings).get_params()
        wanted, deadline = settings["outer_bags"], time.time() + 0.97 * context.seconds_left() - 0.2
        search = table.shape[1] ** 2 / 2 * (_PAIR_SECONDS + _PAIR_ROW_SECONDS * len(table))
        if search > context.budget / 10 and "interactions" not in self.settings:
            settings["interactions"] = 0
        settings |= {"n_jobs": context.cores, "callback": lambda *progress: time.time() > deadline}

        # A deadline stops all bags at once, and those that had not begun would be averaged in as zeros.
        rounds: list[Any] = []
        for first in range(0, wanted, context.cores):
            seeds = context.seed * wanted + np.arange(first, min(first + context.cores, wanted))
            bags = np.column_stack([_bag(y, replace(context, seed=int(seed) % 2**31), settings) for seed in seeds])
            model = kind(**settings | {"outer_bags": len(seeds), "random_state": int(seeds[0]) % 2**31})
            # Worker processes would spend seconds on imports. The deadline's flag has a socket, whose usual path can be
            # too long for one, unlike a relative path.
            manager = partial(SharedMemoryManager, address=f"ebm-{first}")
            with joblib.parallel_config("threading"), patch(_MANAGER, manager):
                model.fit(table, y, weights, bags=bags).set_params(callback=None)
            late = time.time() > deadline
            if not (late and rounds):
                rounds.append(model)
                self.converged = not late
            if late:
                break
            settings["interactions"] = [term for term in model.term_features_ if len(term) > 1] or 0
        self.bags = sum(model.outer_bags for model in rounds)
        self.model = merge_ebms(rounds) if len(rounds) > 1 else rounds[0]

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self.plain(X))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self.plain(X))

    def describe(self) -> Mapping[str, Any]:
        pairs = sum(len(term) > 1 for term in self.model.term_features_)
        model = f"EBM (bags={self.bags}, pairs={pairs})"
        return {"model": model, "metric": self.metric, "models": self.bags, "converged": self.converged}


def _bag(y: np.ndarray, context: Context, settings: Mapping[str, Any]) -> np.ndarray:
    """Marks the rows to train on with 1 and those to stop early on with -1. Its own bags ignore groups and time."""
    split = validation_split(y, context, settings["validation_size"])
    bag = np.zeros(len(y), np.int8)
    bag[split.train], bag[split.test] = 1, -1
    return bag
