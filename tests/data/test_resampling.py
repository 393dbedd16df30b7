"""Splits by time, and splits that the user gives."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import table
from hypothesis import assume, given
from hypothesis import strategies as st

from harness import Dataset, UserError
from harness.data import sources
from harness.data.preparing import prepare
from harness.data.resampling import resampling
from harness.running import invocation
from harness.tables.options import TableOptions


def load(frame, **options):
    frame.to_csv("t.csv", index=False)
    if "test" in options:
        options["test"].to_csv("test.csv", index=False)
        options["test"] = "test.csv"
    return sources.load("t.csv", TableOptions(**{"target": "label"} | options))


def splits(task, repeats=None, test_size=0.2):
    way = resampling.choose(task, 0, test_size, "grouped")
    return [way.split(repeat) for repeat in range(way.repeats(repeats))]


def mixed(rows=400, seed=0):
    return table(rows, seed).sample(frac=1, random_state=0, ignore_index=True)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 40)), min_size=4, max_size=150).map(np.array),
    st.booleans(),
    st.sampled_from([0.1, 0.2, 0.5]),
)
def test_no_time_split_trains_on_the_future_or_cuts_a_group(rows, grouped, test_size):
    times, groups = rows.T
    numbers = np.arange(len(rows)) / 3
    dataset = Dataset(
        pd.DataFrame({"x": numbers}), numbers, task="regression", times=times, groups=groups if grouped else None
    )
    assume(np.ptp(times) and np.ptp(groups))
    try:
        found = splits(prepare("t", dataset, screen=False), 6, test_size)
    except UserError as error:
        assert grouped and "span the whole time" in str(error)
        return
    for split in found:
        assert times[split.train].max() < times[split.test].min()
        assert not grouped or not set(groups[split.train]) & set(groups[split.test])
    assert all(times[later.test].min() > times[earlier.test].max() for later, earlier in pairwise(found))


def test_time_splits_are_successive_origins_and_more_repeats_extend_them():
    task = load(mixed(1000).assign(day=np.arange(1000)[::-1] // 10), time="day")
    found = splits(task)
    assert [(len(one.train), len(one.test)) for one in found] == [
        (800, 200),
        (640, 160),
        (510, 130),
        (410, 100),
        (330, 80),
    ]
    assert [one.fingerprint for one in splits(task, 2)] == [one.fingerprint for one in found[:2]]
    assert "day" in task.X and (np.diff(task.rows.times[found[0].train]) > 0).any()


def test_a_list_at_the_cut_is_neither_trained_on_nor_tested():
    task = load(mixed().assign(at=np.arange(400), query=(np.arange(400) + 2) // 5), time="at", rank_within="query")
    (split,) = splits(task, 1)
    assert (split.train.max(), split.test.min()) == (317, 323)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%d.%m.%Y", "%Y%m%d", "%Y-%m", "%m.%Y", "%b %Y", "%m/%Y", "%d%m%Y", "%m%d%Y", "%Y.%-m", "%d%b%Y"),
        *("%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%d %I:%M %p", "%a, %d %b %Y %H:%M:%S GMT", "%d/%m/%Y, %H:%M:%S.%f +0200"),
    ],
)
def test_every_spelling_of_a_time_gives_the_same_splits(form):
    months = pd.Series(pd.date_range("2019-01-01", periods=40, freq="MS").repeat(10)) + pd.Timedelta(days=14)
    (split,) = splits(load(mixed().assign(month=months.dt.strftime(form)), time="month"), 1)
    assert sorted(split.test) == list(range(320, 400))


MONTHS = pd.Series(pd.date_range("2019-01-15", periods=40, freq="SMS")[::2].repeat(5))


@pytest.mark.parametrize(
    ("times", "options"),
    [
        (MONTHS.dt.strftime("%m.%Y").astype(float), {}),
        (MONTHS.dt.strftime("%m%d%Y").astype(int), {}),
        (MONTHS.dt.strftime("%m.%y"), {"date_format": "%m.%y"}),
        (MONTHS.dt.to_period("W"), {}),
        (MONTHS.dt.to_period("Q").dt.strftime("Q%q %Y"), {}),
        (pd.Series(range(100)), {}),
    ],
)
def test_a_frames_times_keep_their_order_and_stay_a_feature_even_as_its_index(times, options):
    task = sources.load(mixed(100).set_index(times.rename("t")), TableOptions(target="label", time="t", **options))
    assert np.array_equal(np.sign(np.diff(task.rows.times)), times.ne(times.shift())[1:]) and "t" in task.X


def test_named_folds_are_in_the_order_of_their_numbers():
    task = load(mixed().assign(fold=np.resize(["Fold9", "Fold10"], 400)), fold_column="fold")
    assert task.rows.folds[:2].tolist() == [0, 1]


def test_given_folds_are_the_repeats_and_no_feature():
    task = load(mixed().assign(fold=np.resize([10, 2, -1, 7], 400)), fold_column="fold")
    assert list(task.X) == ["a", "b"]
    assert [set(one.test % 4) for one in splits(task, 9)] == [{1}, {3}, {0}]
    assert [len(one.train) for one in splits(task)] == [300] * 3


def test_a_column_of_train_and_test_is_a_given_test_set():
    task = load(mixed().assign(part=np.resize(["Train", "valid", "TEST", "train"], 400)), fold_column="part")
    assert [set(one.test % 4) for one in splits(task)] == [{2}] * 5


def test_a_test_file_is_read_as_the_training_file_was_and_its_copies_are_counted():
    days = pd.date_range("2020-01-01", periods=400).strftime("%d/%m/%Y")
    frame = mixed().assign(day=days, code=np.resize(["7", "x"], 400), id=range(400))
    test = pd.concat([frame[:6:2], mixed(20, seed=1).assign(day="02/03/2021", code="7", id=range(20))])
    task = load(frame, test=test[test.columns[::-1]])
    first, second = splits(task, 2)
    assert sorted(first.test) == sorted(second.test) == list(range(400, 423))
    assert task.X["day"].iloc[-1] == (pd.Timestamp("2021-03-02") - pd.Timestamp(0)).days
    assert list(task.X["code"].cat.categories) == ["7", "x"] and task.ids == ("id",)
    assert task.warnings == ("Test rows that are copies of training rows: 3 of 23.",)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([0, 1], [False, True]),
        ([False, True], ["FALSE", "TRUE"]),
        (["0", "1"], [0.0, 1.0]),
        (["00", "01"], [0, 1]),
        (["no", "yes"], ["No.", "Yes."]),
    ],
)
def test_a_test_set_takes_the_training_rows_spellings(ours, theirs, saved):
    train, test = (mixed(40).assign(label=values * 20, code=values * 20) for values in (ours, theirs))
    options = {"target": "label", "test": test, "kinds": {"code": "category"}}
    task = load(train, **options) if saved else sources.load(train, TableOptions(**options))
    assert task.target.classes == tuple(map(str, ours))
    assert task.y.tolist() == task.X["code"].cat.codes.tolist() == [0, 1] * 40


def test_a_test_file_needs_neither_the_header_line_nor_more_than_its_labelled_rows():
    Path("t.csv").write_text("Title\n" + mixed(40).assign(t=range(40)).to_csv(index=False))
    mixed(4).assign(label=[0, 1, 1, "?"], t=[50, 51, 52, None]).to_csv("test.csv", index=False)
    task = sources.load("t.csv", TableOptions(target="label", test="test.csv", time="t", header="2"))
    assert task.rows.times[task.rows.folds == 0].tolist() == [50, 51, 52]


def test_long_group_ids_stay_apart_across_dtypes():
    ids = 2**60 + np.arange(40)
    test = mixed(40).assign(g=pd.array(ids + 40, "Int64"))
    task = sources.load(mixed(40).assign(g=ids), TableOptions(target="label", test=test, group="g"))
    assert task.rows.groups.max() == 79


def test_the_recorded_command_holds_no_rows_and_no_folders():
    given = {"test": [mixed(), mixed()["label"]], "metric": "/home/ann//mine.py:loss"}
    assert invocation.public_command(given).endswith("run --test table --metric mine.py:loss")


def test_a_dataset_takes_a_test_set_as_a_pair():
    train, test = mixed(), mixed(50, seed=1)
    task = prepare("t", Dataset(train[["a", "b"]], train["label"], test=(test[["b", "a"]], test["label"].tolist())))
    rows = np.sort(splits(task)[0].test)
    assert task.X["a"][rows].tolist() == test["a"].tolist() and task.y[rows].tolist() == test["label"].tolist()


def test_rows_without_weight_are_left_out_and_weights_are_no_feature():
    task = load(mixed().assign(w=np.resize([0, 1, 2.5, 1], 400)), weight="w")
    assert list(task.X) == ["a", "b"] and task.rows.weights.tolist() == [1, 2.5, 1] * 100
    assert "Left out, as their weight is 0: 100 rows." in task.notes


ROWS, OTHERS = mixed().assign(n=np.arange(400) // 4), mixed(40, seed=1).assign(n=100)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (ROWS.assign(n=ROWS["n"].mask(ROWS["n"] == 2)), {"time": "n"}, "no time in 'n': 4, first in data row 9"),
        (ROWS.assign(n="soon"), {"time": "n"}, "dates or numbers"),
        (ROWS.assign(n=3), {"time": "n"}, "same time"),
        (ROWS.assign(label=ROWS["label"].mask(ROWS["n"] > 95, 2)), {"time": "n"}, "only in the latest rows: |'2'"),
        (ROWS.assign(f=ROWS["n"] % 2), {"time": "n", "fold_column": "f"}, "Leave out --time or --fold-column"),
        (ROWS.assign(n=ROWS["n"] - 1), {"weight": "n"}, "a negative weight in 'n': 4, first in data row 1"),
        (ROWS.assign(n=ROWS["n"].mask(ROWS["n"] == 2)), {"weight": "n"}, "no weight in 'n': 4"),
        (ROWS.assign(n=0), {"weight": "n"}, "No row has a weight"),
        (ROWS.assign(n=1), {"fold_column": "n"}, "folds are all '1'"),
        (ROWS.assign(n=range(400)), {"fold_column": "n"}, "limit is 100"),
        (ROWS, {"fold_column": "label"}, "another role"),
        (ROWS.assign(f=ROWS["label"]), {"fold_column": "f"}, "One fold has classes that no training row has"),
        (ROWS.assign(f=np.arange(400) % 2), {"fold_column": "f", "group": "n"}, "in more than one fold: 100"),
        (ROWS, {"test": OTHERS.rename(columns={"a": "c"})}, "lacks 'a' and also has 'c'"),
        (ROWS, {"test": OTHERS.drop(columns="label")}, "has no labels"),
        (ROWS, {"test": OTHERS.assign(label=5)}, "classes that no training row has: '5'"),
        (ROWS, {"test": OTHERS.assign(a="tall")}, "the test set: Column 'a' holds numbers, but also 'tall'"),
        (ROWS, {"test": OTHERS.assign(n=99), "time": "n"}, "no later than the last training row: 40"),
        (ROWS, {"test": OTHERS.assign(n=99), "group": "n"}, "in both training and the test set: 1"),
        (ROWS, {"test": OTHERS.assign(n=-1), "weight": "n"}, "the test set: Rows with a negative weight"),
        (ROWS, {"test": OTHERS.assign(n=np.nan).fillna({"n": {0: 1}}), "weight": "n"}, "test set: .* in data row 2"),
        (ROWS, {"test": OTHERS.assign(n=0), "weight": "n"}, "No row of the test set has both a label and a weight"),
        (ROWS, {"test": OTHERS.drop(columns="n"), "weight": "n", "drop": ("n",)}, "lacks 'n', which --weight names"),
        (ROWS, {"test": OTHERS.assign(label="?")}, "has no labels"),
        (ROWS, {"test": OTHERS.assign(n=99.0), "group": "n"}, "in both training and the test set: 1"),
        (ROWS.assign(n="few"), {"weight": "n"}, "'n' must hold numbers, but has 'few' .* such cells.$"),
        (ROWS, {"test": OTHERS, "fold_column": "n"}, "not both"),
    ],
)
def test_bad_input_gets_one_clear_message(frame, options, message):
    with pytest.raises(UserError, match=message):
        splits(load(frame, **options))
