"""The search, on a model whose quality and cost are set by hand, under a clock that only that model moves."""

import time

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator, ClassifierMixin

from harness import Context
from harness.toolkit.estimator import SklearnAdapter


class Clock:
    now = 0.0

    def __call__(self):
        self.now += 1e-6
        return self.now


class Dial(ClassifierMixin, BaseEstimator):
    """Reads the first column, through noise that is least at `dial = best`."""

    def __init__(self, dial=0.0, best=0.8, floor=0.1, row_seconds=0.0, power=1):
        self.dial, self.best, self.floor, self.row_seconds, self.power = dial, best, floor, row_seconds, power

    def fit(self, X, y):
        time.monotonic.now += self.row_seconds * len(y) ** self.power
        return self

    def predict_proba(self, X):
        noise = np.random.default_rng(int(self.dial * 1e9)).normal(size=len(X))
        p = 1 / (1 + np.exp(-X[:, 0] - noise * (self.floor + 3 * abs(self.dial - self.best) * (self.floor < 1))))
        return np.column_stack([1 - p, p])


class Dialled(SklearnAdapter):
    space = {"dial": FloatDistribution(0, 1)}  # noqa: RUF012

    def __init__(self, dial=None, **settings):
        self.dial, self.settings = dial, settings

    def estimator(self, context):
        return Dial(**self.settings)


@pytest.fixture
def fit(monkeypatch, tmp_path):
    monkeypatch.setattr(time, "monotonic", Clock())

    def fit(adapter, rows=1000, budget=100.0, seed=0, memory_mb=1000, metric="auc"):
        y = np.arange(rows) % 2
        X = pd.DataFrame({"x": y + np.random.default_rng(seed).normal(size=rows)})
        context = Context(budget, seed, 1, memory_mb, tmp_path, metric, started=time.monotonic())
        adapter.fit(X, y, context)
        assert context.seconds_left() > 0
        return adapter.describe()

    return fit


@pytest.mark.parametrize("metric", ["auc", "logloss"])
def test_starts_from_the_defaults_finds_better_and_settles(fit, metric):
    adapter = Dialled()
    found = fit(adapter, metric=metric)
    assert found["trials"][0]["params"] == {"dial": 0.0}
    assert adapter.model.dial == pytest.approx(0.8, abs=0.15)
    assert found["metric"] == metric
    assert found["tuning"] == "stopped: settled; refitted with better parameters"
    assert fit(Dialled(), metric=metric) == found


def test_noise_seldom_unseats_the_defaults(fit):
    results = [fit(Dialled(floor=1), rows=200, seed=seed) for seed in range(10)]
    outscored = sum(max(t["score"] for t in r["trials"]) > r["trials"][0]["score"] for r in results)
    assert sum("refitted" in result["tuning"] for result in results) <= outscored / 2


def test_a_parameter_that_is_set_is_not_tuned(fit):
    found = fit(Dialled(dial=0.25))
    assert (found["model"], found["trials"]) == ("Dial(dial=0.25)", [])


def test_a_default_outside_the_space_is_still_tried_first(fit):
    class Outside(Dialled):
        def estimator(self, context):
            return Dial(dial=5.0)

    found = fit(Outside())
    assert found["trials"][0]["params"] == {"dial": 5.0}
    assert "refitted" in found["tuning"]


def test_time_is_left_for_the_refit(fit):
    found = fit(Dialled(row_seconds=0.01))
    assert found["tuning"] == "stopped: clock; refitted with better parameters"


@pytest.mark.parametrize(("row_seconds", "power"), [(0.005, 1), (1e-6, 2)])
def test_a_slow_estimator_gets_a_sample_and_says_so(fit, row_seconds, power):
    found = fit(Dialled(dial=0.5, row_seconds=row_seconds, power=power), rows=40_000)
    assert 5000 < found["rows"] < 20_000


def test_a_slow_estimator_is_still_tuned(fit):
    found = fit(Dialled(row_seconds=0.002), rows=100_000)
    assert "refitted" in found["tuning"]
    assert 10_000 < found["rows"] < 50_000


def test_a_matrix_too_large_for_the_memory_is_sampled(fit):
    assert fit(Dialled(), rows=100_000, memory_mb=1)["rows"] < 30_000
