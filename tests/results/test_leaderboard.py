import copy
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import stored, table, write_adapter

import harness
from harness import Dataset, Run, UserError
from harness.results.analysis import standings
from harness.results.analysis.summary import summaries

NAMES = ["<b>", "a|b", "=1+1", "NA"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    rows = table()
    truth = 1 / (1 + np.exp(-1.7 * (rows["a"] + rows["b"] - 0.5)))
    datasets = dict.fromkeys(NAMES, rows) | {"sim": Dataset(rows[["a", "b"]], rows["label"], truth=truth)}
    adapters = ["constant", write_adapter(folder / "good.py"), write_adapter(folder / "shy.py", fit="raise Skip('no')")]
    return harness.run(datasets, adapters, target="label", repeats=3, budget=5, out=folder / "out")


def values(run, dataset="NA"):
    return pd.DataFrame(json.loads(run.leaderboard("json"))).query("dataset == @dataset").set_index("adapter")


def changed(run, scores, info=None):
    return stored("changed", info or run.info, scores)


def test_the_committed_files_reproduce_the_tables(made, tmp_path):
    for name in ("run.json", "scores.csv"):
        shutil.copy(made.folder / name, tmp_path)
    assert Run.load(tmp_path).scores.equals(made.scores)
    assert Run.load(tmp_path).leaderboard() == (made.folder / "leaderboard.md").read_text()
    assert list(made.scores)[:14] == [
        *("dataset", "adapter", "budget", "repeat", "status", "kappa", "kappa_argmax", "auc", "map", "logloss"),
        *("fit_seconds", "predict_seconds", "peak_memory_mb", "message"),
    ]


def test_a_run_without_the_rows_noise_has_nadeau_and_bengios_intervals(made):
    rows, auc = (
        values(changed(made, made.scores.drop(columns="jackknife"))),
        made.scores.query("dataset == 'NA' and adapter == 'good'")["auc"],
    )
    half = 4.302653 * np.sqrt(auc.var() * (1 / 3 + 80 / 320))
    assert rows.loc["good", ["auc", "auc_ci"]].tolist() == pytest.approx([auc.mean(), half], abs=1e-5)
    assert rows.loc["constant", ["difference", "difference_ci"]].tolist() == pytest.approx(
        [0.5 - auc.mean(), half], abs=1e-5
    )
    assert rows["verdict"].tolist()[:2] == ["leader", "behind"]
    assert max(map(len, made.leaderboard().splitlines())) <= 120


def test_skipped_rows_are_listed_and_simulations_have_a_ceiling_but_no_summary_rank(made):
    assert values(made).loc["shy", "note"] == "skipped: no"
    assert values(made, "sim").loc["(ceiling)", "auc"] == pytest.approx(values(made, "sim").loc["good", "auc"])
    (summary,) = summaries(standings.boards(made))
    assert summary.datasets == NAMES
    assert {row.adapter: row.ranks for row in summary.rows} == {"good": [1] * 4, "constant": [2] * 4}


@pytest.mark.parametrize("status", ["timeout", "skipped"])
def test_a_failed_job_counts_as_a_constant_and_is_never_tied(made, status):
    scores = made.scores.copy()
    good = scores.query("dataset == 'NA' and adapter == 'good'")
    scores.loc[good.index[0], ["status", "auc"]] = status, np.nan
    row = values(changed(made, scores)).loc["good"]
    assert row["auc"] == pytest.approx((0.5 + good["auc"][1:].sum()) / 3, abs=1e-5)
    assert (row["verdict"], row["failed"]) == ("failed", 1)


def test_a_failed_adapter_is_never_the_yardstick(made):
    scores = made.scores.copy()
    good = scores.query("dataset == 'NA' and adapter == 'good'")
    scores.loc[good.index[:2], ["status", "auc"]] = "timeout", np.nan
    second = scores.query("dataset == 'NA' and adapter == 'shy'").index
    scores.loc[second, ["status", "auc"]] = [["ok", 0.58], ["ok", 0.585], ["ok", 0.59]]
    scores["jackknife"] = ""
    rows = values(changed(made, scores))
    assert rows["verdict"].to_dict() == {"good": "failed", "shy": "leader", "constant": "behind"}
    assert rows.loc["constant", "difference"] == pytest.approx(-0.085)


def test_one_line_under_the_summary_covers_all_disturbed_jobs(made):
    scores = made.scores.copy()
    scores.loc[scores["adapter"] == "good", "disturbed"] = "other programs on its cores"
    lost = scores.query("dataset == 'NA' and adapter == 'good'").index[0]
    scores.loc[lost, ["status", "auc", "disturbed"]] = "disturbed", np.nan, "a pause"
    text = " ".join(changed(made, scores).leaderboard().split())
    assert text.count("other programs") == 1
    assert "15 jobs of good (14 by other programs on its cores, 1 by a pause)" in text.partition("## Summary")[2]
    assert text.count("leader †") == 5
    row = values(changed(made, scores)).loc["good"]
    assert (row["verdict"], row["repeats"], row["failed"]) == ("leader", 2, 0)


def test_an_unfinished_run_uses_the_shared_splits_and_one_repeat_has_an_interval(made):
    unfinished = changed(made, made.scores.query("repeat == 0 or adapter == 'good'"))
    rows = values(unfinished)
    assert rows.loc["good", "auc"] == pytest.approx(made.scores.query("adapter == 'good'")["auc"].iloc[0], abs=1e-5)
    assert values(made).loc["good", "auc_ci"] < rows.loc["good", "auc_ci"] < 0.2
    assert "Unfinished" in unfinished.leaderboard()


def test_a_mix_of_processors_or_versions_is_told(made):
    info, scores = copy.deepcopy(made.info), made.scores.copy()
    job = scores.query("adapter == 'good'").index[0]
    usual = info["provenance"][scores["provenance"][job]]
    info["provenance"]["other"] = usual | {"processor": "Z80", "packages": {"numpy": "0.1"}, "pinned": False}
    scores.loc[job, "provenance"] = "other"
    text = " ".join(changed(made, scores, info).leaderboard().split())
    assert all(words in text for words in ("mixes numpy 0.1 and", "mixes processors", "cannot hold a job to its cores"))


def test_an_unknown_format_is_refused(made):
    with pytest.raises(UserError, match=r"Unknown format 'lates'\. Did you mean 'latex'"):
        made.leaderboard("lates")


def test_names_stay_text(made):
    markdown, latex = made.leaderboard(), made.leaderboard("latex")
    assert "<b>" not in markdown + latex
    assert "a|b" not in markdown + latex
    assert r"a\|b" in markdown
    assert r"a\textbar{}b" in latex
    for text in (made.leaderboard("csv"), (made.folder / "scores.csv").read_text()):
        assert set(pd.read_csv(io.StringIO(text), keep_default_na=False)["dataset"]) == {
            "<b>",
            "a|b",
            "'=1+1",
            "NA",
            "sim",
        }


@pytest.mark.parametrize(
    ("name", "damage", "named"),
    [
        ("run.json", lambda text: text[:200], "run.json is damaged"),
        ("run.json", lambda text: "[]", "run.json is damaged"),
        ("run.json", lambda text: text.replace('"labels"', '"x"'), "missing required field `labels`"),
        ("run.json", lambda text: text.replace('"format": 2', '"format": 3'), "format 3.*Upgrade"),
        ("scores.csv", lambda text: "", "scores.csv is damaged"),
        ("scores.csv", lambda text: text[:-40], "scores.csv is damaged"),
        ("scores.csv", lambda text: text.replace(",ok,", ",fine,"), "row 2, Invalid enum value 'fine'"),
        ("scores.csv", lambda text: text.replace(",0.5,", ",half,"), "scores.csv is damaged"),
        ("scores.csv", lambda text: text.replace("auc e", "auc x"), "scores.csv is damaged"),
        ("scores.csv", lambda text: text.replace("auc", "x"), "lacks the column auc"),
        ("scores.csv", lambda text: text + text.splitlines()[-1], "an earlier row has too"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_clear_message(made, tmp_path, name, damage, named):
    for file in ("run.json", "scores.csv"):
        text = (made.folder / file).read_text()
        (tmp_path / file).write_text(damage(text) if file == name else text)
    with pytest.raises(UserError, match=named):
        Run.load(tmp_path)
