import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from harness import Dataset, UserError
from harness.data.preparing import prepare
from harness.data.profile import profile
from harness.tables import limits
from harness.tables.columns import safe_names


def task_of(y, X=None, **fields):
    if X is None:
        X = {"x": np.random.RandomState(0).rand(len(y))}
    return prepare("t", Dataset(pd.DataFrame(X), y, **fields))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([1, 1, 0], ("0", "1")),
        ([1.0, 1.0, 0.0], ("0", "1")),
        (["1.0", "1", "0"], ("0", "1")),
        ([True, True, False], ("False", "True")),
        (["TRUE", "TRUE", "FALSE"], ("FALSE", "TRUE")),
        ([1, 1, -1], ("-1", "1")),
        (["yes", "yes", "no"], ("yes", "no")),
        (["yes", "no"], ("no", "yes")),
        ([1, 1, 2], ("1", "2")),
        (["007", "7", "7"], ("7", "007")),
        (["none", "mild", "unknown"], ("mild", "none", "unknown")),
        (list(range(12)), tuple(map(str, range(12)))),
        ([str(i) for i in range(12)], tuple(map(str, range(12)))),
    ],
)
def test_class_order(y, classes):
    task = task_of(y * 3)
    assert task.target.classes == classes
    assert [task.target.classes[code] for code in task.y] == [str(label).removesuffix(".0") for label in y * 3]


@pytest.mark.parametrize(("y", "positive"), [([0, 1], "0"), ([0.0, 1.0], "0.0"), ([False, True], "false")])
def test_a_given_positive_class(y, positive):
    assert task_of(y * 3, positive=positive).y.tolist() == [1, 0] * 3


@pytest.mark.parametrize(
    ("y", "fields", "cause"),
    [
        ([], {}, "no rows"),
        ([None] * 4, {}, "empty in every row"),
        (["a"] * 4, {}, "single class, 'a'"),
        (["a"] * 9 + ["b"], {}, "'b' has a single row"),
        ([0.5, 1.5, 2.25] * 9, {}, "classes or amounts"),
        (list("abcdefgh"), {}, "like an id"),
        ([f"c{i}" for i in range(1001)] * 3, {}, "limit is 1,000"),
        (["no", "yes"] * 3, {"positive": "yess"}, "Did you mean 'yes'"),
        ([0, 1, 2] * 3, {"positive": 1}, "needs two classes"),
        ([0, 1] * 3, {"metric": "acu"}, "Unknown metric"),
        ([0, 1] * 3, {"groups": [1, 2]}, "groups needs one value for each of the 6 rows"),
        ([0, 1] * 3, {"side": pd.DataFrame({"a": [1]})}, "side needs one value"),
        ([0, 1] * 3, {"groups": [1] * 6}, "one group"),
        ([0, 1] * 3, {"lists": range(6)}, "nothing to rank"),
        ([0, 1] * 3, {"roles": {"xx": "item"}}, "Did you mean 'x'"),
        (pd.Series([0, 1] * 3)[::-1], {}, "another order"),
        ([0, 1] * 3, {"X": {"a": [[1]] * 6}}, "'a' holds lists"),
        ([0, 1] * 3, {"X": {"a": [1j] * 6}}, "complex"),
    ],
)
def test_refusals(y, fields, cause):
    with pytest.raises(UserError, match=cause):
        task_of(y, **fields)


def test_too_many_columns():
    with pytest.raises(UserError, match="limit is 50,000"):
        task_of([0, 1] * 2, np.zeros((4, limits.MAX_COLUMNS + 1)))


def test_rare_classes_give_a_task():
    assert not task_of(["a"] * 50 + ["b"] * 50 + ["c"] * 2).warnings
    assert "'c'" in task_of(["a", "b"] * 9 + ["c"]).warnings[0]


def test_rows_without_a_label_leave_every_field():
    rows = np.arange(7)
    task = task_of(
        ["a", None, "b", " ", "a", "NA", "b"],
        pd.DataFrame({"x": rows}, index=rows[::-1] // 2),
        groups=["p", "q", None, "q", "p", "q", None],
        side=pd.DataFrame({"s": rows}),
        truth=rows / 10,
    )
    assert task.X["x"].tolist() == task.rows.side["s"].tolist() == [0, 2, 4, 6]
    assert task.rows.truth.tolist() == [0, 0.2, 0.4, 0.6]
    assert task.rows.groups.tolist() == [0, 1, 0, 2]
    assert "Left out 3 of 7 rows that have no label (empty, or 'NA')." in task.notes


def test_groups_never_cut_a_list():
    task = task_of([0, 1] * 3, groups=list("abbcdd"), lists=[1, 1, 2, 2, 3, 3])
    assert task.rows.groups.tolist() == [0, 0, 0, 0, 1, 1]


def test_copies_are_found_despite_an_id_and_only_when_unnatural():
    X = {"id": range(20), "x": [0.5, 0.5, *np.linspace(1, 2, 18)]}
    assert task_of([0, 1] * 10, X).rows.copies.tolist() == [0, *range(19)]
    assert task_of([0, 1] * 10, {"x": [1, 2, 3, 4] * 5}).rows.copies is None


def test_names_are_safe_unique_and_independent_of_order():
    names = ["a:b", "a_b", "a b", "a_b_2", "x[0]", "p,q", "<b>", "", "年齢", "मूल्य"]
    safe = ["a_b_4", "a_b", "a_b_3", "a_b_2", "x_0_", "p_q", "_b_", "unnamed", "年齢", "मूल्य"]
    assert safe_names(names) == safe
    assert safe_names(names[::-1]) == safe[::-1]
    assert list(task_of([0, 1] * 2, pd.DataFrame(np.eye(4), columns=[0, "0", "a", "a"])).X) == ["0", "0_2", "a", "a_2"]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1, np.inf, -np.inf, 2], [1, None, None, 2]),
        ([True, False, True, False], [1, 0, 1, 0]),
        ([True, None, False, True], [1, None, 0, 1]),
        (pd.array([True, None, False, True]), [1, None, 0, 1]),
        (pd.array([1, None, 2**24 + 1, 4]), [1, None, 2**24 + 1, 4]),
        (pd.array([1.5, None, 3, 4], "float64[pyarrow]"), [1.5, None, 3, 4]),
        (pd.arrays.SparseArray([0, 0, 3, 0]), [0, 0, 3, 0]),
        ([Decimal("1.234"), None, 3, "4"], [1.234, None, 3, 4]),
        (["1.5", "?", " 3", "4"], [1.5, None, 3, 4]),
        ([None] * 4, [None] * 4),
        (pd.to_datetime(["1970-01-02 13:00+01:00", None] * 2), [1.5, None] * 2),
        ([datetime.date(1970, 1, 3), None] * 2, [2, None] * 2),
        (pd.to_timedelta(["36h", None] * 2), [1.5, None] * 2),
    ],
)
def test_numeric_columns_become_plain_floats(column, expected):
    values = task_of([0, 1] * 2, {"a": column}).X["a"]
    assert values.dtype in (np.float32, np.float64)
    np.testing.assert_array_equal(values, np.array(expected, dtype=float))


def test_categories_are_sorted_strings_and_text_stays_text():
    X = {
        "case": ["b", "B", None, "a"],
        "code": ["7", "007", "7", "70"],
        "typed": pd.Categorical([10, 2, 2, None], categories=[2, 99, 10], ordered=True),
        "text": pd.array(["1", "2", None, "1"], "string[pyarrow]"),
    }
    X = task_of([0, 1] * 2, X).X
    assert [list(X[name].cat.categories) for name in X.columns[:3]] == [
        ["B", "a", "b"],
        ["007", "7", "70"],
        ["10", "2"],
    ]
    assert X["case"].cat.codes.tolist() == [2, 0, -1, 1]
    assert X["typed"].cat.codes.tolist() == [0, 1, 1, -1]
    assert X["text"].dtype == "string" and X["text"].isna().sum() == 1


def test_fingerprints_follow_every_change():
    base = pd.DataFrame({"n": [1.0, 2, 3, 4], "c": list("abab"), "t": pd.array(["ab", "c", "", None], "string")})
    changed = [
        base,
        base.assign(n=[1, 2, 3, 4 + 1e-12]),
        base.assign(c=list("acac")),
        base.assign(c=list("abba")),
        base.assign(t=pd.array(["a", "bc", "", None], "string")),
        base.assign(t=pd.array(["ab", "c", None, ""], "string")),
        base.astype({"n": "float32"}),
        base.astype({"c": "string"}),
        base.rename(columns={"n": "m"}),
    ]
    tasks = [task_of([0, 1] * 2, X) for X in changed]
    assert len({task.features_fingerprint for task in tasks}) == len(changed)
    assert task_of([0, 1] * 2, base.copy()).features_fingerprint == tasks[0].features_fingerprint
    assert len({task.labels_fingerprint for task in tasks}) == 1
    assert task_of([1, 0] * 2, base).labels_fingerprint != tasks[0].labels_fingerprint


def test_leaks_are_named_and_honest_columns_are_not():
    random = np.random.RandomState(0)
    amount = random.lognormal(size=1000)
    y = amount > 3
    leaky = {
        "amount": amount,
        "reason": np.where(y, random.choice(list("abc"), 1000), random.choice(list("def"), 1000)),
        "closed on": np.where(y, random.rand(1000), np.nan),
    }
    honest = {"strong": y + random.normal(0, 0.5, 1000), "constant": 1, "id": random.permutation(1000), "no": np.nan}
    task = task_of(y, leaky | honest)
    assert "from 'amount', 'reason', 'closed on'. " in task.warnings[0]
    assert profile(task).leaks == list(leaky)


def test_a_row_number_in_a_sorted_file_is_a_leak_but_a_patients_age_is_not():
    y = np.repeat([0, 1], 500)
    assert "'row'" in prepare("t", Dataset(pd.DataFrame({"row": range(1000)}), y), keep=["row"]).warnings[0]
    patient = np.arange(1000) // 25
    assert not task_of(y, {"age": np.random.RandomState(0).rand(40)[patient]}, groups=patient).warnings


def test_profile():
    x = np.random.RandomState(0).rand(20)
    x[-2:] = x[:2]
    X = {"user id": np.arange(20) * 7, "x": x, "falls": np.where(x > 0.8, np.nan, -(x**3)), "c": ["u", "v"] * 10}
    found = profile(task_of([0, 1] * 9 + [0, 0], X))
    assert (found.rows, found.classes, found.ids) == (20, {"0": 11, "1": 9}, ["user id"])
    assert (found.duplicates, found.conflicts) == (2, 1)
    assert found.columns.iloc[2].tolist() == ["c", "category", 0, 2]
    assert found.columns["missing"][1] == (x > 0.8).mean()
    assert found.correlated.to_numpy().tolist() == [["x", "falls", -1]]
    assert profile(task_of([0, 1] * 2, {"c": list("abba")})).correlated.empty
