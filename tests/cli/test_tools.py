"""`new`, `check`, `inspect`, `predict` and `list`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import table, write_adapter

from harness import checks, plugins


def test_the_starter_passes_every_check(project, main):
    assert main("new", "my-forest")[0] == 0
    status, out, _ = main("check", "my-forest.py")
    assert (status, out.splitlines()[-1]) == (0, f"{len(checks.NAMES)} passed, 0 failed, 0 skipped")
    assert "exists already" in main("new", "my-forest")[2]


def test_each_fault_fails_its_own_check_and_is_told_what_to_change(project):
    Path("faulty.py").write_text("""
import time
import numpy as np
from sklearn.linear_model import LogisticRegression
from harness import Adapter

class Faulty(Adapter):
    def __init__(self, reverse=False):
        self.reverse = reverse

    def fit(self, X, y, context):
        time.sleep(3.2 * (len(X) > 5000))
        self.levels = set(X["colour"])
        self.model = LogisticRegression().fit(X.select_dtypes(exclude="category"), y.astype(str))

    def predict_proba(self, X):
        assert set(X["colour"]) <= self.levels
        p = self.model.predict_proba(X.select_dtypes(exclude="category")) + np.linspace(0, 0.01, len(X))[:, None]
        return (p / p.sum(axis=1, keepdims=True))[:, :: -1 if self.reverse else 1]
""")
    results = {result.name: result for result in checks.check("faulty.py", budget=0.1)}
    passed = [name for name, result in results.items() if result.status == "passed"]
    assert passed == ["easy-signal", "class-order", "rare-class", "times"]
    assert results["weights"].status == results["regression"].status == "skipped"
    assert "10 after 9" in results["many-classes"].message
    assert "seconds_left" in results["budget"].message
    with pytest.raises(AssertionError, match="class-order: The columns look reversed"):
        checks.assert_passes("faulty.py:reverse=True", "class-order")


def test_inspect(project, main):
    rows = table().assign(customer_id=np.arange(400) * 7 % 400, twice=lambda rows: 2 * rows["a"])
    rows.assign(outcome=rows["label"].map({0: "stayed", 1: "left"})).to_csv("t.csv", index=False)
    status, out, _ = main("inspect", "t.csv", "--target", "label")
    assert status == 0
    assert all(words in out for words in ("400 rows", "like ids: customer_id", "label away: outcome", "| twice "))


def test_predict_keeps_the_ids_and_the_order_of_the_rows(project, main):
    write_adapter("one.py")
    rows = table().assign(id=[f"{row:04}" for row in range(400)], list=np.arange(400) % 100)
    rows.assign(label=rows["label"].map({0: "no", 1: "yes"})).to_csv("t.csv", index=False)
    new = rows[["list", "b", "id", "a"]].assign(id=["=1+1", *rows["id"][1:]])
    new.to_csv("new.csv", index=False)
    command = ["predict", "--dataset=t.csv", "--target=label", "--adapter=one.py", "--input=new.csv"]

    assert main(*command, "--drop=id,list", "--threshold=0.9", "--output=out.csv")[0] == 0
    out, expected = pd.read_csv("out.csv", dtype={"id": str}), 1 / (1 + np.exp(-new["a"] - new["b"]))
    assert out["id"].tolist()[:2] == ["'=1+1", "0001"]
    assert out["probability_yes"].tolist() == pytest.approx(expected.tolist())
    assert out["label"].tolist() == np.where(expected >= 0.9, "yes", "no").tolist()

    ranked = pd.read_csv(io.StringIO(main(*command, "--drop=id", "--rank-within=list")[1]))
    assert ranked["rank"].tolist() == expected.groupby(new["list"]).rank(ascending=False).tolist()

    assert "exists already" in main(*command, "--output=t.csv")[2]
    new.drop(columns="b").to_csv("new.csv", index=False)
    status, _, err = main(*command, "--drop=id,list")
    assert status == 2
    assert "'b'" in err


@pytest.mark.parametrize(
    ("train", "header", "expected"),
    [
        ("click_train.csv", "displayId,adId", "7,1,2\n7,2,1\n5,2,1\n5,1,2\n"),
        ("clicks_train.csv", "display_id,ad_id", "display_id,ad_id\n7,2 1\n5,2 1\n"),
    ],
)
def test_predict_writes_each_click_contests_submission(project, main, monkeypatch, train, header, expected):
    monkeypatch.setenv("HARNESS_DATA", str(project))
    Path("ctr").mkdir()
    Path("ctr", train).write_text(f"{header},clicked\n" + "".join(f"{one},1,0\n{one},2,1\n" for one in range(100, 140)))
    Path("new.csv").write_text(f"{header}\n7,1\n7,2\n5,2\n5,1\n")
    command = ["predict", "--dataset=ctr", "--adapter=logistic:C=1", "--input=new.csv", "--budget=5", "--submission"]
    assert main(*command)[:2] == (0, expected)


def test_list_says_what_is_missing(project, main, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(project / "no-data"))
    write_adapter("adapters/needy.py", top="import absent_package")
    find = plugins.find
    few = ("constant", "needy", "ctr", "digits")
    monkeypatch.setattr(plugins, "find", lambda kind: {name: path for name, path in find(kind).items() if name in few})
    status, out, _ = main("list")
    assert status == 0
    assert all(words in out for words in ("| constant | yes", "needy: needs the package 'absent_package'", "- ctr: "))
