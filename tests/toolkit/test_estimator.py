import numpy as np
import pandas as pd
import pytest
from optuna.distributions import IntDistribution
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from harness import Context, Skip
from harness.adapter import UNSUITED
from harness.toolkit.ensemble import out_of_fold
from harness.toolkit.estimator import SklearnAdapter


class Given(SklearnAdapter):
    def __init__(self, model):
        self.given = model

    def estimator(self, context):
        return self.given


def test_a_classifier_that_refuses_sparse_input_needs_no_more_than_naming(tmp_path):
    class Bayes(SklearnAdapter):
        def estimator(self, context):
            return GaussianNB()

    X, y = pd.DataFrame({"kind": pd.Categorical((np.arange(200) % 20).astype(str))}), np.arange(200) % 2
    adapter = Bayes()
    adapter.fit(X, y, Context(60, 0, 1, 1000, tmp_path))
    assert np.array_equal(adapter.predict_proba(X).argmax(axis=1), y)
    assert adapter.describe()["model"] == "GaussianNB()"


def test_tuning_cannot_score_by_remembering_a_group(tmp_path):
    class Neighbours(SklearnAdapter):
        space = {"n_neighbors": IntDistribution(1, 10)}  # noqa: RUF012

        def estimator(self, context):
            return KNeighborsClassifier()

    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 5)
    X, y = pd.DataFrame({"noise": random.random(150)[groups]}), random.integers(0, 2, 150)[groups]

    def best_score(groups):
        adapter = Neighbours()
        adapter.fit(X, y, Context(60, 0, 1, 1000, tmp_path, groups=groups))
        return max(trial["score"] for trial in adapter.describe()["trials"])

    assert best_score(None) > 0.95
    assert best_score(groups) < 0.65


def test_a_regressor_is_skipped_on_classes(tmp_path):
    X = pd.DataFrame({"x": range(10)})
    with pytest.raises(Skip, match=f"^{UNSUITED} classification: LinearRegression is a regressor"):
        Given(LinearRegression()).fit(X, np.arange(10) % 2, Context(60, 0, 1, 1000, tmp_path))


@pytest.mark.parametrize(
    ("last", "weighted", "expected"), [(DummyRegressor(), True, 0.75), (KNeighborsRegressor(10), False, 0.5)]
)
def test_weights_reach_a_pipelines_last_step_if_it_takes_them(tmp_path, last, weighted, expected):
    X, y, adapter = pd.DataFrame({"x": range(10)}), np.arange(10.0) % 2, Given(make_pipeline(StandardScaler(), last))
    adapter.fit(X, y, Context(60, 0, 1, 1000, tmp_path, weights=1 + 2 * y))
    assert adapter.predict(X) == pytest.approx(expected)
    assert adapter.describe()["weighted"] is weighted


def test_tuning_scores_by_the_weights(tmp_path):
    class Guess(SklearnAdapter):
        space = {"constant": IntDistribution(0, 1)}  # noqa: RUF012

        def estimator(self, context):
            return DummyRegressor(strategy="constant", constant=0)

    X, y = pd.DataFrame({"x": range(200)}), (np.arange(200) % 4 == 0).astype(float)
    for weights, best in (None, 0), (1 + 20 * y, 1):
        adapter = Guess()
        adapter.fit(X, y, Context(60, 0, 1, 1000, tmp_path, "mae", weights=weights))
        assert adapter.model.constant == best


def test_neither_tuning_nor_stacking_trains_on_the_future(tmp_path):
    gaps = []

    class Witness(RegressorMixin, BaseEstimator):
        """Its only column rises with the time."""

        def __init__(self, dial=0):
            self.dial = dial

        def fit(self, X, y):
            self.latest_ = X.max()
            return self

        def predict(self, X):
            gaps.append(X.min() - self.latest_)
            return np.zeros(len(X))

    class Witnessed(SklearnAdapter):
        space = {"dial": IntDistribution(0, 1)}  # noqa: RUF012

        def estimator(self, context):
            return Witness()

    random, adapter = np.random.default_rng(0), Witnessed()
    times, y = random.integers(0, 100, 300).astype(float), random.normal(size=300)
    X, context = pd.DataFrame({"time": times}), Context(60, 0, 1, 1000, tmp_path, times=times)
    adapter.fit(X, y, context)
    tuning = len(gaps)
    out_of_fold([adapter], X, y, context)
    assert len(gaps) - 5 == tuning >= 10
    assert min(gaps) > 0
