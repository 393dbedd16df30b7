"""Held-out rows, importance, and reading and scoring new rows, without workers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import table

from harness import UserError
from harness.models import importance, trial
from harness.models.output import Predicted
from harness.models.training import Training
from harness.scoring import metric
from harness.tables import writing
from harness.tables.options import TableOptions


def training(rows, **options):
    return Training.of(rows, "constant", {"target": "label", "metric": "f1"} | options)


def test_held_out_rows_respect_groups_times_and_a_given_test_set():
    rows = table().assign(patient=np.arange(400) % 50, day=np.random.RandomState(0).permutation(400))
    grouped = training(rows, group="patient", test=rows[::10].assign(patient=99))
    splits = trial.splits(grouped.task, grouped.options)
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(400))
    for split in splits:
        assert set(rows["patient"].iloc[split.train]).isdisjoint(rows["patient"].iloc[split.test])
    timed = training(rows, time="day")
    for split in trial.splits(timed.task, timed.options):
        assert rows["day"][split.train].max() < rows["day"][split.test].min()


def test_the_threshold_is_the_best_by_the_weighted_cost():
    rows = table().assign(weight=lambda rows: 1 + 9 * rows["label"])
    fit = training(rows, weight="weight", metric="cost:fp=2,fn=1")
    split = trial.splits(fit.task, fit.options)[0]
    held = rows.iloc[split.test]
    p = 1 / (1 + np.exp(-held["a"].to_numpy()))
    found = trial.conclude(fit.task, [split], np.column_stack([1 - p, p]), None, fit.options)

    def cost(threshold):
        return np.average(np.where(held["label"], p < threshold, 2 * (p >= threshold)), weights=held["weight"])

    assert found.held_out.scores["cost"] == pytest.approx(min(map(cost, p))) == pytest.approx(cost(found.threshold))


def test_importance_finds_the_strong_columns_of_a_wide_table_within_its_limit(monkeypatch):
    monkeypatch.setattr(importance, "CELLS", limit := 50_000_000)
    random = np.random.RandomState(0)
    X = pd.DataFrame(random.normal(size=(200, 1500)).astype(np.float32)).add_prefix("x")
    weights = random.normal(size=1500).astype(np.float32) / 100
    weights[[7, 800, 1499]] = 3, 2, 1
    truth, names = metric.Truth(X.to_numpy() @ weights, np.array(0.0)), {name: name.upper() for name in X}
    questions, cells = importance.measure(X, truth, metric.find("rmse"), names, np.inf, 0), 0
    with pytest.raises(StopIteration) as end:
        rows = next(questions)
        while True:
            cells += rows.size
            rows = questions.send(rows.to_numpy() @ weights)
    found = end.value.value
    assert [column.name for column in found.columns[:3]] == ["X7", "X800", "X1499"]
    assert found.columns[0].loss == pytest.approx(3 * 2**0.5, rel=0.15)
    assert cells < 1.2 * limit and found.unmeasured == 1500 - len(found.columns) > 0


def test_a_rows_category_does_not_depend_on_the_other_rows():
    outline = training(table().assign(b=["Oslo", "Rome"] * 200)).outline
    for others in ([], ["Lima"]):
        assert outline.read(pd.DataFrame({"a": 1.0, "b": ["OSLO", *others]}), TableOptions()).X["b"][0] == "Oslo"


def test_new_rows_may_be_in_utf_8_or_in_the_training_files_encoding():
    rows = table().assign(b=["Köln", "Rome"] * 200)
    rows.to_csv("t.csv", index=False, encoding="cp1252")
    rows.to_csv("new.csv", index=False)
    outline = training("t.csv", encoding="cp1252").outline
    assert [outline.read(name, TableOptions()).X["b"][0] for name in ("t.csv", "new.csv")] == ["Köln"] * 2


def test_scores_use_the_weights_and_leave_out_unknown_labels():
    outline = training(table().assign(weight=1), weight="weight").outline
    Path("new.csv").write_text("a,b,label,weight\n0,0,1.0,3\n0,0,0,1\n0,0,1,1\n0,0,7,1\n0,0,,\n")
    p = np.array([0.4, 0.35, 0.1, 0.9, 0.9])
    new = outline.read("new.csv", TableOptions())
    scored = Predicted(outline, new, TableOptions(), np.column_stack([1 - p, p]), 0.3).scored()
    assert (scored.rows, scored.values["precision"], scored.values["accuracy"]) == (3, 0.75, 0.6)
    assert "1 with '7'" in scored.notes[0]


def test_an_id_column_never_takes_the_name_of_another_column():
    outline = training(table()).outline
    rows = pd.DataFrame({"a": [0], "b": [0], "probability_1": ["x"], "input_probability_1": ["y"]})
    given = TableOptions(drop=("probability_1", "input_probability_1"))
    found = Predicted(outline, outline.read(rows, given), given, np.array([[0.2, 0.8]]), None).table(typed=True)
    assert list(found.iloc[0].items())[:2] == [("input_input_probability_1", "x"), ("input_probability_1", "y")]
    assert found["probability_1"].tolist() == [0.8]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_a_table_is_written_in_parts_whole_or_not_at_all(name):
    part = pd.DataFrame({"id": ["a", 7], "p": [0.5, 1.0]})

    def failing():
        yield part
        raise OSError

    with pytest.raises(OSError):
        writing.write(failing(), Path(name))
    assert not list(Path().iterdir())
    assert writing.write([part, part], Path(name)) == 4
    read = {"out.csv": pd.read_csv, "out.tsv": pd.read_table, "out.parquet": pd.read_parquet}[name]
    assert read(name).to_dict("list") == {"id": ["a", "7"] * 2, "p": [0.5, 1.0] * 2}
    with pytest.raises(UserError, match="exists already"):
        writing.write([part], Path(name))
