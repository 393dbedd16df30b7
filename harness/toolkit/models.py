"""Calls on a scikit-learn estimator that depend on its kind and on what its `fit` takes."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from harness.adapter import UNSUITED, Skip
from harness.toolkit.column_encoders import Matrix
from harness.toolkit.contexts import with_mean_one


def regresses(model: Any) -> bool:
    """Whether it predicts numbers. One that does not declare its kind does so unless it has `predict_proba`."""
    return is_regressor(model) or not (is_classifier(model) or hasattr(model, "predict_proba"))


def require_kind(model: Any, predicts_numbers: bool, task: str) -> None:
    """Raises `Skip` for a classifier on numbers, and for a regressor on classes."""
    if predicts_numbers != (task == "regression"):
        asked, kind = ("classification", "regressor") if predicts_numbers else ("regression", "classifier")
        raise Skip(f"{UNSUITED} {asked}: {type(model).__name__} is a {kind}")


def fit_keyword(model: Any, name: str) -> str | None:
    """The keyword by which `fit` hands `name` to the model, or to a pipeline's last step. None if that lacks it."""
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        keyword = fit_keyword(last, name)
        return keyword and f"{step}__{keyword}"
    return name if has_fit_parameter(model, name) else None


def fit_model(
    model: Any,
    X: Matrix,
    y: np.ndarray,
    groups: np.ndarray | None,
    times: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Any:
    """Fits a model, with whichever of `groups`, `times` and `sample_weight` it takes. The weights get the mean 1."""
    offered = {"groups": groups, "times": times, "sample_weight": with_mean_one(weights)}
    # A model that takes `groups` may require it.
    keywords = {name: fit_keyword(model, name) for name in offered if offered[name] is not None or name == "groups"}
    return model.fit(X, y, **{keyword: offered[name] for name, keyword in keywords.items() if keyword})


def cut_short(model: Any) -> bool:
    """Whether an estimator that watches the clock says that it stopped for it."""
    return bool(getattr(model, "timed_out_", False))
