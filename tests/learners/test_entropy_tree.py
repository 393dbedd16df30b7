"""The booster's trees, against a search of every cut."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.special import xlogy

from harness.adapters.learners import binning, entropy_tree
from harness.adapters.learners.boosted_trees import BoostedTrees


def table(rows, classes):
    """Signed counts, a column that is mostly zero, a flag, a column without zeros and a constant."""
    random = np.random.default_rng(classes)
    X = random.integers(-6, 7, (rows, 6)).astype(np.float32)
    X[:, 2] *= random.random(rows) < 0.2
    X[:, 3], X[:, 4], X[:, 5] = X[:, 3] > 0, X[:, 4] + 100, 3
    y = (X[:, 0] + X[:, 1] * X[:, 3] + X[:, 2] + random.normal(0, 2, rows)) // 4 % classes
    return X, y.astype(int), random.uniform(0.2, 2, rows)


def nats(y, weights):
    cases = np.bincount(y, weights)
    return xlogy(cases.sum(), cases.sum()) - xlogy(cases, cases).sum()


@pytest.mark.parametrize("classes", [2, 5])
def test_each_node_makes_the_best_cut_that_is_worth_its_threshold(classes, monkeypatch):
    monkeypatch.setattr(entropy_tree, "BATCH_CUTS", 500)
    X, y, weights = table(300, classes)
    with ThreadPoolExecutor(1) as pool:
        cuts = binning.Cuts(X, pool)
        tree = entropy_tree.Grower(X, cuts, y, weights, 4).grow(pool, 1)

    def gain(rows, feature, beyond):
        sides = rows[beyond], rows[~beyond]
        if min(weights[side].sum() for side in sides) < 4:
            return -np.inf
        naming = np.log(min(len(np.unique(X[:, feature])) - 1, weights[rows].sum()))
        return nats(y[rows], weights[rows]) - sum(nats(y[side], weights[side]) for side in sides) - naming

    waiting = [(0, np.arange(len(y)))]
    for node, rows in waiting:
        assert tree.cases[node] == pytest.approx(np.bincount(y[rows], weights[rows], classes))
        best = max(gain(rows, f, X[rows, f] > value) for f in range(6) for value in np.unique(X[rows, f]))
        if not tree.child[node]:
            assert best < 1e-3
            assert (tree.leaf[rows] == node).all()
            continue
        feature, cut = cuts.feature[tree.cut[node]], tree.cut[node]
        beyond = cuts.sign[cut] * X[rows, feature] > cuts.threshold[cut]
        assert gain(rows, feature, beyond) == pytest.approx(best, abs=1e-3)
        waiting += [(tree.child[node], rows[~beyond]), (tree.child[node] + 1, rows[beyond])]
    assert len(waiting) == len(tree.child) > 20


def test_threads_and_sparse_input_change_no_prediction(monkeypatch):
    X, y, weights = table(1000, 3)
    expected = BoostedTrees(3).fit(X, y, weights).predict_proba(X)
    monkeypatch.setattr("harness.adapters.learners.boosted_trees._DENSE_CELLS", 0)
    monkeypatch.setattr(binning, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(entropy_tree, "BATCH_ROWS", 100)
    monkeypatch.setattr(entropy_tree, "THREAD_ROWS", 0)
    X = sparse.csr_matrix(X)
    assert BoostedTrees(3, n_jobs=3).fit(X, y, weights).predict_proba(X) == pytest.approx(expected)


def test_many_values_get_few_cuts_and_a_common_value_its_own():
    x = np.r_[np.full(3000, 0.5), np.random.default_rng(0).normal(size=7000)].astype(np.float32)[:, None]
    with ThreadPoolExecutor(1) as pool:
        assert 40 < len(binning.Cuts(x, pool)) <= 68
    assert BoostedTrees(1).fit(x, x[:, 0] == 0.5).score(x, x[:, 0] == 0.5) == 1


def test_min_cases_below_one_is_a_share_of_the_rows():
    X, y, _ = table(1000, 2)
    share, count = (BoostedTrees(2, cases).fit(X, y).predict_proba(X) for cases in (0.05, 50))
    assert share == pytest.approx(count)


def test_a_table_of_zeros_gives_the_class_shares():
    assert BoostedTrees().fit(np.zeros((4, 2)), [0, 1, 1, 1]).predict_proba([[0, 5]])[0, 1] > 0.5
