"""The three real frameworks on numbers, times and weights, and the splits that they are given."""

import logging
import shutil
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from harness import Context, Dataset
from harness.adapters.support.deadline import call_within
from harness.adapters.support.training_rows import TrainingRows
from harness.adapters.support.weighted_log_loss import weighted_log_loss
from harness.checks import samples


def context(budget=1, **facts):
    return Context(budget, 0, 1, 2000, Path.cwd(), **facts)


@pytest.fixture(scope="module")
def h2o(tmp_path_factory):
    """With its linear model alone, its search ends long before the budget does."""
    if not shutil.which("java"):
        pytest.skip("needs Java")
    from harness.adapters.h2o import H2O

    adapter = H2O("GLM")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        try:
            adapter.start(replace(context(), workdir=tmp_path_factory.mktemp("h2o")))
            yield adapter
        finally:
            adapter.stop()


@pytest.fixture
def autogluon(monkeypatch):
    """The `best` preset with two small models, so that its search ends long before the budget does."""
    from harness.adapters.autogluon import AutoGluon, tabular_presets_dict

    models = {"GBM": {"num_boost_round": 100}, "XT": {"n_estimators": 40}}
    monkeypatch.setitem(tabular_presets_dict["best_quality"], "hyperparameters", models)
    return AutoGluon(stack_levels=0)


@pytest.fixture
def flaml():
    from harness.adapters.flaml import Flaml

    return Flaml(["lgbm", "lrl1"])


def training_rows(y, **row_data):
    return TrainingRows.of(pd.DataFrame({"x0": np.arange(len(y))}), np.asarray(y), context(**row_data))


def drifting(times, seed):
    """Light rows lie 8 too high, and a shop that opens at time 0.93 lies 6 higher than the other."""
    random = np.random.RandomState(seed)
    size, light = random.normal(size=len(times)), random.rand(len(times)) < 0.3
    new_shop = (times > 0.93) & (random.rand(len(times)) < 0.5)
    # The features bear the names of the adapters' own columns.
    X = pd.DataFrame({"weight": size, "label": 1.0 * new_shop})
    return Dataset(X, 3 * size + 6 * new_shop + 8 * light, weights=np.where(light, 1e-7, 1e-4), times=times)


def reloaded(adapter, folder):
    """A new adapter with the model that this one saved, and that was then moved. H2O's gets the server, emptied."""
    (folder / "saved").mkdir()
    adapter.save(folder / "saved")
    fresh = type(adapter)()
    if hasattr(adapter, "server"):
        from h2o import remove_all

        remove_all()
        fresh.workdir = adapter.workdir
    fresh.load((folder / "saved").rename(folder / "moved here"))
    return fresh


@pytest.mark.parametrize(("framework", "budget"), [("autogluon", 8), ("flaml", 1)])
def test_it_keeps_twelve_classes_in_order(request, framework, budget):
    adapter, sample = request.getfixturevalue(framework), samples.many_classes()
    adapter.fit(sample.X[:720], sample.y[:720], context(budget, task="multiclass", metric="logloss"))
    right = pd.Series(adapter.predict_proba(sample.X[720:]).argmax(axis=1) == sample.y[720:])
    assert right.groupby(sample.y[720:]).mean().min() > 0.5


@pytest.mark.parametrize(("framework", "budget"), [("h2o", 60), ("autogluon", 60), ("flaml", 2)])
def test_it_predicts_numbers_by_their_weights_and_knows_the_latest_rows(request, tmp_path, framework, budget):
    adapter = request.getfixturevalue(framework)
    past, future = drifting(np.random.RandomState(0).rand(1500), 1), drifting(np.full(300, 2.0), 2)
    row_data = {"weights": past.weights, "times": past.times, "groups": np.arange(1500) // 2}
    adapter.fit(past.X, past.y, context(budget, task="regression", metric="mae", **row_data))
    # A model that ignores the weights, or that has not seen the new shop, is off by more than 2.
    assert np.average(np.abs(adapter.predict(future.X) - future.y), weights=future.weights) < 1.5
    assert adapter.describe()["time"] == "validated on later rows"
    if framework != "flaml":  # It is pickled.
        before = adapter.predict(future.X)
        np.testing.assert_array_equal(reloaded(adapter, tmp_path).predict(future.X), before)


@pytest.mark.usefixtures("h2o")
def test_an_h2o_ensemble_predicts_with_its_refitted_members():
    from h2o import H2OFrame
    from h2o.estimators import H2OGradientBoostingEstimator, H2OStackedEnsembleEstimator

    from harness.adapters.support.h2o_refit import refit

    x = np.random.RandomState(0).rand(300)
    whole = H2OFrame(pd.DataFrame({"x": x, "y": x + 6 * (x > 0.8)}), destination_frame="whole")
    early, late = whole[whole["x"] < 0.8], whole[whole["x"] > 0.85]
    member = H2OGradientBoostingEstimator(ntrees=5, learn_rate=0.8).train(y="y", training_frame=early)
    ensemble = H2OStackedEnsembleEstimator(base_models=[member])
    ensemble.train(y="y", training_frame=early, blending_frame=early)
    assert refit(ensemble.model_id, "whole", 1.25, context(budget=0)) == "0 of 1"
    assert ensemble.predict(late).max() < 1
    assert refit(ensemble.model_id, "whole", 1.25, context(budget=60)) == "1 of 1"
    assert ensemble.predict(late).min() > 6


def endless(*arguments, **options):
    time.sleep(3600)


def test_autogluon_gives_up_a_model_and_a_reading_that_ignore_the_budget(autogluon, monkeypatch):
    from harness.adapters.autogluon import tabular_presets_dict

    monkeypatch.setitem(tabular_presets_dict["best_quality"], "auto_stack", False)
    monkeypatch.setattr("autogluon.tabular.models.XTModel._fit", endless)
    monkeypatch.setattr("autogluon.tabular.TabularPredictor.persist", endless)
    # Each wait is cut to a moment, so that the test does not depend on the machine's speed.
    monkeypatch.setattr("harness.adapters.autogluon.call_within", lambda _, *rest: call_within(0.05, *rest))
    X = pd.DataFrame({"a": np.arange(200.0)})
    autogluon.fit(X, np.arange(200) // 100, context(60))
    assert autogluon.describe()["models"] == 2  # LightGBM and the ensemble.
    assert list(autogluon.predict_proba(X.iloc[[0, -1]]).argmax(axis=1)) == [0, 1]


def test_flaml_gives_up_a_trial_that_ignores_the_budget_and_refits_the_best(flaml, monkeypatch):
    monkeypatch.setattr("flaml.automl.model.RandomForestEstimator.fit", endless)
    flaml.learners = ["sgd", "rf"]
    X = pd.DataFrame({"a": np.linspace(-1, 1, 200)})
    flaml.fit(X, np.arange(200) // 100, context(1))
    assert flaml.describe()["model"].startswith("sgd")
    assert list(flaml.predict_proba(X.iloc[[0, -1]]).argmax(axis=1)) == [0, 1]


def test_flamls_sgd_gets_only_the_epochs_that_there_is_time_for():
    from flaml.automl.model import SGDEstimator

    from harness.adapters.support.flaml_limits import learners_on_time

    learner, epochs = SGDEstimator("binary", loss="log_loss"), []
    with learners_on_time(), warnings.catch_warnings(action="ignore"):
        for budget in (1e-6, 3600):
            learner.fit(np.linspace(-1, 1, 200)[:, None], np.arange(200) // 100, budget)
            epochs.append(learner.estimator.max_iter)
    assert epochs == [1, 1000]


@pytest.mark.usefixtures("h2o")
def test_a_cancelled_h2o_job_stops_although_nobody_waits_for_it():
    from h2o import H2OFrame, api

    from harness.adapters.support.h2o_server import cancel, wait

    H2OFrame(pd.DataFrame(np.random.RandomState(0).rand(50, 2), columns=["x", "y"]), destination_frame="noise")
    settings = {"ntrees": 100_000, "score_each_iteration": True}
    reply = api("POST /3/ModelBuilders/gbm", data={"training_frame": "noise", "response_column": "y", **settings})
    assert not wait(reply, lambda: True)
    cancel(reply, patience=0)
    while (status := api(f"GET /3/Jobs/{reply['job']['key']['name']}")["jobs"][0]["status"]) == "RUNNING":
        time.sleep(0.02)
    assert status.startswith("CANCEL")


def test_autogluon_weighs_its_log_loss(autogluon, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("autogluon"), "propagate", True)
    random = np.random.RandomState(0)
    X = pd.DataFrame({"a": random.normal(size=600)})
    y = np.digitize(X["a"], [-0.5, 0.5])
    autogluon.fit(X, y, context(60, task="multiclass", metric="logloss", weights=random.rand(600) + 0.1))
    assert log_loss(y, autogluon.predict_proba(X)) < 0.3
    assert "Fitting model" in caplog.text
    assert "does not support sample weights" not in caplog.text


@pytest.mark.parametrize("times", [None, np.arange(6000.0)], ids=["timeless", "timed"])
def test_flaml_copes_with_weights_and_a_class_that_its_holdout_lacks(flaml, times):
    X = pd.DataFrame(np.random.RandomState(0).normal(size=(6000, 2)))
    y = np.append(2, X[0][1:] > 0)
    flaml.fit(X, y, context(task="multiclass", metric="logloss", times=times, weights=np.linspace(1, 2, 6000)))
    assert (flaml.predict_proba(X).argmax(axis=1) == y).mean() > 0.95


def test_flaml_scores_each_fold_on_later_rows_of_other_groups_with_their_own_weights(flaml, monkeypatch):
    from flaml.automl import ml
    from flaml.automl.task import generic_task

    fits = []

    def score(config, estimator, X, y, X_val, y_val, weights_val, *rest, fit_kwargs, **options):
        fits.append((X["x0"], X_val["x0"], fit_kwargs["sample_weight"], weights_val))
        return ml.get_val_loss(config, estimator, X, y, X_val, y_val, weights_val, *rest, **options)

    monkeypatch.setattr(generic_task, "get_val_loss", score)
    row = np.random.RandomState(0).permutation(300) + 1.0
    job = context(task="regression", metric="rmse", times=row // 7, groups=(row // 5).astype(int), weights=row)
    flaml.fit(pd.DataFrame({"row": row}), row, job)
    assert len(fits) >= 5
    for past, later, weights, later_weights in fits:
        assert past.max() // 7 < later.min() // 7
        assert not set(past // 5) & set(later // 5)
        assert np.append(weights, later_weights) == pytest.approx(np.append(past, later) / row.mean())


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 9), st.integers(0, 30)), min_size=4, max_size=80))
def test_splits_in_time_test_both_classes_on_later_rows_of_other_groups(entries):
    y, times, groups = np.array([(0, 0, 0), (1, 1, 1), *entries]).T
    rows = training_rows(y, times=times.astype(float), groups=groups)
    for split in filter(None, [rows.later_holdout(0.1), *rows.later_folds(5)]):
        assert times[split.train].max() < times[split.test].min()
        assert not set(groups[split.train]) & set(groups[split.test])
        assert set(y[split.train]) == set(y[split.test]) == {0, 1}


@pytest.mark.parametrize(("last_positive", "held_out"), [(999, 100), (850, 200), (520, 500), (400, None)])
def test_a_holdout_widens_until_it_has_enough_of_both_classes(last_positive, held_out):
    times = np.arange(1000.0)
    split = training_rows(1 * ((times % 4 == 0) & (times <= last_positive)), times=times).later_holdout(0.1)
    assert (split and len(split.test)) == held_out


def test_a_class_that_begins_late_lends_one_row_and_leaves_the_holdout_its_size():
    y = np.append(np.arange(995) % 2, [2] * 5)
    split = training_rows(y, times=np.arange(1000.0)).later_holdout(0.1)
    assert (len(split.test), (y[split.train] == 2).sum()) == (100, 1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_weighted_log_loss_is_scikit_learns(classes):
    random = np.random.RandomState(0)
    y, probabilities, weights = random.randint(classes, size=50), random.dirichlet([1] * classes, 50), random.rand(50)
    passed = probabilities[:, 1] if classes == 2 else probabilities
    assert weighted_log_loss(y, passed, weights) == pytest.approx(log_loss(y, probabilities, sample_weight=weights))
