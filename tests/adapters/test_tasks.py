"""The hand-built adapters on numbers, on weighted rows and on rows with times."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

from harness import Adapter, Context, Skip
from harness.adapter import UNSUITED
from harness.adapters.learners.timed_elastic_net import TimedLinear
from harness.toolkit import tuning
from harness.worker.weights import WatchedContext

#: Each module's class, and parameters that keep it quick.
MAKERS = {
    "constant": ("Constant", {}),
    "elastic_net": ("ElasticNet", {}),
    "random_forest": ("RandomForest", {"trees": 20}),
    "gbm": ("GBM", {"rate": 0.2}),
    "xgboost": ("TunedXGBoost", {"rate": 0.2}),
    "mlp": ("MLP", {"units": 32, "layers": 1, "dropout": 0, "rate": 0.01, "decay": 0.01}),
    "stack": ("Stack", {"members": ["elastic-net/basic", "elastic-net/linear"]}),
    "logistic": ("Logistic", {}),
    "c50": ("C50", {"trials": 1}),
    "twin_logistic": ("TwinLogistic", {}),
    "rda": ("RDA", {}),
    "hillclimb": ("HillClimb", {"published": True}),
    "pair_rates": ("PairRates", {"trees": 10}),
    "pca_net": ("PcaNet", {"epochs": 1}),
    "vw": ("VW", {"bags": 1}),
    "fm": ("FM", {}),
    "wide_deep": ("WideDeep", {}),
}
REGRESSORS = ["constant", "elastic_net", "random_forest", "gbm", "xgboost", "mlp", "stack"]
ROWS = 600
X = pd.DataFrame({"x": np.random.default_rng(0).uniform(-1, 1, ROWS), "kind": pd.Categorical(np.arange(ROWS) % 3)})
EVEN = np.arange(ROWS) % 2 == 0


def make(name):
    cls, parameters = MAKERS[name]
    return getattr(pytest.importorskip(f"harness.adapters.{name}"), cls)(**parameters)


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """The trial limit keeps a fit short, so the clock decides nothing."""
    monkeypatch.setattr(tuning, "MAX_TRIALS", 1)

    def fit(name, y, metric="rmse", kind=Context, **rows):
        adapter, task = make(name), "regression" if y.dtype == float else "binary"
        adapter.fit(X, y, kind(600, 0, 1, 2000, tmp_path, metric, task=task, **rows))
        json.dumps(adapter.describe(), allow_nan=False)
        return adapter

    return fit


@pytest.mark.parametrize("name", REGRESSORS[1:])
@pytest.mark.parametrize(("unit", "offset", "times"), [(1e-9, 0, None), (1e3, 1e12, np.arange(ROWS) // 7.0)])
def test_learns_numbers_in_any_unit(fit, name, unit, offset, times):
    signal = X["x"].to_numpy() + (X["kind"] == 1).to_numpy()
    predictions = fit(name, signal * unit + offset, times=times).predict(X)
    assert predictions.shape == (ROWS,)
    assert np.std((predictions - offset) / unit - signal) < 0.25 * signal.std()


@pytest.mark.parametrize("name", REGRESSORS)
def test_aims_at_the_mean_for_rmse_and_towards_the_median_for_mae(fit, name):
    y = np.random.default_rng(1).normal(size=ROWS) + 100.0 * (np.arange(ROWS) % 20 == 0)
    assert fit(name, y, "rmse").predict(X).mean() == pytest.approx(5, abs=2)
    assert fit(name, y, "mae").predict(X).mean() < 2.9


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_constant_target_is_predicted(fit, name):
    assert fit(name, np.full(ROWS, 7.0)).predict(X) == pytest.approx(7, abs=0.05)


@pytest.mark.parametrize("name", REGRESSORS)
@pytest.mark.parametrize(("metric", "expected"), [("rmse", 0.9), ("mae", 1)])
def test_heavy_rows_pull_the_numbers_their_way(fit, name, metric, expected):
    adapter = fit(name, EVEN.astype(float), metric, weights=np.where(EVEN, 9e-6, 1e-6))
    assert adapter.predict(X).mean() == pytest.approx(expected, abs=0.08)
    assert adapter.describe().get("weighted", name == "constant")


@pytest.mark.parametrize("name", [*REGRESSORS, "logistic", "c50", "rda"])
def test_heavy_rows_pull_the_probabilities_their_way(fit, name):
    adapter = fit(name, EVEN.astype(int), "logloss", weights=np.where(EVEN, 9e6, 1e6))
    assert adapter.predict_proba(X)[:, 1].mean() == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize("name", ["rda", "hillclimb", "pca_net", "vw", "fm", "twin_logistic", "pair_rates"])
def test_only_an_adapter_that_fits_with_the_weights_passes_for_weighted(fit, name, monkeypatch):
    monkeypatch.setattr(WatchedContext, "weights_read", False)
    adapter = fit(name, EVEN.astype(int), "auc", WatchedContext, weights=1.0 + EVEN, times=np.arange(ROWS) / 2)
    weighted = adapter.describe().get("weighted", WatchedContext.weights_read)
    assert weighted == (name not in ("pca_net", "vw", "fm"))
    adapter.stop()


@pytest.mark.parametrize("name", ["logistic", "c50", "rda"])
def test_a_classifier_is_skipped_on_numbers(fit, name):
    with pytest.raises(Skip, match=f"^{UNSUITED} regression"):
        fit(name, X["x"].to_numpy())


@pytest.mark.parametrize("name", ["twin_logistic", "hillclimb", "pair_rates", "pca_net", "vw", "fm", "wide_deep"])
def test_a_recipe_for_classes_defines_no_predict(name):
    assert type(make(name)).predict is Adapter.predict


def test_the_linear_model_is_scikit_learns_elastic_net():
    random = np.random.default_rng(0)
    matrix, weights = random.normal(1, 1, (300, 5)), np.tile([0.5, 1.5], 150)
    y = 50 + 20 * (matrix[:, 0] - matrix[:, 1] + random.normal(size=300))
    ours = TimedLinear(C=0.05).fit(matrix, y, weights)
    reference = ElasticNet(1 / (0.05 * 300), tol=1e-8).fit(matrix, ours.scale_.scaled(y), weights)
    assert ours.predict(matrix) == pytest.approx(ours.scale_.restored(reference.predict(matrix)), abs=0.2)


def test_early_stopping_watches_the_latest_rows_and_then_learns_from_them():
    learner = pytest.importorskip("harness.adapters.learners.light_gbm").LightGBM
    times = np.random.default_rng(0).permutation(ROWS).astype(float)
    seen = []

    class Watched(learner):
        def _steps(self, train, held):
            seen.append((train.X.max(), held.X.min()))
            return super()._steps(train, held)

    model = Watched(rate=0.3, max_rounds=20, loss="rmse").fit(times[:, None], times, times=times)
    assert seen[0] == (499, 500)
    assert model.predict([[599]]) > 550
