import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from harness.adapters.learners.boosted_trees import BoostedTrees
from harness.adapters.learners.hdrda import HDRDA
from harness.adapters.learners.timed_logistic import TimedLogistic


def table(classes=2):
    return make_classification(400, 8, n_informative=4, n_redundant=0, n_classes=classes, flip_y=0.1, random_state=0)


def expected_failures(estimator):
    if not isinstance(estimator, BoostedTrees):
        return {}
    reason = "The weights get the mean 1, so that min_cases and pruning do not depend on their unit."
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}


@parametrize_with_checks(
    [HDRDA(), BoostedTrees(trials=5), BoostedTrees(trials=2, winnow=True), TimedLogistic()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (TimedLogistic(C=0.05), LogisticRegression(C=0.05, tol=1e-8)),
        (HDRDA(pooling=1, gamma=0), LinearDiscriminantAnalysis(solver="lsqr")),
    ],
)
def test_agrees_with_scikit_learns_equivalent(ours, theirs, form, classes):
    X, y = table(classes)
    assert ours.fit(form(X), y).predict_proba(form(X)) == pytest.approx(theirs.fit(X, y).predict_proba(X), abs=1e-3)


@pytest.mark.parametrize("learner", [TimedLogistic, BoostedTrees])
def test_without_time_one_step_is_taken_and_reported(learner):
    X, y = table()
    hurried = learner(max_seconds=0).fit(X, y)
    assert hurried.timed_out_
    assert hurried.score(X, y) > 0.6
    assert not learner().fit(X, y).timed_out_


def test_hdrda_keeps_extreme_rows_in_order():
    y = np.arange(200) % 2
    model = HDRDA(pooling=1).fit(np.random.default_rng(0).normal(10 * y, 1)[:, None], y)
    far = np.linspace(-500, 500, 2001)[:, None]
    assert model.decision_function(far).max() > 1000
    assert (np.diff(model.predict_proba(far)[:, 1]) > 0).all()


def test_hdrda_uses_a_column_that_is_constant_within_each_class():
    y = np.arange(100) % 2
    X = np.column_stack([y, np.random.default_rng(0).normal(size=100)])
    assert HDRDA().fit(X, y).score(X, y) == 1


def test_hdrdas_kept_decomposition_changes_nothing(tmp_path):
    X, y = table()
    for labels, gamma in [(y, 0.1), (y, 5), (y[::-1], 5)]:
        kept, plain = (HDRDA(gamma=gamma, memory=memory).fit(X, labels) for memory in (str(tmp_path), None))
        assert np.array_equal(kept.decision_function(X), plain.decision_function(X))


def test_lower_confidence_and_more_cases_give_fewer_leaves():
    X, y = table()

    def leaves(confidence, min_cases):
        return len(BoostedTrees(1, min_cases, confidence, random_state=0).fit(X, y).trees_[0].features) + 1

    assert leaves(0.001, 2) < leaves(0.9, 2)
    assert leaves(0.9, 100) <= 400 / 100 < leaves(0.9, 2)


def test_boosting_beats_one_tree():
    X, y = make_classification(2000, 10, n_informative=8, n_redundant=0, random_state=0)
    one, many = (BoostedTrees(n, random_state=0).fit(X[:800], y[:800]).score(X[800:], y[800:]) for n in (1, 25))
    assert many > one + 0.03


def test_winnowing_drops_noise():
    X = np.random.default_rng(0).normal(size=(300, 10))
    assert BoostedTrees(winnow=True, random_state=0).fit(X, X[:, 3] > 0).features_.tolist() == [3]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_continuous_noise_is_not_worth_splitting(form):
    random = np.random.default_rng(0)
    model = BoostedTrees(trials=1, confidence=0.9).fit(form(random.normal(size=(2000, 3))), random.integers(0, 2, 2000))
    assert len(model.trees_[0].features) < 3
