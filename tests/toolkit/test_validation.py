import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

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


def test_a_sample_keeps_rare_classes():
    y = np.repeat([0, 1, 2], [9950, 49, 1])
    assert np.bincount(y[sample(y, 200)]).tolist() == [199, 10, 1]


def test_scores_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    y, p = random.integers(0, 2, 300), random.integers(1, 10, 300) / 10
    assert score("auc", y, both(p)).value == pytest.approx(roc_auc_score(y, p))
    assert score("logloss", y, both(p)).value == pytest.approx(log_loss(y, p))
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


def test_validation_does_not_import_optuna():
    code = "import sys, harness.toolkit.validation; print({'optuna', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
