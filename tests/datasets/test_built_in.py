import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from harness import UserError
from harness.data import Unavailable
from harness.data.sources import load


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(tmp_path))
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    return tmp_path


def real(name, monkeypatch):
    monkeypatch.setenv("HARNESS_OFFLINE", "1")
    try:
        return load(name)
    except Unavailable:
        pytest.skip(f"HARNESS_DATA lacks the real {name}")


def test_ad_image_layout(folder):
    (folder / "ad-image").mkdir()
    names = "| c:\\café\n\nad, nonad | classes.\n\nheight: continuous.\n| 1 feature: terms\nurl*a+b: 0,1.\n"
    (folder / "ad-image/ad.names").write_bytes(names.encode("latin-1"))
    rows = " 125,1,ad.\n   ?,0,ad.\n  60,?,nonad.\n 125,1,nonad.\n"
    (folder / "ad-image/ad.data").write_text(rows)
    task = load("ad-image")
    assert list(task.X) == ["height", "url*a+b"]
    np.testing.assert_array_equal(task.X, [[125, 1], [np.nan, 0], [60, np.nan], [125, 1]])
    assert (task.y.tolist(), task.rows.copies.tolist(), task.metric.name) == ([1, 1, 0, 0], [0, 1, 2, 0], "kappa")
    assert "partial" in task.source
    for tail in (" 12", " 12,1,non"):
        (folder / "ad-image/ad.data").write_text(rows + tail)
        with pytest.raises(UserError, match="damaged"):
            load("ad-image")


def test_news_layout(folder):
    (folder / "news").mkdir()
    lines = [["url", "timedelta", *(f"f{i}" for i in range(58)), "shares"]]
    lines += [[f"u{shares}", "731.0", *[f"{shares % 3}.5"] * 58, str(shares)] for shares in (3400, 3401, 9, 9000)]
    (folder / "news/OnlineNewsPopularity.csv").write_text("".join(", ".join(line) + "\n" for line in lines))
    task = load("news")
    assert list(task.X) == lines[0][2:-1]
    assert task.X["f0"].tolist() == [1.5, 2.5, 0.5, 0.5]
    assert (task.y.tolist(), task.rows.copies.tolist()) == ([0, 1, 0, 1], [0, 1, 2, 2])
    assert "partial copy (4 of 39,644 rows)" in task.source


def test_real_ad_image(monkeypatch):
    task = real("ad-image", monkeypatch)
    assert (task.X.shape, task.y.sum(), task.rows.copies.max() + 1) == ((3279, 1558), 459, 2420)
    assert task.X.isna().sum().iloc[:5].tolist() == [903, 901, 910, 15, 0]


def test_real_news(monkeypatch):
    task = real("news", monkeypatch)
    assert task.X.shape[1] == 58 and 0.19 < task.y.mean() < 0.21
    assert ("partial" in task.source) == (len(task.y) < 39_644)


def test_real_ctr(monkeypatch):
    task = real("ctr:rows=20000", monkeypatch)
    assert set(np.bincount(task.rows.lists, task.y)) == {1}
    assert "sample" in task.source


@pytest.mark.parametrize(
    ("name", "metric", "ceiling"),
    [("ad-image-sim", "kappa", 0.98), ("news-sim", "auc", 0.71), ("ctr-sim", "map", 0.77)],
)
def test_simulations_are_seeded_and_know_their_probabilities(name, metric, ceiling):
    task = load(name)
    assert task.metric.name == metric
    assert task.features_fingerprint == load(name).features_fingerprint != load(f"{name}:seed=1").features_fingerprint
    assert roc_auc_score(task.y, task.rows.truth) == pytest.approx(ceiling, abs=0.015)
    for rows in np.array_split(np.argsort(task.rows.truth), 5):
        truth = task.rows.truth[rows]
        assert abs(task.y[rows].sum() - truth.sum()) < 1 + 4 * np.sqrt((truth * (1 - truth)).sum())


def test_simulated_displays_have_one_click():
    task = load("ctr-sim")
    assert set(np.bincount(task.rows.lists, task.y)) == {1}
    np.testing.assert_allclose(np.bincount(task.rows.lists, task.rows.truth), 1)


def test_scikit_learns_datasets(folder):
    cancer, digits = load("breast-cancer"), load("digits")
    assert (cancer.X.shape, cancer.target.classes[1], cancer.y.sum()) == ((569, 30), "malignant", 212)
    assert (digits.X.shape, digits.target.classes, digits.metric.name) == ((1797, 64), tuple("0123456789"), "kappa")
