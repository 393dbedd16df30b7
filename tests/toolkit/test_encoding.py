import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from harness.data.splits import Split
from harness.toolkit.column_encoders import Levels, Rates
from harness.toolkit.encoding import Encoder

pytestmark = pytest.mark.filterwarnings("error")


def awkward_table():
    return pd.DataFrame(
        {
            "empty": np.nan,
            "constant": 3,
            "huge": [1.7e308, -1.7e308, 1e-300, 0, 5, np.inf],
            "tiny": [1e-310, 2e-310, 0, 0, 3e-310, 1],
            "infinite": [np.inf, -np.inf] * 3,
            "nullable": pd.array([1, None, 3, 4, 5, 6], dtype="Int64"),
            "flag": [True, False] * 3,
            "kind": pd.Categorical(["a", "A", None, "007", "7", "a"]),
            "no_kind": pd.Categorical([None] * 6),
            "text": pd.array(["кот dog", "кот", None, "", "!", "dog"], dtype="string"),
            "no_text": pd.array([None] * 6, dtype="string"),
        }
    )


@pytest.mark.parametrize("max_levels", [None, 2])
@pytest.mark.parametrize("columns", [list(awkward_table()), *([name] for name in awkward_table())], ids="+".join)
def test_awkward_columns_become_moderate_numbers(columns, max_levels):
    X, encoder = awkward_table()[columns], Encoder(max_levels=max_levels, dense=True)
    train, test = encoder.fit_transform(X[:5], np.arange(5) % 2), encoder.transform(X)
    assert train.shape[1] == test.shape[1] > 0
    assert np.abs(np.vstack([train, test])).max() < 1e4


def test_numbers_keep_their_order_flags_their_step_and_unknowns_a_mark():
    X = pd.DataFrame({"time": 1.7e9 + np.array([0, 1, 2, 900, np.nan]), "flag": [2, 2, 2, 7, 2]})
    time, flag, unknown = Encoder(dense=True).fit_transform(X, np.arange(5) % 2).astype(np.float32).T
    assert time[0] < time[1] == time[4] < time[2] < time[3]
    assert time.std() == pytest.approx(1)
    assert flag.tolist() == [0, 0, 0, 1, 0]
    assert unknown.tolist() == [0, 0, 0, 0, 1]


def test_a_rows_encoding_does_not_depend_on_other_new_rows():
    X, encoder = awkward_table(), Encoder(dense=True)
    encoder.fit_transform(X[:4], np.arange(4) % 2)
    assert np.array_equal(encoder.transform(X)[4:5], encoder.transform(X[4:5]))


def test_levels_are_matched_by_value_and_unseen_ones_are_empty():
    encoder = Encoder(dense=True)
    train = encoder.fit_transform(pd.DataFrame({"c": pd.Categorical(["b", "c", None], list("abc"))}), np.arange(3))
    test = encoder.transform(pd.DataFrame({"c": pd.Categorical(["c", None, "a", "z"], list("zca"))}))
    assert np.array_equal(test, [train[1], train[2], [0, 0, 0], [0, 0, 0]])


def test_many_levels_are_never_a_dense_one_hot():
    X, y = pd.DataFrame({"id": pd.Categorical(np.arange(24_000).astype(str))}), np.arange(24_000) % 2
    assert sparse.issparse(Encoder(max_levels=None, max_columns=None).fit_transform(X, y))
    assert Encoder().fit_transform(X, y).shape == (24_000, 2)


def test_rates_learn_a_level_but_leak_neither_a_rows_label_nor_its_groups():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(1000), 4)
    y = random.integers(0, 2, 1000)[groups]
    X = pd.DataFrame({"group": groups, "signal": random.integers(0, 50, 4000) * 2 + y}).astype("category")
    matrix = Encoder(dense=True).fit_transform(X, y, groups)
    assert roc_auc_score(y, matrix[:, 0]) == 0.5
    assert roc_auc_score(y, matrix[:, 2]) == 1


def test_the_column_limit_keeps_what_tells_the_classes_apart():
    y = np.arange(100) % 2
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 30))).assign(signal=y)
    encoder = Encoder(max_columns=1)
    encoder.fit_transform(X, y)
    assert np.array_equal(encoder.transform(X)[:, 0], y)


def test_for_regression_a_line_stays_a_line_and_outliers_stay_near():
    x = np.random.default_rng(0).normal(size=1000)
    encoder = Encoder()
    matrix = encoder.fit_transform(pd.DataFrame({"x": np.append(x, 1e200)}), np.append(x, 0))
    assert np.corrcoef(matrix[:-1, 0], x)[0, 1] == pytest.approx(1, abs=1e-12)
    far = encoder.transform(pd.DataFrame({"x": [10, 1e3, 1e9, 1e300]}))[:, 0]
    assert (np.diff(far) > 0).all()
    assert far.max() < 20


def test_for_regression_many_levels_become_means_and_the_telling_columns_are_kept():
    random = np.random.default_rng(0)
    ids, noise = random.integers(0, 50, 3000), random.normal(size=(3000, 5))
    X, y = pd.DataFrame(noise).assign(id=pd.Categorical(ids)), 1e6 + random.normal(size=50)[ids]
    assert np.corrcoef(Encoder(max_columns=1).fit_transform(X, y)[:, 0], y)[0, 1] > 0.95


def test_with_times_a_rows_rates_owe_nothing_to_later_labels():
    random = np.random.default_rng(0)
    X, times = pd.DataFrame({"id": pd.Categorical(random.integers(0, 40, 800))}), random.permutation(800)
    y, late = random.integers(0, 2, 800), np.flatnonzero(times >= 400)
    other = y.copy()
    other[late] = random.permutation(y[late])
    column, whole = X["id"], [Split(np.arange(800), np.arange(800))]
    first, second = (Rates(Levels(column)).fit_transform(column, labels, whole, times) for labels in (y, other))
    assert np.array_equal(first[times < 450], second[times < 450])
    assert not np.array_equal(first, second)
