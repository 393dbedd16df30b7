"""Thresholds, against scikit-learn's metrics at every possible one."""

import numpy as np
import pytest
from sklearn import metrics

from harness.scoring.metric import find
from harness.scoring.thresholds import Sweep, can_choose, confusion


def cost(y, called, sample_weight):
    return -np.average((called > y) + 20 * (called < y), weights=sample_weight)


REFERENCES = {
    "kappa": metrics.cohen_kappa_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "accuracy": metrics.accuracy_score,
    "cost:fp=1,fn=20": cost,
}


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_best_threshold_is_the_best_of_all(name, weighted):
    random, metric = np.random.RandomState(0), find(name)
    scores = random.beta(1, 3, 300).round(1)
    y, weights = (random.rand(300) < scores).astype(int), random.exponential(size=300) if weighted else None
    cut = Sweep.of(y, scores, weights).best(metric)
    chosen, *others = (
        REFERENCES[name](y, (scores >= one).astype(int), sample_weight=weights)
        for one in (cut.threshold, *np.unique(scores), 1)
    )
    assert chosen == pytest.approx(max(others))
    assert metric.direction * cut.score(metric) == pytest.approx(chosen)
    expected = metrics.confusion_matrix(y, scores >= cut.threshold, sample_weight=weights)
    assert [cut.tn, cut.fp, cut.fn, cut.tp] == pytest.approx(expected.ravel())
    assert confusion(y, scores >= cut.threshold, 2, weights) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "scores", "name", "threshold"),
    [
        ([0, 0, 1, 1], [0.1, 0.21, 0.42, 0.9], "kappa", 0.3),
        ([0, 1], [0.00001, 0.00003], "f1", 0.00002),
        ([0, 1], [0.5, np.nextafter(0.5, 1)], "f1", np.nextafter(0.5, 1)),
        ([0, 0, 0, 1], [0.2] * 4, "accuracy", 0.6),
        ([0, 0, 1, 1], [0, 1, 0, 1], "cost:fp=1,fn=20", 0),
        ([0, 0, 1, 1], [0, 1, 0, 1], "cost:fp=20,fn=1", 0.5),
    ],
)
def test_a_threshold_is_a_short_probability_inside_its_gap(y, scores, name, threshold):
    assert Sweep.of(np.array(y), np.array(scores)).best(find(name)).threshold == threshold


def test_an_overview_follows_a_rare_class():
    random = np.random.RandomState(0)
    scores = random.beta(1, 50, 20_000)
    sweep = Sweep.of((random.rand(len(scores)) < scores).astype(int), scores)
    cuts = sweep.overview([find("cost:fp=1,fn=20"), find("auc")])
    assert {sweep.at(0.5), sweep.best(find("cost:fp=1,fn=20")), sweep.best(find("kappa"))} <= set(cuts)
    for recall in (0.1, 0.25, 0.5, 0.75, 0.9, 0.99):
        assert min(abs(cut.tp / (cut.tp + cut.fn) - recall) for cut in cuts) < 0.01
    assert not can_choose(find("auc"))
