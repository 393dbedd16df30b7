import numpy as np
import pandas as pd
from optuna.distributions import IntDistribution
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from harness import Context
from harness.toolkit.estimator import SklearnAdapter


def test_a_classifier_that_refuses_sparse_input_needs_no_more_than_naming(tmp_path):
    class Bayes(SklearnAdapter):
        def estimator(self, context):
            return GaussianNB()

    X, y = pd.DataFrame({"kind": pd.Categorical((np.arange(200) % 20).astype(str))}), np.arange(200) % 2
    adapter = Bayes()
    adapter.fit(X, y, Context(60, 0, 1, 1000, tmp_path))
    assert np.array_equal(adapter.predict_proba(X).argmax(axis=1), y)
    assert adapter.describe()["model"] == "GaussianNB()"


def test_tuning_cannot_score_by_remembering_a_group(tmp_path):
    class Neighbours(SklearnAdapter):
        space = {"n_neighbors": IntDistribution(1, 10)}  # noqa: RUF012

        def estimator(self, context):
            return KNeighborsClassifier()

    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 5)
    X, y = pd.DataFrame({"noise": random.random(150)[groups]}), random.integers(0, 2, 150)[groups]

    def best_score(groups):
        adapter = Neighbours()
        adapter.fit(X, y, Context(60, 0, 1, 1000, tmp_path, groups=groups))
        return max(trial["score"] for trial in adapter.describe()["trials"])

    assert best_score(None) > 0.95
    assert best_score(groups) < 0.65
