"""Runs a user's scikit-learn estimator as it is: on their own columns, with no encoding and no tuning."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from harness import privacy
from harness.adapter import Adapter, Context
from harness.data.original import Original
from harness.tables.columns import quoted
from harness.toolkit.contexts import with_mean_one
from harness.toolkit.models import fit_keyword, regresses, require_kind

_COMMITTEES = (VotingClassifier, VotingRegressor, StackingClassifier, StackingRegressor)


class EstimatorAdapter(Adapter):
    """Fits `estimator`, which is the job's own copy. The `original` is None where the adapter is only probed."""

    def __init__(self, estimator: Any, original: Original | None) -> None:
        self.model, self._given, self._config = estimator, original, sklearn.get_config()
        #: Whether it has steps or code of the user's, which were written for the table as the user has it. A
        #: library's estimator on its own can do nothing with dates or strings, but may take categories.
        self._prepares = any(map(_prepares, _parts(estimator)))
        self.takes_dates = self._prepares

    @property
    def _original(self) -> Original:
        assert self._given
        return self._given

    def start(self, context: Context) -> None:
        last = predictor_of(self.model)
        numbers = regresses(self.model) if hasattr(last, "__sklearn_tags__") else not hasattr(last, "predict_proba")
        require_kind(last, numbers, context.task)
        if self._original.ids and any(map(_selects_by_position, _parts(self.model))):
            raise ValueError(
                f"It selects columns by position, and {quoted(self._original.ids)} was left out as an id. "
                "Select by name, name that column in `drop` and count without it, or keep it with `kinds`."
            )
        _give_seeds_and_cores(self.model, context)

    def fit(self, X: pd.DataFrame, y: np.ndarray, context: Context) -> None:
        weights = with_mean_one(context.weights)
        row_data = {"sample_weight": weights, "groups": context.groups, "times": context.times}
        offered = {name: values for name, values in row_data.items() if values is not None}
        if context.times is not None:
            # `TimeSeriesSplit` takes the order of the rows for that of time.
            order = np.argsort(context.times, kind="stable")
            X, y = X.iloc[order].reset_index(drop=True), y[order]
            offered = {name: values[order] for name, values in offered.items()}
        keywords = {name: _keyword(self.model, name) for name in offered}
        self._weighted = None if weights is None else keywords["sample_weight"] is not None
        labels = y if context.task == "regression" else self._original.labels()[y]
        # As a Series, since a user's step may well group by it.
        given = pd.Series(labels) if self._prepares else labels
        self.model.fit(self._table(X), given, **{key: offered[name] for name, key in keywords.items() if key})

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        with sklearn.config_context(**self._config):
            return self.model.predict(self._table(X))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        labels, method = self._original.labels(), self._method()
        with sklearn.config_context(**self._config):
            values = np.asarray(getattr(self.model, method)(self._table(X)))
        if method == "predict":
            return (values.reshape(-1, 1) == labels).astype(float)
        if method == "decision_function":
            values = _squashed(values)
        # Its columns follow the sorted labels, and the codes need not.
        known = pd.Index(getattr(self.model, "classes_", np.sort(labels)))
        return values[:, known.get_indexer(labels)] if values.shape[1:] == labels.shape else values

    def describe(self) -> Mapping[str, Any]:
        searches = [part for part in _parts(self.model) if hasattr(part, "best_params_")]
        chosen = {name: value for search in searches for name, value in search.best_params_.items()}
        line = _outline(self.model) + "".join(f", {name}={value}" for name, value in _public(chosen).items())
        if self._original.classes and (method := self._method()) != "predict_proba":
            line += f"; uncalibrated, from {method}"
        if blank := self._original.blank_ids():
            line += f"; the id {quoted(blank)} is 0 in every row"
        weighted = {} if self._weighted is None else {"weighted": self._weighted}
        return {"model": line, "parameters": _public(_parameters(self.model) | chosen), **weighted}

    def _table(self, X: pd.DataFrame) -> pd.DataFrame:
        return self._original.as_given(X) if self._prepares else self._original.with_names(X)

    def _method(self) -> str:
        """The classifier's method that says most. Decisions between pairs of classes are no score for each."""
        pairwise = len(self._original.classes) > 2 and any(
            getattr(part, "decision_function_shape", "") == "ovo" for part in _parts(self.model)
        )
        methods = ("predict_proba", *["decision_function"] * (not pairwise), "predict")
        return next(name for name in methods if hasattr(self.model, name))


def predictor_of(model: Any) -> Any:
    """The estimator at the end of a pipeline or inside a search."""
    if isinstance(model, Pipeline) and model.steps:
        return predictor_of(model.steps[-1][1])
    return predictor_of(model.estimator) if isinstance(model, BaseSearchCV) else model


def _parameters(model: Any, deep: bool = True) -> dict[str, Any]:
    try:
        return dict(model.get_params(deep=deep))
    except AttributeError:  # It does not keep to scikit-learn's conventions.
        return {}


def _parts(model: Any) -> Iterator[Any]:
    """The estimator and all those inside it."""
    yield model
    yield from (part for part in _parameters(model).values() if hasattr(part, "fit") and not isinstance(part, type))


def _prepares(part: Any) -> bool:
    """Whether it is a pipeline, or of a class that is the user's own."""
    file = getattr(sys.modules.get(type(part).__module__), "__file__", None) or ""
    return isinstance(part, Pipeline) or "-packages/" not in file


def _selects_by_position(part: Any) -> bool:
    selectors = [columns for *_, columns in part.transformers] if isinstance(part, ColumnTransformer) else []
    ends = ([one.start, one.stop] if isinstance(one, slice) else np.ravel(one).tolist() for one in selectors)
    return any(isinstance(end, int) for each in ends for end in each)


def _give_seeds_and_cores(model: Any, context: Context) -> None:
    """Fills in the seeds that the user left open, and holds `n_jobs` to the job's cores."""
    owners = list(_parts(model))
    parallel = any(_parameters(part, deep=False).get("n_jobs") not in (None, 1) for part in owners)
    for number, part in enumerate(owners):
        own, changes = _parameters(part, deep=False), {}
        if own.get("random_state", 0) is None:
            # Two like members of an ensemble must not become one.
            changes["random_state"] = context.seed + 1000 * number
        jobs = own.get("n_jobs", 1)
        # Forests and boosters work in threads. A search's or a transformer's processes may cost more than they give.
        unset = jobs is None and "n_estimators" in own and not parallel
        if unset or (jobs is not None and not 0 < jobs <= context.cores):
            changes["n_jobs"] = context.cores
        if changes:
            part.set_params(**changes)


def _keyword(model: Any, name: str) -> str | None:
    """The keyword by which `fit` hands row data to the part that uses it, if there is one."""
    if sklearn.get_config()["enable_metadata_routing"] and len(list(_parts(model))) > 1:
        return name if get_routing_for_object(model).consumes("fit", [name]) else None
    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        return (inner := _keyword(last, name)) and f"{step}__{inner}"
    if isinstance(model, BaseSearchCV):
        if name == "groups":
            return name if get_routing_for_object(model.cv).consumes("split", [name]) else None
        return _keyword(model.estimator, name)
    if isinstance(model, TransformedTargetRegressor):
        return _keyword(model.regressor, name) if model.regressor else None
    if isinstance(model, _COMMITTEES):
        members = (member for _, member in model.estimators if member != "drop")
        return name if name == "sample_weight" and all(_keyword(member, name) == name for member in members) else None
    return fit_keyword(model, name)


def _squashed(margins: np.ndarray) -> np.ndarray:
    """Shares in the order of a classifier's margins. The logistic function would make ties of all large ones."""
    margins = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    shares = 1 + margins / (1 + np.abs(margins))
    return shares / shares.sum(axis=1, keepdims=True)


def _outline(model: Any) -> str:
    """The classes that an estimator is made of. Its `repr` would also show addresses and private values."""
    if isinstance(model, Pipeline):
        return f"Pipeline({', '.join(_outline(step) for _, step in model.steps if hasattr(step, 'fit'))})"
    name = type(model).__name__
    return f"{name}({_outline(model.estimator)})" if isinstance(model, BaseSearchCV) else name


def _public(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that are numbers, words or estimators, without secrets."""
    plain = {name: one.item() if isinstance(one, np.generic) else one for name, one in parameters.items()}
    return {
        name: _outline(one) if hasattr(one, "fit") else privacy.public_value(name, one)
        for name, one in plain.items()
        if hasattr(one, "fit") or (isinstance(one, int | float | str) and one == one)
    }
