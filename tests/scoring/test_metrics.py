import itertools

import numpy as np
import pytest
from helpers import score
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as reference

from harness import UserError
from harness.scoring import metric
from harness.scoring.metrics.ranking import mean_average_precision, precision_over_top

tied = st.lists(st.tuples(st.integers(0, 1), st.integers(1, 3), st.integers(0, 1)), min_size=2, max_size=6).map(
    np.array
)


def two(p):
    return np.column_stack([1 - p, p])


def orders(scores):
    """Every ranking that the scores allow."""
    every = map(list, itertools.permutations(range(len(scores))))
    return [order for order in every if (np.diff(scores[order]) <= 0).all()]


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_agree_with_scikit_learn(classes):
    random = np.random.RandomState(0)
    y = random.randint(classes, size=500)
    p = random.dirichlet(np.ones(classes), 500) + 0.2 * np.eye(classes)[y]
    p /= p.sum(axis=1, keepdims=True)
    ranked, truth = (p[:, 1], y) if classes == 2 else (p, np.eye(classes)[y])
    called = p[:, 1] >= np.sort(p[:, 1])[-150] if classes == 2 else p.argmax(axis=1)
    values = score(y, p, np.array([0.7, 0.3])).values
    assert values == pytest.approx(
        {
            "auc": reference.roc_auc_score(y, ranked, multi_class="ovr"),
            "map": reference.average_precision_score(truth, ranked),
            "logloss": reference.log_loss(y, p),
            "kappa": reference.cohen_kappa_score(y, called),
            "kappa_argmax": reference.cohen_kappa_score(y, p.argmax(axis=1)),
        }
    )


@given(tied)
def test_map_is_the_mean_over_every_order_of_the_ties(rows):
    y, scores, lists = rows.T
    assume(y.any())
    expected = []
    for mine in (lists == one for one in set(lists[y == 1])):
        hits = [y[mine][order] for order in orders(scores[mine])]
        expected.append(np.mean([(np.cumsum(hit) / np.arange(1, len(hit) + 1))[hit == 1].mean() for hit in hits]))
    assert mean_average_precision(y, scores / 4, lists) == pytest.approx(np.mean(expected))


@given(tied, st.floats(0.05, 0.95))
def test_kappa_is_the_mean_over_every_order_of_the_ties(rows, share):
    y, scores, _ = rows.T
    assume(0 < y.sum() < len(y))
    k = round(share * len(y))
    calls, counts = np.unique([np.argsort(order) < k for order in orders(scores)], axis=0, return_counts=True)
    expected = np.average([reference.cohen_kappa_score(y, call) for call in calls], weights=counts)
    assert score(y, two(scores / 4), np.array([1 - share, share])).values["kappa"] == pytest.approx(expected, abs=1e-9)


@given(tied, st.integers(1, 6))
def test_ap_at_k_is_the_mean_precision_at_every_rank_over_every_order_of_the_ties(rows, k):
    y, scores, _ = rows.T
    assume(k <= len(y))
    expected = np.mean([[y[order][:rank].mean() for rank in range(1, k + 1)] for order in orders(scores)])
    assert precision_over_top(y, scores / 4, k) == pytest.approx(expected)


@given(tied, st.randoms(use_true_random=False))
def test_the_order_of_the_rows_does_not_matter(rows, random):
    def scored(rows):
        return score(rows[:, 0], two(rows[:, 1] / 4), np.array([0.6, 0.4]), rows[:, 2])

    assert scored(rows) == scored(np.array(random.sample(list(rows), len(rows))))


@pytest.mark.parametrize("shares", [(0.83, 0.17), (0.5, 0.5), (0.2, 0.5, 0.3)])
def test_a_constant_scores_exactly_zero_kappa(shares):
    y = np.random.RandomState(0).choice(len(shares), 333, p=shares)
    values = score(y, np.tile(shares, (333, 1)), np.array(shares)).values
    assert (values["kappa"], values["kappa_argmax"], values["auc"]) == (0, 0, 0.5)


def test_absent_classes_are_left_out_and_a_single_class_gives_a_reason():
    p = np.array([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]])
    assert score(np.array([0, 2]), p, np.ones(3) / 3).values["auc"] == 1
    single = score(np.array([0, 0]), p, np.ones(3) / 3)
    assert list(single.values) == ["logloss"]
    assert "only one class" in single.reason


@pytest.mark.parametrize(("spec", "k"), [("ap_at_k", 30), ("ap_at_k:share=0.1", 10), ("ap_at_k:share=0.5,most=7", 7)])
def test_ap_at_k_takes_its_k_from_the_training_rows_or_its_parameters(spec, k):
    y, p = np.arange(100) % 3 // 2, np.random.RandomState(0).rand(100)
    found = metric.score([metric.find(spec)], metric.Truth(y, np.array([0.7, 0.3])), two(p))
    assert found.values == {"ap_at_k": pytest.approx(precision_over_top(y, p, k))}
    with pytest.raises(UserError, match="Did you mean 'share'"):
        metric.find("ap_at_k:shares=1")
