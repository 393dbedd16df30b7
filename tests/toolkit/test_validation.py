import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score, root_mean_squared_error

from harness import Context
from harness.toolkit.validation import folds, sample, score, validation_split


def both(p):
    return np.column_stack([1 - p, p])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=50), st.booleans())
def test_folds_keep_groups_whole_and_every_class_in_training(rows, grouped):
    labels, groups = np.array(rows).T
    y = np.unique(labels, return_inverse=True)[1]
    tested = []
    for split in folds(y, groups if grouped else None):
        assert sorted([*split.train, *split.test]) == list(range(len(y)))
        assert set(y[split.train]) == set(y)
        assert not grouped or not set(groups[split.train]) & set(groups[split.test])
        tested += list(split.test)
    assert len(tested) == len(set(tested))


def test_folds_are_balanced_and_depend_on_the_seed():
    random = np.random.default_rng(0)
    y, groups = (random.random(5000) < 0.1).astype(int), random.integers(0, 1000, 5000)
    splits = folds(y, groups)
    assert sum(len(split.test) for split in splits) == 5000
    for split in splits:
        assert len(split.test) == pytest.approx(1000, abs=25)
        assert y[split.test].mean() == pytest.approx(y.mean(), abs=0.005)
    assert np.array_equal(splits[0].test, folds(y, groups)[0].test)
    assert not np.array_equal(splits[0].test, folds(y, groups, seed=1)[0].test)


def test_a_class_of_two_rows_is_tested_and_a_class_of_one_is_not():
    y = np.repeat([0, 1, 2, 3], [50, 50, 2, 1])
    assert np.bincount(np.concatenate([y[split.test] for split in folds(y, None)])).tolist() == [50, 50, 2]


def test_validation_split_follows_the_contexts_groups(tmp_path):
    groups = np.arange(200) // 4
    split = validation_split(np.arange(200) % 2, Context(1, 0, 1, 100, tmp_path, groups=groups))
    assert len(split.test) == 40
    assert not set(groups[split.train]) & set(groups[split.test])


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 15), st.integers(0, 12)), min_size=1, max_size=50),
    st.booleans(),
    st.booleans(),
)
def test_no_inner_split_trains_on_the_future(rows, grouped, continuous):
    labels, groups, times = np.array(rows).T
    y = labels / 2 if continuous else np.unique(labels, return_inverse=True)[1]
    # One more row, in a group of its own, makes sure that a cut is possible.
    y, groups, times = np.append(y, y[0]), np.append(groups, 99) if grouped else None, np.append(times, 13.0)
    splits = folds(y, groups, times=times)
    for split in [*splits, validation_split(y, Context(1, 0, 1, 100, Path(), groups=groups, times=times))]:
        assert times[split.train].max() < times[split.test].min()
        assert continuous or set(y[split.train]) == set(y)
        assert not grouped or not set(groups[split.train]) & set(groups[split.test])
    for later, earlier in pairwise(splits):
        assert times[earlier.test].max() < times[later.test].min()


def test_forward_splits_test_equal_stretches_of_unsorted_rows(tmp_path):
    times = np.random.default_rng(0).permutation(600).astype(float)
    splits = folds(times, None, times=times)
    assert [(len(one.train), len(one.test)) for one in splits] == [(rows, 100) for rows in (500, 400, 300, 200, 100)]
    assert times[validation_split(times, Context(1, 0, 1, 100, tmp_path, times=times)).test].min() == 480


def test_groups_that_last_throughout_are_shared_out_between_past_and_future():
    groups, times = np.divmod(np.arange(600), 60)
    latest = folds(times / 2, groups, times=times)[0]
    assert (len(latest.train), len(latest.test)) == (7 * 50, 3 * 10)


@pytest.mark.parametrize("times", [np.zeros(100), np.arange(100) % 2], ids=["one time", "a class comes last"])
def test_without_a_possible_cut_the_folds_are_the_ordinary_ones(times):
    y = np.arange(100) % 2
    assert [one.fingerprint for one in folds(y, None, times=times)] == [one.fingerprint for one in folds(y, None)]


def test_numbers_are_stratified_by_size():
    y = np.random.default_rng(0).normal(size=1000)
    for rows in [sample(y, 200), *(split.test for split in folds(y, None))]:
        assert (len(rows), (y[rows] > np.quantile(y, 0.9)).sum()) == (200, 20)


def test_a_sample_keeps_rare_classes():
    y = np.repeat([0, 1, 2], [9950, 49, 1])
    assert np.bincount(y[sample(y, 200)]).tolist() == [199, 10, 1]


@pytest.mark.parametrize("weights", [None, np.random.default_rng(1).exponential(size=300)], ids=["plain", "weighted"])
def test_scores_agree_with_scikit_learn(weights):
    random = np.random.default_rng(0)
    y, p = random.integers(0, 2, 300), random.integers(1, 10, 300) / 10
    for metric, reference in ("auc", roc_auc_score), ("logloss", log_loss):
        assert score(metric, y, both(p), weights).value == pytest.approx(reference(y, p, sample_weight=weights))
    for metric, reference in ("rmse", root_mean_squared_error), ("mae", mean_absolute_error):
        assert score(metric, y / 2, p, weights).value == pytest.approx(reference(y / 2, p, sample_weight=weights))
    with pytest.raises(ValueError, match="kappa"):
        score("kappa", y, both(p))


@pytest.mark.parametrize("metric", ["auc", "logloss"])
def test_the_standard_error_is_the_spread_of_gains_even_with_copied_rows(metric):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 3)
    results = []
    for _ in range(300):
        y = random.integers(0, 2, 200)
        good, poor = (both(1 / (1 + np.exp(0.5 - y - random.normal(0, noise, 200)))) for noise in (0.7, 1.5))
        results.append(score(metric, y[groups], good[groups]).gain_over(score(metric, y[groups], poor[groups]), groups))
    gains, errors = np.array(results).T
    assert gains.mean() > 0
    assert errors.mean() == pytest.approx(gains.std(), rel=0.15)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_the_standard_error_is_the_spread_of_weighted_gains_on_numbers(metric):
    random, y = np.random.default_rng(0), np.zeros(400)
    results = []
    for weights in random.exponential(size=(300, 400)):
        good, poor = (score(metric, y, random.normal(0, noise, 400), weights) for noise in (70, 150))
        results.append(good.gain_over(poor))
    gains, errors = np.array(results).T
    assert gains.mean() > 0
    assert errors.mean() == pytest.approx(gains.std(), rel=0.15)


def test_validation_does_not_import_optuna():
    code = "import sys, harness.toolkit.validation; print({'optuna', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
