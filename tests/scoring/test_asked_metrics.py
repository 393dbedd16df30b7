"""The metrics that a user asks for, and all metrics under weights."""

import numpy as np
import pytest
from sklearn import metrics as reference

from harness import UserError
from harness.scoring import metric
from harness.scoring.metric import Truth


def value(spec, truth, predictions):
    one = metric.find(spec)
    return metric.score([one], truth, predictions).values[one.name]


def sample(classes, weighted, rows=300):
    random = np.random.RandomState(classes)
    y = random.randint(classes, size=rows)
    probabilities = random.dirichlet(np.ones(classes), rows) + 0.3 * np.eye(classes)[y]
    return y, probabilities / 1.3, random.randint(1, 5, rows).astype(float) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_of_classes_agree_with_scikit_learn(classes, weighted):
    y, probabilities, weights = sample(classes, weighted)
    likeliest = called = probabilities.argmax(axis=1)
    shares, given = np.full(classes, 1 / classes), probabilities
    if classes == 2:
        given = probabilities[:, 1]
        called = (given > np.sort(given)[200]).astype(int)
        shares[1] = np.average(called, weights=weights)
    rest = {"sample_weight": weights}
    expected = {
        "accuracy": reference.accuracy_score(y, likeliest, **rest),
        "kappa_argmax": reference.cohen_kappa_score(y, likeliest, **rest),
        "kappa": reference.cohen_kappa_score(y, called, **rest),
        "balanced_accuracy": reference.balanced_accuracy_score(y, called, **rest),
        "f1": reference.f1_score(y, called, average="binary" if classes == 2 else "macro", **rest),
        "mcc": reference.matthews_corrcoef(y, called, **rest),
        "brier": reference.brier_score_loss(y, given, **rest),
        "logloss": reference.log_loss(y, given, **rest),
        "auc": reference.roc_auc_score(y, given, multi_class="ovr", **rest),
        "map": reference.average_precision_score(y, given, **rest),
    }
    truth = Truth(y, shares, weights=weights)
    assert {name: value(name, truth, probabilities) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_of_numbers_agree_with_scikit_learn(weighted):
    y, predicted = np.random.RandomState(0).lognormal(size=(2, 300))
    weights = sample(2, weighted)[2]
    expected = {
        "rmse": reference.root_mean_squared_error,
        "mae": reference.mean_absolute_error,
        "r2": reference.r2_score,
        "rmsle": reference.root_mean_squared_log_error,
    }
    for name, function in expected.items():
        found = value(name, Truth(y, y.mean(), weights=weights), predicted)
        assert found == pytest.approx(function(y, predicted, sample_weight=weights))


@pytest.mark.parametrize("weighted", [False, True])
def test_cost_and_recall_at_precision_agree_with_brute_force(weighted):
    y, probabilities, weights = sample(2, weighted)
    truth, p = Truth(y, np.array([0.5, 0.5]), weights=weights), probabilities[:, 1]
    counts = np.ones(len(y)) if weights is None else weights
    costs = [2 * (not label) if 7 * one > 2 * (1 - one) else 7 * label for label, one in zip(y, p, strict=True)]
    assert value("cost:fp=2,fn=7", truth, probabilities) == pytest.approx(np.average(costs, weights=weights))
    for precision in (0.6, 0.9, 1):
        hits = [
            (counts * y)[p >= cut].sum() for cut in p if np.average(y[p >= cut], weights=counts[p >= cut]) >= precision
        ]
        expected = max(hits, default=0) / (counts * y).sum()
        assert value(f"recall_at_precision:{precision}", truth, probabilities) == pytest.approx(expected)


def test_a_list_weighs_the_mean_of_its_rows():
    truth = Truth(np.array([1, 0, 1, 0]), np.array([0.5, 0.5]), np.array([0, 0, 1, 1]), np.array([2.0, 4, 1, 1]))
    p = np.array([0.9, 0.1, 0.1, 0.9])
    assert value("map", truth, np.column_stack([1 - p, p])) == pytest.approx((3 * 1 + 1 * 0.5) / 4)


def test_a_tiny_error_keeps_its_digits():
    assert value("mae", Truth(np.zeros(2), np.zeros(())), np.full(2, 1.234e-12)) == pytest.approx(1.234e-12, abs=0)


def test_two_spellings_of_a_metric_have_one_definition():
    assert metric.find("cost:fn=20.0").definition == metric.find("cost:fn=20,fp=1").definition == "cost:fn=20,fp=1"
    assert metric.find("recall_at_precision").definition == metric.find("recall_at_precision:0.9").definition


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cost:fp=-1", "above 0"),
        ("cost:fn=many", "above 0"),
        ("cost:tp=1", "Unknown parameter of cost"),
        ("recall_at_precision:90", "up to 1"),
        ("auc:3", "Unknown parameter of auc"),
    ],
)
def test_bad_parameters_are_refused(spec, message):
    with pytest.raises(UserError, match=message):
        metric.find(spec)
