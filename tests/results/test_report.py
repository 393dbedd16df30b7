"""The HTML report, on runs that are written by hand so that each one's truth is known."""

import getpass
import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from helpers import score, stored
from sklearn.metrics import average_precision_score, roc_auc_score

from harness import Run
from harness.data.targets.classes import Classes
from harness.results import report
from harness.results.analysis import standings
from harness.results.report import canvas, curves, history, scores
from harness.results.store.schema import JobRow
from harness.scoring.metric import find

ODD = ["<b>", "a|b", "$x$", "_x"]
TRIALS = [{"params": {"$C$": 10.0**n, "kind": [None, "<i>"][n % 2]}, "score": 0.7 + n / 100} for n in range(4)]
LOG = "first line\n" + "noise\n" * 99 + '\x1b[31mFile "/home/someone/work/model.py"\ncluster_of_someone_1 <script>\n'


def predict(skill, seed, classes=2, rows=400):
    y = np.arange(rows) % classes
    odds = np.exp(skill * (np.eye(classes)[y] * skill + np.random.default_rng(seed).normal(size=(rows, classes))))
    return y, odds / odds.sum(axis=1, keepdims=True)


def make(folder, skills, repeats=3, budgets=(1,), classes=2, metric="auc", status=None, cores=1, **info):
    """`status` maps an adapter, or an adapter and a repeat, to a status. None stands for a job that has not run."""
    shares, rows, status = np.full(classes, 1 / classes), [], status or {}
    constant = score(*predict(0, 0, classes), shares).values
    for name, budget, repeat in ((n, b, r) for n in skills for b in budgets for r in range(repeats)):
        if not (ended := status.get((name, repeat), status.get(name, "ok"))):
            continue
        y, probabilities = predict(skills[name], repeat, classes)
        job = folder / "jobs" / f"job-{len(rows)}"
        job.mkdir(parents=True)
        told = {"model": "Tree(depth=3)", "metric": "auc", "cache": "/home/someone/cache/x.bin"}
        told["trials"] = TRIALS if name == "$x$" else [7, {"params": {"a": 1}, "score": None}]
        (job / "job.json").write_text(json.dumps({"report": {"description": told}}))
        (job / "log.txt").write_text(LOG)
        row = dict.fromkeys(("message", "earlier_failures", "model", "missing", "disturbed"), "")
        row |= {"dataset": "<u>", "adapter": name, "budget": budget, "repeat": repeat, "status": ended}
        row |= {"reused": False, "provenance": "p", "job": job.name}
        if ended == "ok":
            np.save(job / "labels.npy", y)
            np.save(job / "predictions.npy", probabilities)
            row |= score(y, probabilities, shares).values
            row |= {"fit_seconds": skills[name], "predict_seconds": 0.0, "model": "Tree(depth=3)"}
        rows.append(row if ended == "ok" else row | {"message": "it broke"})
    dataset = {"source": "Made up", "rows": 2000, "columns": 3, "classes": list("abcde")[:classes], "metric": metric}
    dataset |= {"simulated": False, "labels": "l", "features": "f", "warnings": []}
    dataset |= {"task": "binary" if classes == 2 else "multiclass", "overlapping": True}
    dataset["metrics"] = {
        one.name: {"label": one.label, "direction": one.direction, "definition": one.name, "stepped": one.stepped}
        | {"shown": one.name in (*Classes.shown, metric)}
        for one in map(find, Classes.recorded)
    }
    dataset["splits"] = [
        {"fingerprint": f"s{n}", "train": 1600, "test": 400, "kappa_step": 0.005, "constant": constant}
        for n in range(repeats)
    ]
    settings = {"budget": list(budgets), "grace": None, "repeats": repeats, "seed": 0, "test_size": 0.2}
    settings |= {"split": "grouped", "cores": cores, "memory_mb": 512, "fresh": False}
    machine = {"python": "3.12.1", "processor": "Abacus", "java": None, "packages": {"trees": "4.5.6"}}
    info = {"format": 2, "started": "2025-01-01", "command": "run", "commit": None, "dirty": False, "code": []} | info
    info |= {"used": {}, "data": [], "loaders": [], "scoring": "s", "settings": settings, "datasets": {"<u>": dataset}}
    info["adapters"] = {
        name: {"parameters": {}, "source": "c0de", "package": None, "shipped": True, "builds": {}} for name in skills
    }
    info["provenance"] = {"p": machine | {"files": {}, "variables": {}, "pinned": True}}
    return stored(folder, info, pd.DataFrame(rows, columns=[*JobRow.__struct_fields__, *Classes.recorded]))


def page(run):
    return report.write(run).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    root = tmp_path_factory.mktemp("results")
    skills = dict(zip(ODD, (1.5, 1.0, 0.7, 0.4), strict=True)) | {"flat": 0, "absent": 0, "long" * 20: 0.2}
    make(root / "before", {"<b>": 1.2}, budgets=(2,), started="2024-01-01")
    (root / "broken").mkdir()
    (root / "broken" / "run.json").write_text("{")
    run = make(root / "now", skills, budgets=(1, 2), status={("a|b", 1): "error", "absent": "skipped"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(getpass, "getuser", lambda: "someone")
        return report.write(run, logs=True)


def test_has_every_part(full):
    text = full.read_text(encoding="utf-8")
    assert set(re.findall("<h3>(.*)</h3>", text)) >= {
        *("Who beats whom", "Every split", "Quality against time", "Quality against budget", "History"),
        *("ROC, precision-recall and calibration", "Tuning of $x$", "What was built"),
    }
    assert "<details><summary>Versions</summary>" in text
    assert text.count("<h3>Tuning") == 2
    for fact in ("Tree(depth=3)", "4.5.6", "Abacus", "absent skipped", "passes over broken: run.json is damaged"):
        assert fact in text
    assert all(re.fullmatch(r"key|\S.* against \S.*", name) for name in re.findall('aria-label="(.*?)"', text))


def test_names_stay_text(full):
    text = full.read_text(encoding="utf-8")
    assert not re.search("<(b|i|u|script)>", text)
    assert set(map(html.unescape, re.findall("<text[^>]*>([^<]*)</text>", text))) >= {*ODD, "<i>", "$C$ (log scale)"}


def test_shows_the_end_of_a_log_and_names_nobody(full):
    text = full.read_text(encoding="utf-8")
    assert 'File "model.py"\ncluster_of_[user]_1 <script>' in html.unescape(text)
    for private in ("first line", "someone", "/home", str(full.parent.parent), "\x1b"):
        assert private not in text


def test_a_fresh_clone_says_what_it_lacks(tmp_path, main):
    run = make(tmp_path / "run", {"$x$": 1, "bad": 1}, repeats=1, status={"bad": "timeout"})
    shutil.rmtree(run.folder / "jobs")
    assert main("report", run.folder, "--logs") == (0, "", f"Wrote {run.folder / 'report.html'}\n")
    text = (run.folder / "report.html").read_text(encoding="utf-8")
    for fact in (
        "The files of 2 of 2 jobs are missing",
        "Its log is not here",
        "Tree(depth=3)",
        "One repeat gives no interval",
    ):
        assert fact in text
    assert not re.search(r"<h3>(ROC|Tuning)|\bnan\b", text)


@pytest.mark.parametrize(
    ("status", "expected"),
    [("error", "No job got as far as being timed"), ("skipped", "skipped: it broke"), (None, "it has 0 of 6 jobs")],
)
def test_a_run_without_a_score(tmp_path, status, expected):
    assert expected in page(make(tmp_path / "run", {"a": 1, "b": 1}, status={"a": status, "b": status}))


def test_twenty_adapters_five_classes_and_damaged_predictions(tmp_path):
    skills = {f"a{n}": 0.1 + n / 10 for n in range(20)}
    run = make(tmp_path / "run", skills, repeats=2, classes=5, metric="logloss", status={("a0", 1): None})
    (run.folder / "jobs" / "job-0" / "predictions.npy").write_bytes(b"")
    text = page(run)
    for fact in (
        "it has 39 of 40 jobs",
        "a0 has 0 of 1",
        "files of 1 of 39",
        "each class against the rest",
        "log loss (lower is better)",
    ):
        assert fact in text
    assert len(text) < 600_000
    assert len({(look["color"], look["linestyle"]) for look in canvas.looks(skills).values()}) == 20


@pytest.mark.parametrize("metric", ["auc", "logloss"])
def test_pairs_agree_with_the_leaderboard(tmp_path, metric):
    skills = {"best": 1.5, "twin": 1.5, "weak": 0.5, "shaky": 1.5}
    (board,) = standings.boards(make(tmp_path, skills, metric=metric, status={("shaky", 0): "memory"}))
    against_leader = {adapter: pair.verdict for adapter, pair in board.against_leader.items()}
    assert against_leader == {"best": "leader", "twin": "tied", "weak": "behind", "shaky": "failed"}
    first_row = page(Run.load(tmp_path)).partition('<tr><th scope="row">')[2].partition("</tr>")[0]
    assert sorted(re.findall(r'<td class="(\w+)"', first_row)) == ["ahead", "failed", "tied"]


def test_the_split_figure_draws_the_leaderboards_numbers(tmp_path):
    run = make(tmp_path, {"good": 1, "flat": 0})
    (board,) = standings.boards(run)
    (axes,) = scores.split_figure(run).axes
    auc = board.standings[0].estimates["auc"]
    assert list(axes.lines[0].get_xdata()) == list(run.scores.query("adapter == 'good'")["auc"])
    assert axes.lines[2].get_xdata() == pytest.approx(auc.mean + np.array([-1, 1]) * auc.half_width)
    assert [text.get_text() for text in axes.texts] == ["← 0.500"]


@pytest.mark.parametrize(("skill", "classes"), [(0, 2), (1, 2), (1, 4)])
def test_curves_enclose_the_scores(skill, classes):
    y, probabilities = split = predict(skill, 0, classes, rows=8000)
    columns = slice(1 if classes == 2 else 0, None)
    truth, said = np.eye(classes)[y][:, columns], probabilities[:, columns]
    false, true = curves.roc([split])
    assert len(false) < 110
    assert np.trapezoid(true, false) == pytest.approx(roc_auc_score(truth, said), abs=0.002)
    assert curves.precision_recall([split])[1].mean() == pytest.approx(average_precision_score(truth, said), abs=0.01)
    # These probabilities are the true ones.
    predicted, observed = curves.calibration([split])
    assert len(predicted) == (10 if skill else 1)
    assert observed == pytest.approx(predicted, abs=0.05)


def test_history_follows_git_and_joins_only_what_is_comparable(tmp_path, monkeypatch):
    def git(*words):
        settings = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", "-C", tmp_path, *settings, *words], text=True).strip()

    git("init", "-q")
    first, second = ((git("commit", "--allow-empty", "-m", n), git("rev-parse", "HEAD"))[1] for n in "12")
    make(tmp_path / "a", {"x": 1}, commit="f" * 40, started="2020", repeats=2)
    make(tmp_path / "b", {"x": 1}, commit=first, started="2024")
    make(tmp_path / "c", {"x": 1}, commit=first, dirty=True, started="2023", cores=2)
    run = make(tmp_path / "d", {"x": 2}, commit=second, started="2022")
    make(tmp_path / "e", {"x": 1}, budgets=(9,), started="2025")
    entries, passed_over = history.read(run, ["<u>"])
    assert [entry.name for entry in entries] == ["fffffff", first[:7], f"{first[:7]}*", second[:7], "e"]
    assert not passed_over

    monkeypatch.setattr(canvas, "svg", lambda axes: axes)
    panel = history.panel(run, entries[3].boards[0], entries, canvas.looks(["x"]))
    assert f"fffffff has other splits. {first[:7]}* has other cores." in panel.caption
    assert [list(line.get_xdata()) for line in panel.plots[0].lines if np.ptp(line.get_xdata())] == [[1, 3]]


def test_history_loads_only_the_runs_that_it_plots(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "_SHOWN", 3)
    monkeypatch.setattr(canvas, "svg", lambda axes: axes)
    *_, run = [make(tmp_path / name, {"x": 1}, started=name) for name in "abcd"]
    for name in "ac":
        (tmp_path / name / "scores.csv").unlink()
    entries, (passed_over,) = history.read(run, ["<u>"])
    assert {entry.name: len(entry.boards) for entry in entries} == {"a": 0, "b": 1, "d": 1}
    assert passed_over.startswith("The history passes over c: scores.csv is damaged")
    assert "Shown are 2 of 3 runs" in history.panel(run, entries[-1].boards[0], entries, canvas.looks(["x"])).caption


def test_in_a_browser(full, tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not chromium or not driver:
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
    for flag in ("headless", "no-first-run", f"user-data-dir={tmp_path}", *(f"disable-{name}" for name in quiet)):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(full.as_uri())
        browser.execute_script("document.querySelectorAll('details').forEach(one => one.open = true)")
        for width in (1400, 390):
            screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
            seen, content, plots = browser.execute_script(
                "const page = document.documentElement, plots = [...document.querySelectorAll('.plots > svg')];"
                "return [page.clientWidth, page.scrollWidth, plots.map(one => one.getBoundingClientRect().width)]"
            )
            assert content <= seen <= width
            assert min(plots) > 300
        assert browser.get_log("browser") == []
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    asked = {one["request"]["url"] for one in requests if one["documentURL"] == full.as_uri()}
    assert asked - {"data:,"} == {full.as_uri()}
