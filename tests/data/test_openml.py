import hashlib
import json

import pytest
from sklearn.datasets import _openml

from harness import UserError
from harness.data import Unavailable
from harness.data.sources import load
from harness.tables.options import TableOptions

ARFF = (
    "@relation loans\n@attribute row numeric\n@attribute amount numeric\n"
    "@attribute plan {007,7,'5%, fixed'}\n@attribute verdict {a,b}\n@attribute class {good,bad}\n@data\n"
    + "1,1.5,007,a,good\n2,?,7,a,good\n3,2.5,'5%, fixed',b,bad\n4,3,?,a,good\n5,4,7,b,bad\n6,5,7,b,?\n"
).encode()


@pytest.fixture
def openml(server, monkeypatch):
    """The replies of OpenML's REST API, version 1, for dataset 5."""
    description = {
        **{"id": "5", "name": "loans", "version": "1", "description": "", "format": "ARFF", "status": "active"},
        **{"default_target_attribute": "class", "row_id_attribute": "row", "ignore_attribute": ["verdict"]},
        **{"url": f"{server.url}/data/v1/download/9/loans.arff", "md5_checksum": hashlib.md5(ARFF).hexdigest()},
    }
    features = [
        {
            "index": str(i),
            "name": name,
            "data_type": "numeric" if i < 2 else "nominal",
            "is_target": json.dumps(name == "class"),
            "is_ignore": json.dumps(name == "verdict"),
            "is_row_identifier": json.dumps(name == "row"),
            "number_of_missing_values": str(int(name in ("amount", "plan", "class"))),
        }
        for i, name in enumerate(["row", "amount", "plan", "verdict", "class"])
    ]
    qualities = [{"name": "NumberOfInstances", "value": "6.0"}]
    for constant, path, reply in (
        ("_DATA_INFO", "/api/v1/json/data/{}", {"data_set_description": description}),
        ("_DATA_FEATURES", "/api/v1/json/data/features/{}", {"data_features": {"feature": features}}),
        ("_DATA_QUALITIES", "/api/v1/json/data/qualities/{}", {"data_qualities": {"quality": qualities}}),
    ):
        monkeypatch.setattr(_openml, constant, server.url + path)
        server.pages[path.format(5)] = json.dumps(reply).encode()
    monkeypatch.setattr(_openml.time, "sleep", lambda seconds: None)
    server.pages["/data/v1/download/9/loans.arff"] = ARFF
    return server


def test_loads_without_ignored_columns_and_then_offline(openml, monkeypatch):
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


def test_a_wrong_checksum_leaves_nothing(openml):
    openml.pages["/data/v1/download/9/loans.arff"] = ARFF.replace(b"1.5", b"9.5")
    with pytest.raises(UserError, match="checksum"):
        load("openml:5")
    assert not list(openml.data.iterdir())


def test_unknown_datasets_are_named(openml):
    body = json.dumps({"error": {"code": "111", "message": "Unknown dataset"}}).encode()
    openml.pages["/api/v1/json/data/6"] = (412, body, len(body))
    with pytest.raises(UserError, match=r"openml:6.*not found"):
        load("openml:6")
    with pytest.raises(UserError, match="takes a dataset's number"):
        load("openml:loans")


def test_no_connection(openml):
    openml.stop()
    with pytest.raises(Unavailable, match="could not be downloaded"):
        load("openml:5")
