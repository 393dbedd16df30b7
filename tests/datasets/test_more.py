import csv
import hashlib
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from helpers import load_new

from harness import UserError
from harness.data import Unavailable
from harness.data.preparing import prepare
from harness.data.sources import load
from harness.datasets import avito, ebnerd, farm_ads


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    return tmp_path


@pytest.fixture
def publish(tmp_path_factory, monkeypatch):
    """Serves files as a zip on loopback, turns downloads on, and gives the address."""
    root = tmp_path_factory.mktemp("site")

    def publish(files):
        with zipfile.ZipFile(root / "data.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        monkeypatch.delenv("HARNESS_OFFLINE", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return f"http://127.0.0.1:{http.server_port}/data.zip"

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield publish
        http.shutdown()


def write_avito(folder, rows=200):
    number = np.arange(rows)
    ads = pd.DataFrame(
        {
            "itemid": [f"{n:05}" for n in number],
            "category": "Услуги",
            "subcategory": np.array(["Ремонт", "Другое"])[number % 2],
            "title": ["NA", *(f"Товар {n}" for n in number[1:])],
            "description": 'Две\nстроки,\t"в кавычках"',
            "attrs": np.where(number % 3, '{"Вид":"Другое"}', ""),
            "price": number,
            "is_proved": np.where(number % 4, "", (number % 8 == 0) * 1),
            "is_blocked": (number % 4 == 0) * 1,
            **dict.fromkeys(["phones_cnt", "emails_cnt", "urls_cnt"], 0),
            "close_hours": 0.5,
        }
    )
    (folder / "avito").mkdir()
    ads.to_csv(folder / "avito/avito_train.tsv", sep="\t", index=False, quoting=csv.QUOTE_MINIMAL)
    return ads


def test_avito_layout(folder):
    ads = write_avito(folder)
    task = load("avito")
    assert list(task.X) == [name for name in ads if name not in ("itemid", "is_proved", "is_blocked", "close_hours")]
    assert [str(dtype) for dtype in task.X.dtypes[:6]] == ["category"] * 2 + ["string"] * 3 + ["float64"]
    assert task.X.loc[0, ["title", "description"]].tolist() == ["NA", ads.description[0]]
    assert (task.metric.name, task.y.tolist()) == ("ap_at_k", ads.is_blocked.tolist())
    np.testing.assert_array_equal(task.rows.side["confirmed"][:5], [1, np.nan, np.nan, np.nan, 0])

    ads.drop(columns=["is_proved", "is_blocked", "close_hours"]).to_csv(folder / "new.tsv", sep="\t", index=False)
    new = load_new("avito", task, folder / "new.tsv")
    ids, X = new.ids, new.X
    assert ids["itemid"].tolist() == ads.itemid.tolist()
    pd.testing.assert_frame_equal(X, task.X)


def test_avito_sample_depends_on_the_seed_and_not_on_the_blocks(folder, monkeypatch):
    write_avito(folder)
    task = load("avito:rows=50")
    assert "sample of 50 from 200 rows" in task.source
    assert task.X.price.max() > 150 and task.y.tolist() == (task.X.price % 4 == 0).tolist()
    assert task.X.price.tolist() != load("avito:rows=50,seed=1").X.price.tolist()
    monkeypatch.setattr(avito, "BLOCK_BYTES", 1000)
    assert avito.load(folder / "avito", rows=50).X.price.tolist() == task.X.price.tolist()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "layout"),
        (lambda text: text.replace("price", "cost"), "price"),
        (lambda text: text.replace("\t\t0\t", "\t\t\t"), "0 or 1"),
        (lambda text: text.partition("\n")[0] + "\n", "No rows"),
    ],
)
def test_avito_refuses_a_damaged_file(folder, damage, message):
    write_avito(folder)
    path = folder / "avito/avito_train.tsv"
    path.write_text(damage(path.read_text("utf-8")), "utf-8")
    with pytest.raises(UserError, match=message):
        load("avito")


@pytest.mark.parametrize(("name", "hint"), [("avito", "login"), ("farm-ads", "uci.edu"), ("ebnerd", "recsys.eb.dk")])
def test_absent_files_are_explained(folder, name, hint):
    with pytest.raises(Unavailable, match=hint):
        load(name)
    assert not list(folder.iterdir())


def test_farm_ads_download_and_layout(folder, publish, monkeypatch):
    url = publish({"farm-ads": "1 ad-hay bale\n-1 ad-pill cheap\n1 ad-hay bale\n-1 loan\r\n", "farm-ads-vect": ""})
    monkeypatch.setattr(farm_ads, "ARCHIVE", replace(farm_ads.ARCHIVE, url=url))
    task = prepare("farm-ads", farm_ads.load(folder / "farm-ads"), screen=False)
    assert task.X.text.dtype == "string"
    assert task.X.text.tolist() == ["ad-hay bale", "ad-pill cheap", "ad-hay bale", "loan"]
    assert (task.y.tolist(), task.rows.copies.tolist()) == ([0, 1, 0, 1], [0, 1, 0, 2])
    assert any("2 accepted and 2 rejected" in warning for warning in task.warnings)
    (folder / "farm-ads/farm-ads").write_text("<html>")
    with pytest.raises(UserError, match="damaged"):
        load("farm-ads")


def behaviors(shown, clicked):
    columns = {"impression_id": 1, "article_ids_inview": shown, "article_ids_clicked": clicked}
    columns |= {"impression_time": pd.Timestamp("2023-05-21 21:30"), "article_id": [None, 5]}
    columns |= {"user_id": [7, 8], "device_type": 2, "is_sso_user": False, "is_subscriber": True, "session_id": 3}
    columns |= dict.fromkeys(["gender", "age", "postcode"], np.nan)
    columns |= dict.fromkeys(["read_time", "scroll_percentage", "next_read_time", "next_scroll_percentage"], 9.0)
    return pd.DataFrame(columns).to_parquet()


def test_ebnerd_download_and_layout(folder, publish, monkeypatch, capsys):
    parts = {
        "train": behaviors([[1, 2], [2, 3, 4]], [[2], [3, 4]]),
        "validation": behaviors([[5, 1], [6, 2]], [[5, 5], [2]]),
    }
    members = {f"{part}/behaviors.parquet": file for part, file in parts.items()}
    monkeypatch.setattr(ebnerd, "ARCHIVE", replace(ebnerd.ARCHIVE, url=publish(members)))
    with pytest.raises(Unavailable, match="checksum"):
        ebnerd.load(folder / "ebnerd")
    assert "recsys.eb.dk" in capsys.readouterr().err
    sums = {member: hashlib.sha256(file).hexdigest() for member, file in members.items()}
    monkeypatch.setattr(ebnerd, "ARCHIVE", replace(ebnerd.ARCHIVE, members=sums))
    task = prepare("ebnerd", ebnerd.load(folder / "ebnerd"), screen=False)
    assert "".join(task.X.article) == "122345162"
    assert (task.y.tolist(), task.rows.lists.tolist()) == ([0, 1, 0, 1, 1, 1, 0, 0, 1], [0, 0, 1, 1, 1, 2, 2, 3, 3])
    assert task.X.loc[2, ["page", "user", "day_segment", "weekday", "hour"]].tolist() == ["5", "8", "3", "6", 21.5]
    assert task.rows.times.tolist() == pytest.approx([19498 + 21.5 / 24] * 9, abs=1e-6)
    assert not [name for name in task.X if "read" in name or "scroll" in name]
    assert [name for name in task.X if task.roles[name] == "item"] == ["article"]

    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    (folder / "ebnerd/train/behaviors.parquet").write_bytes(parts["train"][:-9])
    with pytest.raises(UserError, match="damaged"):
        load("ebnerd")
