import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from harness import Context
from harness.adapters.c50 import C50
from harness.adapters.constant import Constant
from harness.adapters.logistic import Logistic
from harness.adapters.rda import RDA

# Few trees keep these tests quick, and leave three parameters to tune.
baselines = pytest.mark.parametrize("make", [Logistic, RDA, lambda: C50(trials=3)], ids=["logistic", "rda", "c50"])


@pytest.fixture
def fit(tmp_path):
    def fit(adapter, X, y, budget=600.0, groups=None):
        metric = "auc" if y.max() == 1 else "logloss"
        adapter.fit(X, y, Context(budget, 0, 1, 2000, tmp_path, metric, groups=groups))
        json.dumps(adapter.describe(), allow_nan=False)
        return adapter

    return fit


def table(kind, y):
    random = np.random.default_rng(0)
    signal = {
        "number": y + random.normal(0, 0.1, len(y)),
        "category": pd.Categorical(y.astype(str)),
        "text": pd.array([f"some word{label} and w{random.integers(9)}" for label in y], dtype="string"),
    }
    unique = pd.Categorical(np.arange(len(y)).astype(str))
    holes = random.choice([np.nan, np.inf, 1e300, 0, 1], len(y))
    return pd.DataFrame({"signal": signal[kind], "id": unique, "holes": holes, "empty": np.nan, "constant": 1})


def test_constant_predicts_the_class_shares(fit):
    X = pd.DataFrame({"x": range(4)})
    assert fit(Constant(), X, np.array([0, 1, 1, 2])).predict_proba(X[:2]).tolist() == [[0.25, 0.5, 0.25]] * 2


@baselines
@pytest.mark.parametrize(
    ("kind", "counts"),
    [("number", [30, 30]), ("category", [30, 30, 30]), ("text", [30, 30]), ("number", [50, 50, 2, 1])],
)
def test_learns_from_a_small_awkward_table(fit, make, kind, counts):
    y = np.tile(np.repeat(np.arange(len(counts)), counts), 2)
    X, half = table(kind, y), len(y) // 2
    probabilities = fit(make(), X[:half], y[:half]).predict_proba(X[half:])
    assert probabilities.shape == (half, len(counts))
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (probabilities.argmax(axis=1) == y[half:]).mean() > 0.9


@baselines
@pytest.mark.parametrize("counts", [[59, 1], [1, 1], [40, 20]])
def test_with_nothing_to_learn_all_rows_are_alike(fit, make, counts):
    y = np.repeat([0, 1], counts)
    X = pd.DataFrame({"empty": np.full(len(y), np.nan)})
    (probability,) = set(fit(make(), X, y).predict_proba(X)[:, 1])
    assert y.mean() - 1e-6 < probability < 0.5 + 1e-6


@pytest.fixture(scope="module")
def clicks():
    random = np.random.default_rng(0)
    ads = np.where(random.random(8000) < 0.7, random.integers(0, 100, 8000), random.integers(0, 24_000, 8000))
    y = (random.random(8000) < random.beta(1, 3, 24_000)[ads]).astype(int)
    return pd.DataFrame({"ad": pd.Categorical(ads.astype(str), np.arange(24_000).astype(str))}), y


@baselines
def test_learns_long_tailed_ids_and_repeats_itself(fit, make, clicks):
    X, y = clicks
    first, second = (fit(make(), X[:4000], y[:4000], groups=np.arange(4000) // 5) for _ in range(2))
    assert roc_auc_score(y[4000:], first.predict_proba(X[4000:])[:, 1]) > 0.62
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))
    assert first.describe() == second.describe()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("make", [RDA, lambda: C50(trials=20, confidence=0.25, winnow=False)], ids=["rda", "c50"])
def test_probabilities_are_as_sure_as_they_are_right(fit, make, classes):
    """Noisy classes of unequal size, on columns that are far from Gaussian."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((4000, 30)) < 0.03, columns=[f"x{n}" for n in range(30)], dtype=float)
    y = np.where(random.random(4000) < 0.1 + 0.4 * X.iloc[:, :5].max(axis=1), random.integers(1, classes, 4000), 0)
    adapter = fit(make(), X[:1500], y[:1500])
    probabilities, shares = adapter.predict_proba(X[1500:]), np.bincount(y) / len(y)
    assert adapter.describe()["calibrated"]
    assert probabilities.mean(axis=0) == pytest.approx(shares, abs=0.03)
    assert log_loss(y[1500:], probabilities) < log_loss(y[1500:], np.tile(shares, (2500, 1)))


@baselines
def test_with_no_time_gives_a_model_and_admits_the_sample(fit, make, clicks):
    adapter = fit(make(), *clicks, budget=1e-3)
    assert adapter.describe()["rows"] < 2000
    assert np.isfinite(adapter.predict_proba(clicks[0])).all()


@pytest.mark.parametrize(("classes", "columns"), [(2, 2000), (12, 2000), (300, 133)])
def test_c50_keeps_fewer_columns_where_many_classes_would_fill_the_memory(tmp_path, classes, columns):
    adapter = C50()
    adapter.budget = 240
    assert adapter.encoder(Context(240, 0, 1, 2000, tmp_path), classes).max_columns == columns


def test_a_set_parameter_is_fixed_while_the_others_are_tuned(fit, clicks):
    found = fit(RDA(gamma=0.5), *clicks).describe()
    assert "gamma=0.5" in found["model"]
    assert found["trials"][0]["params"] == {"pooling": 0.5}
