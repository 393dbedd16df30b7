"""The report's confusion matrices and thresholds, and its pages for many datasets, joined runs and saved models."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup
from msgspec.structs import replace
from sklearn import metrics

import harness
from harness.results.analysis import standings
from harness.results.report import canvas, decisions
from harness.results.store import model_card
from harness.results.store.folder import StoredRun
from harness.results.store.job_folder import JobFolder
from harness.results.store.model_card import ColumnImportance, HeldOut, Importance, ModelCard
from harness.results.store.schema import MetricInfo
from harness.scoring.metric import Truth, find
from harness.scoring.thresholds import Sweep, confusion

RANDOM = np.random.RandomState(0)
SAID = RANDOM.beta(1, 2, 200)
Y, WEIGHTS = (RANDOM.rand(200) < SAID).astype(int), RANDOM.randint(1, 4, 200).astype(float)


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """Drawing takes most of a report's time, and test_report.py covers it."""
    monkeypatch.setattr(canvas, "svg", lambda axes, name="": Markup("<svg></svg>"))


def published(name, frameworks, datasets, budget):
    """An imported run in which each framework is better than the next, and the last fails once."""
    rows = [
        {"id": f"openml.org/t/{task + 1}", "task": f"<i>{task}", "framework": framework, "fold": fold}
        | {"constraint": "c", "type": "binary", "metric": "auc", "result": 0.9 - place / 10 + RANDOM.rand() / 100}
        for task in range(datasets)
        for place, framework in enumerate(frameworks)
        for fold in range(2)
    ]
    rows[-1] |= {"result": None, "info": "it broke"}
    pd.DataFrame(rows).to_csv(f"{name}.csv", index=False)
    return harness.import_results(f"{name}.csv", name, budget=budget, cores=8, processor="Abacus")


def test_confusion_and_thresholds_are_those_of_all_test_rows():
    run = published("run", ["a", "b"], 1, 60)
    for job in run.jobs_of("a"):
        job.job, rows = f"job{job.repeat}", slice(job.repeat, None, 2)
        (run.folder / "jobs").mkdir(exist_ok=True)
        truth = Truth(Y[rows], np.array([0.5, 0.5]), weights=WEIGHTS[rows])
        JobFolder(run.folder, job.job).write("{}", np.c_[1 - SAID, SAID][rows], truth, np.zeros(100), b"")
    datasets = {name: replace(info, classes=["no", "yes"]) for name, info in run.meta.datasets.items()}
    run = StoredRun(run.folder, replace(run.meta, datasets=datasets), run.jobs)
    (calls,) = decisions.of_board(run, *standings.boards(run))

    assert calls.rows == "200 predictions on 2 splits"
    expected = metrics.confusion_matrix(Y, SAID > 0.5, sample_weight=WEIGHTS)
    assert [list(map(int, row[1:3])) for row in calls.confusion.rows[:2]] == expected.tolist()
    table = pd.DataFrame(calls.thresholds.rows, columns=calls.thresholds.headers)
    for _, row in table.iterrows():
        called = float(row["threshold"]) <= SAID
        assert row["recall"] == f"{metrics.recall_score(Y, called, sample_weight=WEIGHTS):.1%}"
        assert row["F1"] == f"{metrics.f1_score(Y, called, sample_weight=WEIGHTS):.3f}"
        assert int(row["FP"]) == WEIGHTS[called & (Y == 0)].sum()
    assert "best F1" in table[""][table["F1"].astype(float).idxmax()]


def test_of_many_classes_the_most_frequent_mistakes_are_listed():
    table = np.eye(50) * 10
    table[7, 3], table[20, 40] = 2, 30
    rows = decisions.confusion(table, [f"c{n}" for n in range(50)], "").rows
    assert rows == [["c20", "c40", "30", "75.0%"], ["c7", "c3", "2", "16.7%"]]


def test_many_datasets_get_chapters_only_on_request(main):
    published("many", ["a", "b"], 10, 60)
    assert main("report", "many")[0] == 0
    text = Path("many/report.html").read_text()
    assert "Every split" not in text and "<i>" not in text and "missing or damaged" not in text
    assert text.count('class="leaderboard"') == 10
    assert text.index("Summary: 10 datasets") < text.index('class="leaderboard"')
    assert "Failures (1)" in text and "1 of 20" in text

    assert main("report", "many", "--datasets", "<i>3", "--output", "many/report.html")[0] == 0
    text = Path("many/report.html").read_text()
    assert (text.count("Every split"), text.count('class="leaderboard"')) == (1, 10)
    assert "Unknown dataset" in main("report", "many", "--datasets", "other")[2]
    assert "is no report" in main("report", "many", "--output", "many.csv")[2]
    assert Path("many.csv").read_text().startswith("id,")
    assert "imported results have only scores" in main("predictions", "many")[2]


def test_joined_rows_on_other_terms_are_labelled_and_get_no_verdict(main):
    published("field", ["a", "b", "c"], 10, 3600), published("short", ["mine", "<b>"], 1, 30)
    assert main("report", "short", "field")[2] == "Wrote short/report-joined.html\n"
    text = Path("short/report-joined.html").read_text()
    assert text.count("Every split") == 1
    assert 'mine</span><small class="terms">short: 30 s, 8 cores, Abacus</small>' in text
    assert "short: 30 s, 8 cores, Abacus (mine, &lt;b&gt;)" in text
    (row,) = re.findall('<tr><th scope="row">.*>mine</span></th>(.*)</tr>', text)
    assert sorted(re.findall(r">([a-z ]+)<small>", row)) == ["failed", *["no verdict"] * 3]


@pytest.mark.parametrize("judged", [True, False])
def test_a_saved_model(main, judged):
    table = confusion(Y, SAID >= 0.123, 2).tolist()
    held_out = HeldOut(200, 800, True, {"logloss": 0.5}, table, Sweep.of(Y, SAID).overview())
    columns = (ColumnImportance("<script>", 0.25, 0.01, 5), ColumnImportance("noise", -0.001, None, 1))
    card = ModelCard(
        **{"format": 1, "adapter": "a", "dataset": "d", "target": "t", "task": "binary", "classes": ("no", "<b>")},
        **{"threshold": 0.123, "threshold_metric": "", "budget": 1, "seed": 0, "rows": 1000, "parameters": {}},
        **{"description": {"cache": "/home/someone/x.bin"}, "notes": (), "warnings": ("A leak",), "versions": {}},
        metric=MetricInfo.of(find("cost:fn=5"), shown=True),
        held_out=held_out if judged else None,
        importance=Importance("AUC", 200, 0, columns) if judged else None,
    )
    Path("model").mkdir()
    model_card.write_part(Path("model", model_card.CARD), card)
    assert main("report", "model")[0] == 0
    text = Path("model/report.html").read_text()
    assert not re.search("<b>|<script>|someone", text)
    words = " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())
    assert "A leak" in words and "called <b> from a probability of 0.123 on" in words
    (tn, fp), (fn, tp) = np.array(table, dtype=int)
    saved_row = rf"0\.123 \S+ \S+ \S+ {tp} {fp} {fn} {tn} \S+ \S+ {(fp + 5 * fn) / 200:.4f} saved"
    for fact in (f"true no {tn} {fp}", saved_row, "<script> 0.2500 0.0100 5 noise -0.0010 1"):
        assert bool(re.search(fact, words)) == judged
    assert ("No rows were held out" in words) != judged
