"""Racing, out-of-fold prediction and the weighing of members."""

import numpy as np
import pandas as pd
import pytest
from optuna.distributions import IntDistribution
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier

from harness import Context
from harness.toolkit.blending import best_penalty, hill_climb, merit, ridge
from harness.toolkit.contexts import within
from harness.toolkit.ensemble import out_of_fold
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.tuning import Fold, tune


def probabilities(odds):
    return np.stack([1 / (1 + np.exp(odds)), 1 / (1 + np.exp(-odds))], axis=-1)


@pytest.fixture
def held():
    """Two members that each see half of the evidence, and one that guesses."""
    odds = np.random.default_rng(0).normal(size=(3, 2000))
    return probabilities(2 * odds), (odds[0] + odds[1] > 0).astype(int)


@pytest.mark.parametrize("metric", ["auc", "logloss", "kappa"])
def test_hill_climbing_joins_members_that_complete_each_other(held, metric):
    assert hill_climb(*held, metric) == pytest.approx([0.5, 0.5, 0], abs=0.05)


def test_the_ridge_penalty_draws_weights_towards_equal(held):
    assert ridge(*held, best_penalty(*held, None, 0)) == pytest.approx([0.5, 0.5, 0], abs=0.05)
    assert ridge(*held, 1e9) == pytest.approx([1 / 3] * 3, abs=1e-3)


def test_out_of_fold_predictions_cannot_remember_a_group(tmp_path):
    class Nearest(SklearnAdapter):
        def estimator(self, context):
            return KNeighborsClassifier(1)

    random, groups = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    X, y = pd.DataFrame({"noise": random.random(200)[groups]}), random.integers(0, 2, 200)[groups]
    member, loose, grouped = Nearest(), *(Context(600, 0, 1, 1000, tmp_path, groups=one) for one in (None, groups))
    member.fit(X, y, grouped)
    for context, low, high in (loose, 0.95, 1), (grouped, 0.35, 0.65):
        rows, held = out_of_fold([member], X, y, context)
        assert sorted(rows) == list(range(800))
        assert low < merit("auc", y[rows], held[0]) <= high
    assert len(out_of_fold([member], X, y, within(grouped, 0))[0]) == 160


def test_racing_finds_the_same_winner_with_fewer_fits(tmp_path):
    fits = []

    class Column(ClassifierMixin, BaseEstimator):
        def __init__(self, column):
            self.column = column

        def fit(self, X, y):
            fits.append(self.column)
            return self

        def predict_proba(self, X):
            return probabilities(X[:, self.column])

    random, y = np.random.default_rng(0), np.arange(200) % 2
    tables = (random.normal(size=(200, 3)) + np.outer(y, [1, 0, 3]) for _ in range(5))
    folds, context = [Fold(X, y, X, y) for X in tables], Context(600, 0, 1, 1000, tmp_path)

    def search(racing):
        fits.clear()
        space = {"column": IntDistribution(0, 2)}
        return tune(lambda params, _: Column(**params), {"column": 0}, space, folds, context, racing=racing), len(fits)

    (plain, plain_fits), (raced, raced_fits) = search(False), search(True)
    assert plain.winner == raced.winner == {"column": 2}
    assert plain.dropped == 0 < raced.dropped
    assert raced_fits < plain_fits
    assert all(len(trial.predictions) == 1000 for trial in raced.trials)


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e3, 1e9)])
def test_the_ridge_on_numbers_follows_the_rows_that_count_in_any_unit(unit, offset):
    random, first_half = np.random.default_rng(0), np.arange(1000) < 500
    y = random.normal(size=1000)
    held = (y + random.normal(size=(2, 1000)) * [first_half, ~first_half]) * unit + offset
    y, row_weights = y * unit + offset, 1 + 8 * first_half
    assert ridge(held, y, 0) == pytest.approx([0.5, 0.5], abs=0.05)
    penalty = best_penalty(held, y, None, 0, row_weights=row_weights)
    assert ridge(held, y, penalty, row_weights) == pytest.approx([0.1, 0.9], abs=0.05)
    assert ridge(held, y, 1e9, row_weights) == pytest.approx([0.5, 0.5], abs=1e-3)
