"""Deadlines for the learners of FLAML that ignore the time which a trial is given."""

import contextlib
import time
import warnings
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from flaml.automl.model import CatBoostEstimator, SGDEstimator

#: scikit-learn's default, which FLAML leaves as it is.
_SGD_EPOCHS = 1000


@contextlib.contextmanager
def learners_on_time() -> Iterator[None]:
    """Within the block, FLAML's CatBoost and SGD end in time, with the model that they have reached."""
    fit = SGDEstimator.fit

    def fit_sgd(learner: SGDEstimator, X: Any, y: Any, budget: float, *arguments: Any, **options: Any) -> float:
        """SGD cannot be interrupted, so it gets as many epochs as there is time for at the speed of a first one."""
        learner.params["max_iter"] = 1
        with warnings.catch_warnings(action="ignore"):
            first = fit(learner, X, y, None, *arguments, **options)
        learner.params["max_iter"] = max(1, int(min(_SGD_EPOCHS, (budget - first) / max(first, 1e-6))))
        return first + fit(learner, X, y, budget, *arguments, **options)

    with patch.object(CatBoostEstimator, "_callbacks", _until_deadline), patch.object(SGDEstimator, "fit", fit_sgd):
        yield


def _until_deadline(start_time: float, deadline: float, free_mem_ratio: float | None) -> list[Any]:
    """CatBoost's callbacks. FLAML 2.8 gives each trial a deadline, and applies it to every booster but this one."""
    return [SimpleNamespace(after_iteration=lambda info: time.time() < deadline)]
