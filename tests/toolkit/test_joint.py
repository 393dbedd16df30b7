"""Calibration, and the joint selection and tuning of an ensemble's members."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import IntDistribution
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import roc_auc_score

from harness import Context
from harness.toolkit import estimator, selection, tuning
from harness.toolkit.blending import hill_climb, merit
from harness.toolkit.calibration import Calibration, logs_of
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.joint_ensemble import JointEnsemble
from harness.toolkit.selection import Selector

Y = np.arange(1200) % 2


def probabilities(odds):
    return softmax(np.column_stack([np.zeros(len(odds)), odds]), axis=1)


def evidence(*strengths):
    """Columns that are independent within each class, whose means differ by these strengths."""
    return np.random.default_rng(0).normal(size=(len(Y), len(strengths))) + np.outer(Y - 0.5, strengths)


def test_an_overconfident_member_shares_the_blend_once_both_are_calibrated():
    sure, timid = evidence(2, 1.6).T
    held = np.stack([probabilities(10 * np.sign(sure) + np.arcsinh(sure)), probabilities(timid / 5)])
    selector = Selector("auc", Y, None, 25)
    blend = selector.select([selector.candidate("one", {}, one) for one in held])
    assert len(blend.weights) == 2
    assert blend.merit > merit("auc", Y, np.tensordot(hill_climb(held, Y, "auc"), held, 1)) + 0.01


def test_calibration_recovers_the_true_probabilities_of_three_classes():
    random = np.random.default_rng(0)
    logs = random.normal(size=(5000, 3))
    y = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    distorted = logs_of(softmax(4 * logs + [2, 0, -1], axis=1))
    assert softmax(Calibration.of(distorted, y)(distorted), axis=1) == pytest.approx(softmax(logs, axis=1), abs=0.03)


def test_calibration_follows_the_rows_that_count():
    logs = np.zeros((len(Y), 2))
    assert softmax(Calibration.of(logs, Y, 1e-6 + 8e-6 * Y)(logs), axis=1)[0, 1] == pytest.approx(0.9, abs=0.01)


def test_a_few_rows_rule_out_no_class():
    y = Y[:10]
    logs = logs_of(0.1 + 0.7 * np.eye(3)[y])
    assert softmax(Calibration.of(logs, y)(logs), axis=1).min() > 0.001


def test_a_blend_holds_only_so_many_models_and_those_that_there_is_time_to_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MAX_MODELS", 3)
    selector, columns = Selector("logloss", Y, None, 10), evidence(0.5, 3, 2, 2, 2, 2).T
    costs = [0, 5000, 300, 300, 300, 300]
    candidates = [selector.candidate("one", {}, probabilities(x), cost) for x, cost in zip(columns, costs, strict=True)]
    assert len(selector.select(candidates[2:]).weights) == 3
    assert selector.select(candidates, Context(1000, 0, 1, 1000, tmp_path)).seconds == 600
    assert selector.select(candidates, Context(-1, 0, 1, 1000, tmp_path)).weights == {candidates[0]: 1}


class Column(ClassifierMixin, BaseEstimator):
    """Takes one column for the log-odds. On `late_rows` rows, any but the first says that it ran out of time."""

    def __init__(self, column=0, late_rows=None):
        self.column = column
        self.late_rows = late_rows

    def fit(self, X, y):
        self.timed_out_ = self.column > 0 and len(y) == self.late_rows
        return self

    def predict_proba(self, X):
        return probabilities(X[:, self.column])


class OneColumn(SklearnAdapter):
    space = {"column": IntDistribution(0, 1)}  # noqa: RUF012
    late_rows = None

    def estimator(self, context):
        return Column(late_rows=self.late_rows)


@pytest.fixture
def fit(tmp_path):
    """Fits two members on half of the rows, of which the first column is the better and the second adds to it."""
    X = pd.DataFrame(evidence(2, 1.4), columns=["strong", "weak"])

    def fit(*members, rows=600, **given):
        ensemble = JointEnsemble(dict(zip("ab", members or (OneColumn(), OneColumn()), strict=True)), steps=8)
        ensemble.fit(X[:rows], Y[:rows], Context(600, 0, 1, 1000, tmp_path, **given))
        json.dumps(ensemble.describe(), allow_nan=False)
        return ensemble, roc_auc_score(Y[600:], ensemble.predict_proba(X[600:])[:, 1])

    fit.X, fit.alone = X, roc_auc_score(Y[600:], X["strong"][600:])
    return fit


@pytest.mark.parametrize("given", [{}, {"times": np.arange(600.0), "weights": 1.0 + Y[:600]}])
def test_a_setting_that_loses_alone_joins_for_what_it_adds(fit, monkeypatch, given):
    monkeypatch.setattr(tuning, "MAX_TRIALS", 5)
    ensemble, auc = fit(**given)
    assert [member.model.column for member in ensemble.members.values()] == [0, 0]
    assert {part.fitted.model.column for part in ensemble.parts} == {0, 1}
    assert auc > fit.alone + 0.02
    assert ensemble.describe()["joint_tuning"] == "10 trials; stopped: trial limit"


def test_joint_trials_find_what_the_members_never_tried_and_the_result_pickles_without_the_rows(fit, monkeypatch):
    def defaults_only(*given):
        with monkeypatch.context() as patch:
            patch.setattr(tuning, "MAX_TRIALS", 1)
            return tuning.tune(*given)

    monkeypatch.setattr(estimator, "tune", defaults_only)
    monkeypatch.setattr(tuning, "MAX_TRIALS", 5)
    ensemble, auc = fit()
    assert len(ensemble.describe()["trials"]) == 2
    assert auc > fit.alone + 0.02
    saved = pickle.dumps(ensemble)
    assert np.array_equal(pickle.loads(saved).predict_proba(fit.X), ensemble.predict_proba(fit.X))
    assert b"OpenSearch" not in saved


def test_a_model_whose_fit_was_cut_short_is_left_out(fit, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_TRIALS", 5)
    monkeypatch.setattr(OneColumn, "late_rows", 600)
    ensemble, auc = fit()
    assert auc == pytest.approx(fit.alone)
    assert "ran out of time" in ensemble.describe()["joint_tuning"]


def test_members_without_a_search_are_blended_as_they_are(fit):
    ensemble, auc = fit(OneColumn(column=0), OneColumn(column=1))
    assert auc > fit.alone + 0.02
    assert ensemble.describe()["joint_tuning"].startswith("none")


def test_without_rows_to_validate_on_the_weights_are_equal(fit):
    assert fit(rows=2)[0].weights == [0.5, 0.5]
