"""Predictions with their rows, checked against the tables that the user gave."""

import io
import shutil
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, table, write_adapter
from pyarrow import parquet

import harness
from harness import Dataset
from harness.data import sources
from harness.results import predictions
from harness.results.store.row_folder import RowFolder
from harness.tables.options import TableOptions

LONG = 2**60


def customers():
    rows = table(120).assign(id=[f"{7 * n:05d}" for n in range(120)], row=[f"=r{n % 3}" for n in range(120)], w=2.5)
    rows["label"] = rows["label"].map({0: "stays", 1: "Left, for good"})
    rows.loc[3, "label"], rows.loc[8, "w"], rows.loc[20] = None, 0, None
    return rows


def task_of(given, **options):
    (task,) = sources.resolve(given).tasks(TableOptions(**options))
    return task


def test_each_prediction_is_that_of_its_row_in_todays_table(run, main, outside):
    """The adapter's probability follows from a row's values, so a prediction beside another row would show."""

    def check(result, file):
        given = pd.read_csv(file, dtype={"id": str})
        found = predictions.table(result)
        rows = given.iloc[found["row"]].reset_index(drop=True)
        assert len(found) == sum(split.test for split in result.meta.datasets["c"].splits)
        assert found["probability_Left, for good"].to_numpy() == pytest.approx(1 / (1 + np.exp(-rows["a"] - rows["b"])))
        ours, theirs = found[["truth", "id", "input_row", "weight"]], rows[["label", "id", "row", "w"]]
        assert ours.to_numpy().tolist() == theirs.to_numpy().tolist()
        assert found.groupby("repeat")["loss"].mean().tolist() == pytest.approx(result.scores["logloss"].tolist())
        assert (found["truth"] != found["label"]).tolist() == (found["loss"] > np.log(2)).tolist()
        return found

    customers().to_csv("c.csv", index=False)
    options = {"datasets": "c.csv", "drop": "row", "weight": "w", "positive": "Left, for good"}
    first = run(write_adapter("mine.py"), **options)
    found = check(first, "c.csv")
    assert list(found.columns[:7]) == ["dataset", "adapter", "budget", "repeat", "row", "truth", "label"]
    assert not [path for path in first.folder.iterdir() if path.is_file() and "00049" in path.read_text()]

    assert main("predictions", "--output", file := outside / "p.parquet")[0] == 0
    assert parquet.read_table(file).to_pydict() == found.to_dict("list")
    assert "p.parquet exists already" in main("predictions", "--output", file)[2]
    printed = pd.read_csv(io.StringIO(main("predictions", "--adapters", "mine")[1]), dtype=str)
    assert printed["id"].tolist() == found["id"].tolist()
    assert printed["input_row"].tolist() == ("'" + found["input_row"]).tolist()
    assert "Did you mean 'mine'" in main("predictions", "--adapters", "mien")[2]

    # Other ids and more unlabelled rows leave the jobs valid, both in their own run and for another to borrow.
    changed = pd.concat([customers()[3:4], customers()]).assign(id=lambda rows: "new" + rows["id"])
    changed.to_csv("c.csv", index=False)
    for again in (run("mine.py", **options), run("mine.py", out="other", **options)):
        assert again.scores["job"].tolist() == first.scores["job"].tolist()
        assert check(again, "c.csv")["row"].tolist() == (found["row"] + 1).tolist()

    shutil.rmtree("other/jobs")
    status, out, err = main("predictions", "other", "--output", "none.csv")
    assert (status, out, Path("none.csv").exists()) == (2, "", False)
    assert "git does not keep" in err


def test_datasets_of_different_kinds_share_one_table(project, main, monkeypatch):
    rows = table(100).assign(key=pd.array([None, *range(LONG, LONG + 99)], "Int64")).set_axis(range(500, 0, -5))
    X, words = rows[["a", "b", "key"]], rows[["a", "b"]].assign(key=[f"k{n}" for n in range(100)])
    datasets = {"classes": Dataset(X, rows["label"]), "numbers": Dataset(words, rows["a"] * 3)}
    result = harness.run(datasets, "constant", drop="key", repeats=2, test_size=0.5, budget=5)

    classes = predictions.table(result, "classes").sort_values("row")
    assert classes["truth"].tolist() == rows["label"].tolist()
    assert classes["key"].tolist() == [None, *range(LONG, LONG + 99)]
    numbers = predictions.table(result, ["numbers"]).sort_values("row")
    assert numbers["truth"].tolist() == (rows["a"] * 3).tolist()
    assert numbers["loss"].tolist() == (numbers["truth"] - numbers["prediction"]).abs().tolist()

    printed = pd.read_csv(io.StringIO(main("predictions", "--datasets", "classes")[1]), dtype={"key": "Int64"})
    assert printed.sort_values("row")["key"].tolist() == rows["key"].tolist()

    monkeypatch.setattr(predictions, "_CELLS", 100)
    assert max(map(len, predictions.pieces(result))) < 10
    assert main("predictions", "--output", "all.parquet")[0] == 0
    both = pd.read_parquet("all.parquet").set_index(["dataset", "row"])
    assert both.loc[("classes", 99), ["truth", "key"]].tolist() == ["1", str(LONG + 98)]
    assert float(both.loc[("numbers", 99), "truth"]) == rows["a"].iloc[99] * 3
    assert both["prediction"].notna().groupby("dataset").sum().to_dict() == {"classes": 0, "numbers": 100}


def test_the_rows_of_a_test_file_are_counted_within_it():
    rows = table(100).assign(id=range(LONG, LONG + 100))
    rows[::2].drop(columns="id").to_csv("train.csv", index=False)
    test = rows[1::2].astype({"label": "Int64"}).reset_index(drop=True)
    test.loc[1, "label"] = None
    test.to_parquet("test.parquet")
    task = task_of("train.csv", target="label", test="test.parquet", drop=("id",))
    tested = task.rows.folds == 0
    assert task.row_numbers[tested].tolist() == [0, *range(2, 50)]
    assert task.id_values["id"][tested].tolist() == test["id"].drop(1).tolist()


def test_a_frames_named_index_and_groups_are_ids():
    rows = table(100).assign(ward=np.arange(100) % 10).set_axis(pd.Index(range(200, 100, -1), name="visit"))
    task = task_of(rows, target="label", group="ward")
    assert task.row_numbers.tolist() == list(range(100))
    assert task.id_values.equals(rows[["ward"]].reset_index())


def test_ids_of_any_type_can_be_kept(tmp_path):
    columns = {"mixed": [1, "x"], "bins": pd.cut([1, 3], [0, 2, 4]), "lists": [[1], None], "uuid": [UUID(int=1), None]}
    folder = RowFolder(tmp_path, ())
    folder.write_rows(np.arange(2), pd.DataFrame(columns | {"kind": pd.Categorical([7, 8])}))
    assert list(folder.rows().to_pylist()[0].values()) == [0, "1", "(0, 2]", "[1]", str(UUID(int=1)), 7]


def test_a_run_of_format_1_says_that_it_has_no_row_numbers(main):
    status, out, err = main("predictions", ROOT / "tests/results/format1-with-jobs/run")
    assert (status, out) == (2, "")
    assert "does not say which rows of t were tested" in err
