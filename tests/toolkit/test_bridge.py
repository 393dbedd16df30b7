"""What a user's estimator receives, and what is made of its predictions."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers import table
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from harness import Context, Skip
from harness.data import sources
from harness.execution.survey import Survey
from harness.tables.options import TableOptions
from harness.toolkit.bridge import EstimatorAdapter
from harness.worker.dates import DateColumns


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.X_, self.y_, self.weights_, self.classes_ = X, y, sample_weight, np.unique(y)
        return self

    def predict(self, X):
        return np.asarray(self.y_)[: len(X)]


def fitted(estimator, data, cores=1, **options):
    """The adapter after a fit on all rows, and those rows as a job has them."""
    (task,) = sources.resolve(data).tasks(TableOptions(target="label", **options), None)
    survey, rows = Survey(estimator), task.rows
    adapter = EstimatorAdapter(clone(estimator), task.original.seen_by(survey.texts | survey.words))
    row_data = {"groups": rows.groups, "weights": rows.weights, "times": rows.times}
    context = Context(9, 7, cores, 999, None, task=task.target.kind, **row_data)
    X = DateColumns(task.X, task.dates, adapter.takes_dates).present(task.X)
    adapter.start(context)
    adapter.fit(X, task.y, context)
    return adapter, X


def varied(rows=60):
    random = np.random.RandomState(0)

    def drawn(*values):
        return pd.Series([values[one] for one in random.randint(len(values), size=rows)])

    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(random.randint(90, size=rows), unit="D")
    return pd.DataFrame(
        {
            "income ($)": random.normal(size=rows),
            "income_(_)": random.normal(size=rows).astype("float32"),
            "age": drawn(20, 30, 40).astype("int16"),
            "children": drawn(0, 1, None).astype("Int64"),
            "member": drawn(True, False),
            "asked": drawn(True, False, np.nan),
            "home town": drawn("Bern", "Zürich", np.nan),
            "code": drawn("1", "20", "300"),
            "zip": drawn(1000, 8000),
            "note": [f"a note of row {row % 50}" for row in range(rows)],
            "words": drawn("x", "y", None).astype("string"),
            "size": pd.Categorical(drawn("S", "M", "L"), ["S", "M", "L", "XL"], ordered=True),
            "floor": drawn(2, 10).astype("category"),
            "joined": days,
            "seen": days.tz_localize("Europe/Zurich"),
            "born": days.strftime("%d.%m.%Y"),
            "stay": pd.to_timedelta(drawn(5, 70), unit="min"),
            "label": drawn("no", "yes"),
        }
    )


def test_an_estimator_gets_the_users_own_frame():
    frame = varied()
    adapter, _ = fitted(Recorder(), frame, kinds={"zip": "category"})
    pd.testing.assert_frame_equal(adapter.model.X_, frame.drop(columns="label"))


def test_a_file_has_its_own_names_and_strings_as_objects():
    varied()[["income ($)", "home town", "joined", "label"]].to_csv("t.csv", index=False)
    given = fitted(Recorder(), "t.csv")[0].model.X_
    assert {name: dtype.kind for name, dtype in given.dtypes.items()} == {
        "income ($)": "f",
        "home town": "O",
        "joined": "M",
    }
    assert given["home town"].dtype == object


def test_a_pipeline_predicts_what_it_does_in_the_users_hands():
    frame = varied()[["income ($)", "age", "home town", "size", "joined", "label"]]
    steps = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include=["int16", "float64"])),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
            make_column_selector(dtype_include=object),
        ),
        (OneHotEncoder(), ["size"]),
    )
    pipeline = make_pipeline(steps, LogisticRegression(class_weight={"yes": 9, "no": 1}))
    adapter, X = fitted(pipeline, frame, positive="no")
    own = pipeline.fit(frame.drop(columns="label"), frame["label"]).predict_proba(frame.drop(columns="label"))
    np.testing.assert_allclose(adapter.predict_proba(X), own[:, ::-1])


def test_class_weights_follow_the_labels_and_not_the_codes():
    adapter, X = fitted(LogisticRegression(class_weight={0: 1, 1: 1000}), table(), positive="0")
    assert adapter.predict_proba(X)[:, 0].mean() > 0.8


def test_new_rows_may_have_gaps_fractions_and_new_categories():
    adapter, X = fitted(Recorder(), varied()[["age", "member", "size", "label"]])
    new = X[:2].assign(age=[20.5, 30], member=[1, np.nan], size=pd.Categorical(["XS", "M"]))
    given = adapter._table(new)
    assert (given["age"][0], given["member"].isna()[1], given["size"].tolist()) == (20.5, True, ["XS", "M"])


def test_a_librarys_estimator_on_its_own_gets_categories_and_no_dates():
    frame = varied()[["income ($)", "home town", "joined", "label"]]
    model = fitted(HistGradientBoostingClassifier(max_iter=2), frame)[0].model
    assert list(model.feature_names_in_[:3]) == ["income ($)", "home town", "joined"]
    assert model.is_categorical_[1]


def test_numbers_as_column_names_stay_numbers():
    frame = table().rename(columns={"a": 0, "b": 5})
    assert fitted(Recorder(), frame)[0].model.X_.columns.tolist() == [0, 5]


def test_an_id_is_blank_where_it_is_named_and_never_shifts_positions():
    frame = table().reset_index(names="customer")
    assert "customer" not in fitted(Recorder(), frame)[0].model.X_
    passing = make_column_transformer(("passthrough", ["customer", "a"]))
    adapter, _ = fitted(make_pipeline(passing, Recorder()), frame)
    assert not adapter.model[-1].X_[:, 0].any()
    assert "the id 'customer' is 0 in every row" in adapter.describe()["model"]
    with pytest.raises(ValueError, match="by position, and 'customer' was left out"):
        fitted(make_pipeline(make_column_transformer(("passthrough", [1])), Recorder()), frame)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("estimator", [RidgeClassifier(), SVC(decision_function_shape="ovo"), Recorder()])
def test_a_classifier_without_probabilities_keeps_its_calls(estimator, classes):
    frame = table(90).assign(label=lambda rows: pd.qcut(rows["a"], classes, labels=False))
    adapter, X = fitted(estimator, frame)
    shares = adapter.predict_proba(X)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares.argmax(axis=1) == adapter.model.predict(X)).all()
    assert "uncalibrated" in adapter.describe()["model"]


def test_large_margins_keep_their_order():
    adapter, X = fitted(RidgeClassifier(), frame := table())
    adapter.model.coef_ *= 1e4
    expected = roc_auc_score(frame["label"], adapter.model.decision_function(X))
    assert roc_auc_score(frame["label"], adapter.predict_proba(X)[:, 1]) == expected


def test_an_estimator_of_the_other_kind_is_skipped():
    with pytest.raises(Skip, match="is not made for classification: Ridge is a regressor"):
        fitted(make_pipeline(StandardScaler(), Ridge()), table())


def test_open_seeds_and_cores_are_filled_in_and_the_users_stay():
    forests = [RandomForestClassifier(2, random_state=seed) for seed in (None, None, 3)]
    model = fitted(VotingClassifier(list(zip("abc", forests, strict=True)), voting="soft"), table(), cores=2)[0].model
    first, second, own = (forest.random_state for forest in model.estimators_)
    assert (first != second, None in (first, second), own) == (True, False, 3)
    assert (model.n_jobs, model.estimators_[0].n_jobs) == (None, 2)
    assert fitted(RandomForestClassifier(2, n_jobs=64), table())[0].model.n_jobs == 1


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_groups_reach_the_inside_of_a_search(routing):
    frame = table(60).assign(w=[1, 3] * 30, shop=list(range(6)) * 10)
    with sklearn.config_context(enable_metadata_routing=routing):
        last = (
            Recorder().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            if routing
            else Recorder()
        )
        search = GridSearchCV(make_pipeline(last), {"verbose": [False]}, cv=GroupKFold(2))
        adapter, _ = fitted(search, frame, weight="w", group="shop")
    assert adapter.model.best_estimator_[-1].weights_.tolist() == [0.5, 1.5] * 30
    assert adapter.describe()["model"].startswith("GridSearchCV(Pipeline(Recorder)), verbose=False")


@pytest.mark.parametrize(
    ("estimator", "task", "weighted"),
    [
        (KNeighborsClassifier(), "classification", False),
        (VotingClassifier([("a", LogisticRegression())]), "classification", True),
        (VotingClassifier([("a", KNeighborsClassifier())]), "classification", False),
        (TransformedTargetRegressor(make_pipeline(Ridge())), "regression", True),
    ],
)
def test_it_says_whether_the_weights_were_used(estimator, task, weighted):
    adapter, _ = fitted(estimator, table(60).assign(w=[1, 3] * 30), weight="w", task=task)
    assert adapter.describe()["weighted"] is weighted


def test_rows_come_in_the_order_of_time():
    frame = table(60).assign(day=np.random.RandomState(0).permutation(60) // 2)
    model = fitted(Recorder(), frame, time="day")[0].model
    assert model.X_["day"].is_monotonic_increasing
    assert model.y_.tolist() == frame.sort_values("day", kind="stable")["label"].tolist()
