"""Results that a released harness stored must open in every later one. Never regenerate this folder."""

import json
from pathlib import Path

import pandas as pd
import pytest

import harness

FOLDER = Path(__file__).with_name("format1")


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
