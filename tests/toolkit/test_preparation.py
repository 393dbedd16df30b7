import numpy as np
import pandas as pd
import pytest

from harness import Context
from harness.toolkit.imputation import TreeImputer
from harness.toolkit.preparation import KINDS, Preparation

Y = np.arange(400) % 2


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc"))


def test_basic_drops_dependent_columns(X):
    X = X.assign(twin=X["a"], kind=pd.Categorical(np.arange(400) % 3))
    assert Preparation().fit_transform(X, Y).shape == (400, 3 + 2)


def test_pca_merges_only_the_correlated_columns(X):
    matrix = Preparation(kind="pca").fit_transform(X.assign(c=0.1 * X["c"] - X["a"]), Y)
    assert matrix.shape == (400, 2)
    assert np.corrcoef(matrix[:, 0], X["b"])[0, 1] > 0.98


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_is_prepared_alike_in_training_and_alone(X, kind):
    X, preparation = X.assign(d=X["a"] + 0.3 * X["b"]), Preparation(kind=kind)
    assert preparation.fit_transform(X, Y)[:1] == pytest.approx(preparation.transform(X[:1]), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_constant_table_gives_a_finite_matrix(kind):
    assert np.isfinite(Preparation(kind=kind).fit_transform(pd.DataFrame({"same": np.ones(400)}), Y)).all()


def test_a_tree_fills_numbers_and_flags_are_drawn_by_row(X, tmp_path):
    truth = X.assign(size=np.where(X["a"] > 0, 100, 10) + X["b"], flag=(X["c"] > 0.7).astype(float))
    gaps = truth.assign(size=truth["size"].mask(Y == 0), flag=truth["flag"].mask(Y == 0))
    imputer = TreeImputer().fit(gaps, Context(600, 0, 1, 1000, tmp_path))
    filled = imputer.transform(gaps)
    assert filled[Y == 1].equals(truth[Y == 1])
    assert (filled["size"] - truth["size"])[Y == 0].abs().median() < 2
    assert set(filled["flag"]) == {0, 1}
    assert filled["flag"][Y == 0].mean() == pytest.approx(gaps["flag"].mean(), abs=0.08)
    assert imputer.transform(gaps[::-3]).equals(filled[::-3])
    assert imputer.transform(truth).equals(truth)
    assert gaps["size"].isna().sum() == 200
