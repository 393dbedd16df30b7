"""What each of the ad-image and news adapters is good at."""

import inspect
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from harness import Context, Dataset, Skip
from harness.adapters.elastic_net import ElasticNet
from harness.adapters.hillclimb import HillClimb
from harness.adapters.learners.timed_elastic_net import TimedElasticNet
from harness.adapters.random_forest import RandomForest
from harness.data.preparing import prepare
from harness.toolkit import tuning
from harness.worker import loading


@pytest.fixture
def auc(tmp_path, monkeypatch):
    """Trains on the first half of the rows. The trial limit keeps that short, so the clock decides nothing."""
    monkeypatch.setattr(tuning, "MAX_TRIALS", 1)

    def auc(adapter, X, y):
        X, y, half = pd.DataFrame(X).rename(columns=str), y.astype(int), len(y) // 2
        adapter.fit(X[:half], y[:half], Context(600, 0, 1, 2000, tmp_path))
        json.dumps(adapter.describe(), allow_nan=False)
        return roc_auc_score(y[half:], adapter.predict_proba(X[half:])[:, 1])

    return auc


def adapters(name, *packages):
    for package in packages:
        pytest.importorskip(package)
    return pytest.importorskip(f"harness.adapters.{name}")


def normal(rows, columns):
    return np.random.default_rng(0).normal(size=(rows, columns))


def test_elastic_net_finds_a_product_and_zeroes_the_noise(auc):
    X, adapter = normal(1600, 12), ElasticNet(C=0.03, l1_ratio=1.0)
    assert auc(adapter, X, X[:, 0] * X[:, 1] > 0) > 0.95
    assert (adapter.model.coef_ == 0).mean() > 0.8


@pytest.mark.parametrize("classes", [2, 3])
def test_the_elastic_net_is_scikit_learns_model(classes):
    X = normal(300, 5) + 1
    y = (X[:, :classes] + np.random.default_rng(1).normal(size=(300, classes))).argmax(axis=1)
    reference = LogisticRegression(C=0.1, l1_ratio=0.5, solver="saga", tol=1e-7, max_iter=5000).fit(X, y)
    assert TimedElasticNet(0.1, 0.5).fit(X, y).predict_proba(X) == pytest.approx(reference.predict_proba(X), abs=5e-3)


def test_random_forest_finds_bands(auc):
    X = normal(1200, 3)
    assert auc(RandomForest(trees=20), X, np.sin(4 * X[:, 0]) > 0) > 0.95


@pytest.mark.parametrize(
    ("name", "package", "cls"), [("gbm", "lightgbm", "GBM"), ("xgboost", "xgboost", "TunedXGBoost")]
)
def test_a_booster_goes_on_for_a_signal_and_stops_early_on_noise(auc, name, package, cls):
    make, X = getattr(adapters(name, package), cls), normal(800, 4)
    signal, noise = make(rate=0.15), make(rate=0.15)
    assert auc(signal, X, (X[:, 0] > 0) ^ (X[:, 1] > 0.5)) > 0.97
    auc(noise, X[:, :3], X[:, 3] > 0)
    assert noise.model.steps_ < 20 < signal.model.steps_


def test_early_stopping_cannot_gain_by_remembering_a_group():
    learner = adapters("learners.light_gbm", "lightgbm").LightGBM(min_rows=2, rate=0.3, max_rounds=100)
    groups = np.repeat(np.arange(200), 5)
    X, y = normal(200, 5)[groups, :4], normal(200, 5)[groups, 4] > 0
    assert learner.fit(X, y, groups).steps_ < 10 < 50 < learner.fit(X, y).steps_


def test_a_learner_without_time_takes_one_step_and_says_so():
    X = normal(200, 2)
    learner = adapters("learners.light_gbm", "lightgbm").LightGBM(max_seconds=-1).fit(X, X[:, 0] > 0)
    assert (learner.steps_, learner.timed_out_) == (1, True)


def test_mlp_learns_an_oblique_fold(auc):
    X, adapter = normal(1200, 8), adapters("mlp", "torch").MLP(units=64, layers=1, dropout=0, rate=0.01, decay=0.01)
    assert auc(adapter, X, np.abs(X.sum(axis=1)) > 2) > 0.97


def test_pca_net_finds_a_factor_spread_over_many_columns_with_gaps(auc):
    factor = np.random.default_rng(1).normal(size=600)
    X = normal(600, 150) + 0.4 * factor[:, None]
    X[::5, :10] = np.nan
    assert auc(adapters("pca_net", "torch").PcaNet(epochs=20), X, factor > 0) > 0.95


def test_pca_net_skips_three_classes(auc):
    with pytest.raises(Skip, match="two classes"):
        auc(adapters("pca_net", "torch").PcaNet(), normal(60, 2), np.arange(60) % 3)


def test_hillclimb_leans_on_whichever_member_suits_the_table(auc):
    X = normal(600, 6)
    oblique, banded = HillClimb(), HillClimb("kappa")
    assert auc(oblique, X, X.sum(axis=1) > 0) > 0.99
    y = np.sin(4 * X[:, 0]) > 0
    X[::4, 5] = np.nan
    assert auc(banded, X, y) > 0.95
    assert oblique.ensemble.weights[0] > 0.5 > banded.ensemble.weights[0]
    assert banded.describe()["imputed_columns"] == 1


def test_a_worker_finds_one_adapter_in_hillclimbs_file():
    assert loading.build(inspect.getfile(HillClimb), {"published": True}).published


def test_stack_passes_over_a_member_that_cannot_learn_the_table(auc):
    stack = adapters("stack", "torch", "lightgbm", "xgboost").Stack(["elastic-net/basic", "gbm/pca"])
    X = normal(600, 3)
    assert auc(stack, X, (np.abs(X[:, 0]) > 0.7) ^ (np.arange(600) % 10 == 0)) > 0.85
    assert stack.weights[1] > 0.8
    assert stack.describe()["weights"] == "by squared error on 300 rows"


@pytest.mark.parametrize("members", [[], ["svm"], ["gbm/raw"]])
def test_stack_refuses_unknown_members(members):
    with pytest.raises(ValueError, match="must be"):
        adapters("stack", "torch", "lightgbm", "xgboost").Stack(members)


@pytest.fixture(scope="module")
def bootstrap():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "bootstrap.py")))


@pytest.mark.parametrize(("apparent", "out_of_bag", "kappa"), [(0.9, 0.9, 0.9), (1, -0.1, 0), (1, 0.5, 0.6127)])
def test_the_632_plus_estimate(bootstrap, apparent, out_of_bag, kappa):
    assert bootstrap.plus_632(apparent, out_of_bag) == pytest.approx(kappa, abs=1e-4)


def test_a_resample_keeps_copies_together_and_tests_on_the_rest(bootstrap):
    task = prepare("t", Dataset(pd.DataFrame({"row": range(50)}), np.arange(50) % 2), screen=False)
    work, y = bootstrap.work_for(bootstrap.plan("rda", 50, 1, 0)[1], task)
    assert np.array_equal(work.training.groups, pd.factorize(work.training.X["row"])[0])
    assert sorted([*set(work.training.X["row"]), *work.test["row"]]) == list(range(50))
    assert np.array_equal(y, work.test["row"] % 2)
