import sys

import pytest

from harness import UserError
from harness.data import Unavailable
from harness.data.sources import load, resolve
from harness.data.sources.defined import catalogue
from harness.tables.options import TableOptions

OWN = '''"""Mine."""
import pandas as pd
from harness import Dataset

def load(rows: int = 40, scale: float | None = None):
    y = [i % 2 for i in range(rows)]
    return Dataset(pd.DataFrame({"answer": y}), y)
'''


@pytest.fixture(autouse=True)
def nothing_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)


def test_own_files_by_path_and_by_name(tmp_path):
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets/my_set.py").write_text(OWN)
    (tmp_path / "datasets/_helper.py").write_text("")
    (tmp_path / "datasets/script.py").write_text("raise SystemExit")
    before = list(sys.path)
    task = load("my-set:scale=2,rows=1e2", TableOptions(metric="kappa", target="ignored"))
    assert (task.name, len(task.y), task.metric.name) == ("my-set:rows=100.0,scale=2", 100, "kappa")
    assert "'answer'" in task.warnings[0]
    assert load("datasets/my_set.py").name == "my_set"
    assert sys.path == before
    listed = {name: rest for name, *rest in catalogue()}
    assert listed["my-set"] == ["Mine.", None] and listed["script"] == ["", None] and "-helper" not in listed
    assert "kaggle.com" in listed["ctr"][1] and "archive.ics.uci.edu" in listed["news"][1]


@pytest.mark.parametrize(
    ("spec", "code", "cause"),
    [
        ("newz", "", "Did you mean 'news'"),
        ("absent.csv", "", "no file absent.csv"),
        ("absent.py", "", "no file absent.py"),
        ("own.py", "", "must define a function load"),
        ("own.py", "def load(:", "SyntaxError"),
        ("own.py", "def load():\n    1 / 0", "line 2: ZeroDivisionError"),
        ("own.py", "def load(): return 1", "must return a harness.Dataset"),
        ("own.py:rowz=4", OWN, "Did you mean 'rows'"),
        ("own.py:rows=many", OWN, "rows must be int"),
        ("own.py:scale=big", OWN, "scale must be None or float"),
    ],
)
def test_mistakes(tmp_path, spec, code, cause):
    (tmp_path / "own.py").write_text(code)
    with pytest.raises(UserError, match=cause):
        load(spec)


def test_only_the_default_suite_substitutes():
    tasks = list(resolve(None).tasks(TableOptions()))
    assert [task.name for task in tasks] == ["ad-image-sim", "news-sim", "ctr-sim"]
    assert all("stands in" in task.notes[-1] and "unpack" in task.notes[-1] for task in tasks)
    with pytest.raises(Unavailable, match=r"ad\.data"):
        load("ad-image")


def test_damaged_files_are_never_substituted(tmp_path):
    (tmp_path / "data/news").mkdir(parents=True)
    (tmp_path / "data/news/OnlineNewsPopularity.csv").write_text("<html>\n")
    with pytest.raises(UserError, match="damaged"):
        list(resolve(None).tasks(TableOptions()))
