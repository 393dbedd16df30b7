"""OpenML's datasets, tasks and suites, from a stand-in on loopback."""

import json
import os
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openml_server import OpenMLServer, counters, splits

import harness
from harness import UserError
from harness.data import Unavailable, openml_client
from harness.data.resampling import resampling
from harness.data.sources import load
from harness.scoring.metric import score
from harness.tables.options import TableOptions

SHARED = Path(os.environ.get("HARNESS_DATA", "absent")).parent
LOANS = (
    b"@relation loans\n@attribute row numeric\n@attribute amount numeric\n"
    b"@attribute plan {007,7,'5%, fixed'}\n@attribute verdict {a,b}\n@attribute class {good,bad}\n@data\n"
    b"1,1.5,007,a,good\n2,?,7,a,good\n3,2.5,'5%, fixed',b,bad\n4,3,?,a,good\n5,4,7,b,bad\n6,5,7,b,?\n"
)
#: Each row's fold in two drawings.
FOLDS = np.column_stack([np.arange(60) % 3, np.arange(60) // 20])


@pytest.fixture
def openml(monkeypatch, tmp_path):
    """Dataset 5, and suite 9 with the tasks 1 (two classes), 2 (numbers) and 3 (two classes, more rows)."""
    server = OpenMLServer()
    server.add_dataset(5, "loans", LOANS, "class", row_id_attribute="row", ignore_attribute="verdict")
    for task, name, kind, rows in ((1, "flags", 1, 60), (2, "amounts", 2, 60), (3, "flags", 1, 120)):
        server.add_dataset(10 + task, name, counters("{0,1}" if kind == 1 else "numeric", rows), "y")
        server.add_task(task, 10 + task, "y", splits(np.tile(FOLDS, (rows // 60, 1))), kind)
    server.add_suite(9, [1, 2, 3])
    monkeypatch.delenv("HARNESS_OFFLINE")
    monkeypatch.setattr(openml_client, "RETRIES", 0)
    for name, value in {"HARNESS_DATA": tmp_path / "data", "HARNESS_OPENML_URL": server.url, "no_proxy": "*"}.items():
        monkeypatch.setenv(name, str(value))
    yield server
    server.stop()


def planned(datasets, **options):
    return harness.run(datasets, "constant", dry_run=True, **options).meta


def test_a_dataset_loads_without_ignored_columns_and_then_offline(openml, monkeypatch):
    task = load("openml:5")
    assert (task.name, task.source, task.target.classes) == ("openml:5", "OpenML 5 (loans)", ("good", "bad"))
    assert list(task.X) == ["amount", "plan"]
    assert task.y.tolist() == [0, 0, 1, 0, 1]
    assert task.X["amount"].fillna(-1).tolist() == [1.5, -1, 2.5, 3, 4]
    assert list(task.X["plan"].cat.categories) == ["007", "5%, fixed", "7"]
    assert "Left out 1 of 6 rows" in " ".join(task.notes)
    openml.requests.clear()
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    assert load("openml:5").features_fingerprint == task.features_fingerprint
    assert load("openml:5", TableOptions(positive="good")).target.classes == ("bad", "good")
    with pytest.raises(Unavailable, match="HARNESS_OFFLINE"):
        load("openml:6")
    assert not openml.requests


def test_a_sparse_dataset_has_its_zeros(openml):
    text = b"@relation s\n@attribute a numeric\n@attribute b {0,1}\n@attribute y numeric\n@data\n"
    openml.add_dataset(7, "s", text + b"{0 2,2 0.5}\n{1 1,2 1.5}\n{0 ?,2 2.5}\n", "y", format="Sparse_ARFF")
    task = load("openml:7", TableOptions(task="regression"))
    assert (task.X["a"].fillna(-1).tolist(), task.X["b"].tolist()) == ([2, 0, -1], ["0", "1", "0"])


def test_a_task_has_all_its_columns_its_metric_and_its_splits_in_order(openml):
    task = load("openml:task/1")
    assert len(openml.requests) == 5
    assert (task.name, list(task.X), task.metric.name, task.openml_task) == ("flags", ["id", "x"], "auc", 1)
    assert task.kept_whole("grouped") is None
    way = resampling.choose(task, 0, 0.2, "grouped")
    assert (way.repeats(None), way.repeats(4), way.parts) == (6, 4, 3)
    for repeat in range(6):
        split, tested = way.split(repeat), FOLDS[:, repeat // 3] == repeat % 3
        assert (sorted(split.test), sorted(split.train)) == (list(*tested.nonzero()), list(*(~tested).nonzero()))
    assert (load("openml:task/2").target.kind, load("openml:task/2").metric.name) == ("regression", "rmse")


def test_a_repeated_holdout_tests_other_rows_each_time(openml):
    openml.add_task(4, 11, "y", splits(np.where(FOLDS == 0, 0, -1)))
    way = resampling.choose(load("openml:task/4"), 0, 0.2, "grouped")
    assert [sorted(way.split(one).test) for one in range(way.repeats(5))] == [[*range(0, 60, 3)], [*range(20)]]


def test_a_changed_task_does_not_pass_for_the_published_one(openml):
    assert load("openml:task/1", TableOptions(drop=("id",))).openml_task is None
    assert load("openml:task/1", TableOptions(metric="logloss")).openml_task == 1
    for options, named in ((TableOptions(target="x"), "--target"), (TableOptions(time="id"), "--time")):
        with pytest.raises(UserError, match=f"Leave out {named}"):
            load("openml:task/1", options)


def test_a_fetched_suite_runs_offline_and_filters_spare_downloads(openml, main, monkeypatch):
    status, _, err = main("fetch", "openml:suite/9:task=classification,max_rows=100")
    assert (status, "[3/3]" in err, "1 dataset ready" in err) == (0, True, True)
    assert [path for path in openml.requests if path.endswith(".arff")] == ["/11.arff"]
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    meta = planned("openml:suite/9:max_rows=100,task=binary")
    assert (list(meta.datasets), meta.unavailable) == (["flags"], {})
    monkeypatch.delenv("HARNESS_OFFLINE")
    assert harness.fetch("openml:suite/9") == {}
    openml.stop()
    tasks = {name: one.openml_task for name, one in planned("openml:suite/9,openml:task/2").datasets.items()}
    assert tasks == {"flags": 1, "amounts": 2, "flags-3": 3}
    assert [one.rows for one in planned("openml:suite/9:min_rows=100").datasets.values()] == [120]


def test_a_filter_on_rows_spares_downloads_after_another_filter_too(openml):
    harness.fetch("openml:suite/9:task=regression")
    openml.requests.clear()
    harness.fetch("openml:suite/9:task=classification,max_rows=100")
    assert [path for path in openml.requests if path.endswith(".arff")] == ["/11.arff"]


def test_a_filter_on_rows_works_where_the_server_does_not_know_them(openml):
    for path in [path for path in openml.pages if "qualities" in path]:
        del openml.pages[path]
    assert [one.rows for one in planned("openml:suite/9:min_rows=100").datasets.values()] == [120]


def test_a_task_that_cannot_be_had_is_named_and_left_for_the_next_command(openml, main, project):
    whole, openml.pages["/splits/2"] = openml.pages["/splits/2"], (503, b"down")
    command = ["run", "--datasets=openml:suite/9:max_rows=60", "--adapters=constant", "--repeats=1", "--out=a"]
    status, out, err = main(*command)
    assert (status, "openml:task/2" in out, "openml:task/2: The server failed" in err) == (0, True, True)
    assert list(json.loads(Path("a/run.json").read_text())["unavailable"]) == ["openml:task/2"]
    assert main("fetch", "openml:suite/9")[0] == 1
    openml.pages["/splits/2"] = whole
    status, out, err = main(*command)
    assert (status, "openml:task/2" in out, "1 finished, 1 to run" in err) == (0, False, True)


@pytest.mark.parametrize("options", [{}, {"metric": "kappa"}], ids=str)
def test_a_task_that_tests_an_unseen_class_in_any_drawing_is_left_out(openml, options):
    table = counters("{0,1,2}").replace(b"\n5,5,1", b"\n5,5,2").replace(b"\n6,6,0", b"\n6,6,2")
    openml.add_dataset(14, "rare", table, "y")
    for task, folds in ((4, FOLDS), (5, FOLDS[:, ::-1])):
        openml.add_task(task, 14, "y", splits(folds))
    openml.add_suite(8, [4, 1, 5])
    meta = planned("openml:suite/8", **options)
    assert (list(meta.datasets), list(meta.unavailable)) == (["flags"], ["openml:task/4", "openml:task/5"])


def test_options_that_do_not_suit_a_task_end_the_run(openml):
    for options, cause in (({"task": "regression"}, "give a filter"), ({"metric": "kappa"}, "another --metric")):
        with pytest.raises(UserError, match=cause):
            planned("openml:suite/9", **options)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("openml:6", r"openml:6: OpenML says: Unknown number\.$"),
        ("openml:loans", "takes a dataset's number"),
        ("openml:task/0", "takes a dataset's number"),
        ("openml:task/1:max_rows=9", "A filter is for a suite"),
        ("openml:suite/8", "openml:suite/8: OpenML says"),
        ("openml:suite/9:rows=9", "Unknown filter 'rows'"),
        ("openml:suite/9:task=ranking", "Unknown kind of task"),
        ("openml:suite/9:max_rows=few", "takes a number"),
        ("openml:suite/9:min_columns=3", "No task passes"),
        ("openml:task/6", "Learning Curve"),
        ("openml:task/7", "do not divide its 60 rows"),
        ("openml:task/6,openml:task/7", "None of the tasks"),
    ],
)
def test_a_refusal_names_its_cause(openml, spec, cause):
    openml.add_task(6, 11, "y", b"", kind=3)
    openml.add_task(7, 11, "y", splits(FOLDS[:50]))
    with pytest.raises(UserError, match=cause):
        planned(spec)


def test_a_suite_is_not_taken_for_its_first_task(openml, main):
    assert "is a suite" in main("inspect", "amlb")[2]


def test_a_wrong_checksum_leaves_nothing(openml, tmp_path):
    openml.pages["/5.arff"] = LOANS.replace(b"1.5", b"9.5")
    with pytest.raises(UserError, match="checksum"):
        load("openml:5")
    assert not list((tmp_path / "data").iterdir())


def test_a_silent_server_is_soon_left_alone(openml, monkeypatch):
    monkeypatch.setattr(openml_client, "_TIMEOUT", (5, 0.3))
    openml.add_suite(9, range(20, 30))
    openml.pages |= {f"/api/v1/xml/task/{task}": lambda: threading.Event().wait(1) or b"" for task in range(20, 30)}
    reasons = list(harness.fetch("openml:suite/9").values())
    assert ["in time" in reason for reason in reasons] == [True] * 3 + [False] * 7
    assert len(openml.requests) == 4


def test_a_users_own_client_keeps_its_settings_and_its_key(openml, monkeypatch):
    from openml import config

    monkeypatch.setattr(config, "apikey", "secret")
    before = config.get_config_as_dict()
    load("openml:5")
    assert config.get_config_as_dict() == before
    assert not any("secret" in path for path in openml.requests)


@pytest.mark.skipif(not (SHARED / "openml").is_dir(), reason="needs OpenML's tasks")
@pytest.mark.parametrize("number", [168757, 2073, 359954, 359931])
def test_the_class_shares_or_the_median_score_as_amlb_published(openml, number):
    openml.add_folder(SHARED / "openml", [number])
    published = pd.read_csv(SHARED / "published/amlb_2021.csv").query("framework == 'constantpredictor'")
    task = load(f"openml:task/{number}")
    way, scores = resampling.choose(task, 0, 0.2, "grouped"), []
    for split in map(way.split, range(way.repeats(None))):
        truth = task.truth_of(split.train, split.test)
        median = np.full(len(split.test), np.median(task.y[split.train]))
        guess = truth.constant_predictions() if task.target.classes else median
        scores.append(score(task.metrics, truth, guess).values[task.metric.name])
    expected = published[published["task_id"] == number].groupby("fold")["score"].first()
    assert scores == pytest.approx(expected.tolist(), rel=1e-4)
