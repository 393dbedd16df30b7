import json
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from harness import Context, Skip
from harness.adapters.logistic import Logistic
from harness.adapters.pair_rates import PairEncoder, PairRates
from harness.adapters.support.recipe_steps import smoothed
from harness.adapters.twin_logistic import TwinLogistic
from harness.toolkit.growth import grow

HELD = 300


@pytest.fixture
def predict(tmp_path):
    """Fits on all but the last `HELD` rows, and gives those rows' probabilities of class 1."""

    def predict(adapter, X, y, budget=600.0, **known):
        adapter.fit(X[:-HELD], y[:-HELD], Context(budget, 0, 1, 2000, tmp_path, **known))
        json.dumps(adapter.describe(), allow_nan=False)
        return adapter.predict_proba(X[-HELD:])[:, 1]

    return predict


@pytest.fixture
def auc(predict):
    return lambda adapter, X, y, **known: roc_auc_score(y[-HELD:], predict(adapter, X, y, **known))


def make(name, **parameters):
    pytest.importorskip("vowpalwabbit" if name == "VW" else "torch")
    module = import_module(f"harness.adapters.{name.lower().replace('wide', 'wide_')}")
    return getattr(module, name)(**parameters)


def parity(columns, rows=1500, levels=4):
    """No column, and no smaller set of them than all, says anything about the label."""
    ids = np.random.default_rng(0).integers(levels, size=(rows, columns))
    return pd.DataFrame(ids, columns=["ad", "user", "topic"][:columns]).astype("category"), ids.sum(axis=1) % 2


def texts(rows):
    return pd.DataFrame({"text": pd.array(rows, dtype="string")})


def test_twin_logistic_is_the_mean_of_the_two_published_models(predict):
    ids = np.random.default_rng(0).integers(4, size=(900, 4))
    X, y = pd.DataFrame(ids, columns=["ad", "topic", "user", "page"]).astype("category"), (ids.sum(axis=1) > 8) * 1
    expected = []
    for names in (["ad", "topic"], ["ad", "topic", "user"]):
        flags = pd.get_dummies(X[names])
        model = LogisticRegression(C=0.72, class_weight="balanced", tol=1e-8).fit(flags[:-HELD], y[:-HELD])
        expected.append(model.predict_proba(flags[-HELD:])[:, 1])
    roles = dict.fromkeys(X, "context") | {"ad": "item"}
    np.testing.assert_allclose(predict(TwinLogistic(), X, y, roles=roles), np.mean(expected, axis=0), atol=2e-3)


@pytest.mark.parametrize(
    ("roles", "rates"), [({}, ["ad", "user", "ad × user"]), ({"ad": "item", "user": "context"}, ["ad", "user × ad"])]
)
def test_pair_rates_learns_a_pair(auc, roles, rates):
    adapter = PairRates(trees=10)
    assert auc(adapter, *parity(2, levels=10), roles=roles) > 0.99
    assert adapter.describe()["rates"] == rates


def test_pair_rates_finds_nothing_in_shuffled_labels_even_of_repeated_rows(auc):
    X, y = parity(2, levels=40)
    y = np.random.default_rng(1).permutation(y)
    assert abs(auc(PairRates(trees=10), X, y) - 0.5) < 0.1
    # A row's own label, or its copy's, would make the training rates look informative.
    twice = np.repeat(np.arange(len(y)), 2)
    rates = PairEncoder([("ad", "user")]).fit_transform(X.iloc[twice], y[twice], groups=twice)
    assert abs(roc_auc_score(y[twice], rates[:, 0]) - 0.5) < 0.06


@pytest.mark.parametrize("name", ["FM", "WideDeep"])
def test_networks_learn_an_interaction_that_logistic_cannot(auc, name):
    X, y = parity(2)
    assert auc(make(name), X, y) > 0.99
    assert auc(Logistic(C=1), X, y) < 0.6


def test_only_order_three_learns_a_triple(auc):
    X, y = parity(3, levels=2)
    assert auc(make("FM", order=3, l2=0.5), X, y) > 0.99
    assert auc(make("FM", order=2, l2=0.5), X, y) < 0.7


def test_label_smoothing_sets_the_probabilities_learnt(predict):
    np.testing.assert_allclose(smoothed(np.array([1, 0, 0]), np.array([7, 7, 3]), 0.5), [0.75, 0.125, 0.25])
    y = np.tile([1, 0, 0, 0], 400)
    X, lists = pd.DataFrame({"ad": pd.Categorical(y)}), np.arange(len(y) - HELD) // 4
    found = predict(make("FM", smoothing=1), X, y, lists=lists, groups=lists)
    np.testing.assert_allclose(found, (y[-HELD:] + 1) / 8, atol=0.02)


def test_vw_learns_from_word_pairs(auc):
    y = np.random.default_rng(0).integers(2, size=600)
    X = texts([("dog bites man", "man bites dog")[label] for label in y])
    fixed = {"weight": 1, "passes": 1, "rate": 0.5}
    assert auc(make("VW", **fixed), X, y) == auc(make("VW", tfidf=False, **fixed), X, y) == 1
    assert auc(make("VW", ngrams=1, **fixed), X, y) == 0.5


def test_vw_crosses_a_category_with_a_number(auc):
    random = np.random.default_rng(0)
    kind, price = random.integers(2, size=800), random.normal(size=800)
    X, y = pd.DataFrame({"kind": pd.Categorical(kind), "price": price}), kind ^ (price > 0)
    tuned = make("VW", passes=1, rate=0.5)
    assert auc(tuned, X, y) > 0.95
    assert len({trial["params"]["weight"] for trial in tuned.describe()["trials"]}) > 1
    assert auc(make("VW", crosses=False, weight=1, passes=1, rate=0.5), X, y) < 0.65


def test_vw_reads_no_syntax_in_text_categories_or_names(predict):
    y = np.random.default_rng(0).integers(2, size=500)

    def scores(name, words):
        X = texts([words[label] for label in y]).assign(**{name: pd.Categorical.from_codes(y, words)})
        return predict(make("VW", weight=1, passes=1, rate=0.5), X, y)

    np.testing.assert_allclose(scores("a|b:c", ["1 |x y:9\n", "'tag|ё:nan"]), scores("a", ["1 x y 9", "tag ё nan"]))


def test_vw_ranks_confirmed_positives_higher_with_its_second_model(predict):
    random = np.random.default_rng(0)
    kind = random.integers(2, size=1500)
    X = texts(
        [
            f"{('doubtful', 'banned')[one]} w{word}"
            for one, word in zip(kind, random.permutation(1500) % 20, strict=True)
        ]
    )
    # Both kinds are blocked equally often, but only one kind's blocks are ever confirmed.
    y = random.integers(2, size=1500)
    known = {"side": pd.DataFrame({"confirmed": (kind & y)[:-HELD]})}

    def preference(confirmed):
        adapter = make("VW", confirmed=confirmed, weight=1, passes=1, rate=0.5)
        return roc_auc_score(kind[-HELD:], predict(adapter, X, y, **known))

    assert preference(True) > max(0.8, preference(False) + 0.15)


def test_vw_bags_differ_from_one_model_and_are_seeded(predict):
    one, bagged, again = (predict(make("VW", bags=n, weight=1, passes=1, rate=0.5), *parity(2)) for n in (1, 4, 4))
    assert np.array_equal(bagged, again) and not np.allclose(one, bagged, atol=1e-3)


@pytest.mark.parametrize("name", ["FM", "VW"])
def test_with_no_time_left_a_model_is_returned_and_says_so(predict, name):
    adapter = make(name)
    assert np.isfinite(predict(adapter, *parity(2), budget=0)).all()
    assert adapter.describe()["cut_short"]


@pytest.mark.parametrize(("budget", "rows"), [(0, 1250), (1e6, 20_000)])
def test_encoding_takes_a_sample_only_when_time_is_short(tmp_path, budget, rows):
    context = Context(budget, 0, 1, 2000, tmp_path)
    assert grow(len, np.arange(20_000) % 2, context).result == rows


def test_unsuitable_data_is_skipped_with_the_reason(predict):
    X, y = parity(2)
    with pytest.raises(Skip, match="category column"):
        predict(PairRates(), X.astype(float), y)
    with pytest.raises(Skip, match="ranking lists"):
        predict(make("WideDeep", smoothing=1), X, y)
    for name in ("FM", "VW"):
        with pytest.raises(Skip, match="two classes"):
            predict(make(name), X, np.arange(len(y)) % 3)
