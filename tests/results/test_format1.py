"""Results that a released harness stored must open in every later one. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import harness

FOLDER = Path(__file__).with_name("format1")
#: Made by commit 221a47f, with `--datasets t.csv --target label --adapters constant,logistic,flaky.py`.
WITH_JOBS = Path(__file__).with_name("format1-with-jobs")


def test_a_run_of_format_1_opens_whole():
    run, stored = harness.load_run(FOLDER), pd.read_csv(FOLDER / "scores.csv")
    assert len(run.scores) == run.planned == 12
    assert set(stored) <= set(run.scores)
    assert run.scores["auc"].tolist() == pytest.approx(stored["auc"].tolist(), nan_ok=True)

    rows = {(row["dataset"], row["adapter"]): row for row in json.loads(run.leaderboard("json"))}
    assert rows["breast-cancer", "logistic:C=1"]["verdict"] == "leader"
    assert (rows["news-sim", "flaky"]["failed"], rows["news-sim", "flaky"]["auc"]) == (1, 0.5)
    assert ("news-sim", "(ceiling)") in rows
    assert set(harness.compare(run, run).rows["verdict"]) == {"no clear change"}


@pytest.fixture
def old(project):
    shutil.copytree(WITH_JOBS, ".", dirs_exist_ok=True)
    return harness.load_run("run")


def test_every_stored_value_of_format_1_is_read(old):
    stored = pd.read_csv("run/scores.csv", dtype=str, keep_default_na=False).drop(columns="budget")
    assert old.scores[stored.columns].astype(str).replace("nan", "").to_dict() == stored.to_dict()
    assert old.scores["auc"].tolist()[-2:] == [0.8613333333, 0.944]

    def holds(new, then):
        if isinstance(then, list):
            return all(holds(*pair) for pair in zip(new, then, strict=True))
        return all(holds(new[key], then[key]) for key in then) if isinstance(then, dict) else new == then

    assert holds(old.info, json.loads(Path("run/run.json").read_text()) | {"format": 2})


def test_the_leaderboard_of_format_1_has_the_figures_that_its_release_printed(old, main):
    def cells(text):
        return [[cell.strip() for cell in line.split("|")[1:6]] for line in text.splitlines() if line.startswith("|")][
            2:
        ]

    assert cells(main("leaderboard", "run")[1]) == cells(Path("run/leaderboard.md").read_text())
    assert cells(old.leaderboard())[0] == ["1", "logistic", "0.627±0.830", "0.903±0.643", "0.854±0.900"]


def test_the_report_of_format_1_reads_its_jobs(old, main):
    assert main("report", "run", "--logs")[0] == 0
    page = Path("run/report.html").read_text()
    for part in ("ROC, precision-recall and calibration", "Tuning of logistic", "the second fit gives up"):
        assert part in page
    assert "missing or damaged" not in page


def test_a_run_of_format_1_is_compared_with_one_of_today(old, run):
    new = run("constant,logistic", out="new")
    assert new.info["datasets"]["t"]["labels"] == old.info["datasets"]["t"]["labels"]
    rows = harness.compare(old, new).rows.set_index("adapter")
    assert (rows.loc["logistic", "before"], rows.loc["flaky", "verdict"]) == (pytest.approx(0.902667), "removed")
