"""Published results as runs, and runs in AMLB's format."""

import io
import os
from pathlib import Path

import pandas as pd
import pytest

import harness
from harness import UserError

PUBLISHED = Path(os.environ.get("HARNESS_DATA", "")).parent / "published"
needs_published = pytest.mark.skipif(
    not ("HARNESS_DATA" in os.environ and PUBLISHED.is_dir()),
    reason="needs AMLB's and TabArena's results in a folder `published` beside $HARNESS_DATA",
)
HEADER = "id,task,framework,constraint,fold,type,result,metric,version,utc,training_duration,info,acc"
NATIVE = f"""{HEADER}
openml.org/t/7,wine,=best,1h8c_gp3,0,multiclass,-0.5,neg_logloss,1.0,2021-01-01T10:00:00,3000.5,,0.8
openml.org/t/7,wine,=best,1h8c_gp3,1,multiclass,-0.25,neg_logloss,1.0,2021-01-01T11:00:00,3100,,0.9
openml.org/t/7,wine,shaky,1h8c_gp3,0,multiclass,-0.75,neg_logloss,2,2021-01-01T10:00:00,10,,0.7
openml.org/t/7,wine,shaky,1h8c_gp3,1,,,,2,2021-01-01T11:00:00,,TimeoutError: row of alice@example.org,
openml.org/t/7,wine,constantpredictor,1h8c,0,multiclass,-1.5,neg_logloss,1,2021-01-01T10:00:00,0,,0.4
openml.org/t/7,wine,constantpredictor,1h8c,1,multiclass,-1.25,neg_logloss,1,2021-01-01T10:00:00,0,,0.4
"""
TABARENA = """dataset,fold,method,metric_error,time_train_s,metric,problem_type,imputed
credit-g,0,RF (default),0.25,2,roc_auc,binary,False
credit-g,0,"AG (best, 4h)",0.125,9,roc_auc,binary,False
credit-g,0,PFN,0.25,2,roc_auc,binary,True
"""


def imported(text, name="results", **options):
    Path(f"{name}.csv").write_text(text)
    harness.import_results(f"{name}.csv", name, **options)
    return harness.load_run(name)


def rows(run, **options):
    return run.standings(**options).set_index("adapter")


def test_amlbs_own_layout():
    run = imported(NATIVE, source="A paper", processor="Xeon")
    assert rows(run)["logloss"].to_dict() == {"=best": 0.375, "shaky": 1.0, "constantpredictor": 1.375}
    shaky = rows(run).loc["shaky", ["verdict", "budget", "cores", "processor", "source"]]
    assert shaky.tolist() == ["failed", 3600, 8, "Xeon", "A paper"]
    assert run.scores.query("status != 'ok'")[["status", "message"]].values.tolist() == [["timeout", "TimeoutError"]]
    assert rows(run, metric="accuracy")["accuracy"].tolist() == [0.85, 0.55, 0.4]
    assert (run.meta.datasets["wine"].openml_task, run.finished) == (7, True)
    assert Path("results/leaderboard.md").read_text() == run.leaderboard()
    assert not any("alice" in file.read_text() for file in Path("results").iterdir())
    with pytest.raises(UserError, match="Imported results have no predictions"):
        run.leaderboard(metric="kappa")


def test_a_file_as_a_spreadsheet_saves_it_and_an_older_amlbs_positive_losses_give_the_same():
    clean, frame = imported(NATIVE).scores, pd.read_csv(io.StringIO(NATIVE), dtype={"version": str})
    saved = "\ufeffOur results\n" + frame.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False) + ";;\n"
    assert imported(saved, "saved").scores.equals(clean)
    assert imported(NATIVE.replace(",-", ",").replace("neg_", ""), "older").scores.equals(clean)


def test_what_a_file_does_not_state_is_not_made_up(main):
    Path("a.csv").write_text(NATIVE.replace("1h8c_gp3", "test").replace("1h8c", "test"))
    status, _, err = main("import", "a.csv", "--out", "a")
    assert status == 0 and "does not state: budget, cores, processor" in err
    assert " s." not in (text := main("leaderboard", "a")[1]) and "No budget is stated" in text
    assert main("import", "a.csv", "--out", "a", "--budget", "600", "--cores", "4")[0] == 0
    assert rows(harness.load_run("a"))[["budget", "cores"]].drop_duplicates().values.tolist() == [[600, 4]]


def test_without_a_constant_predictor_a_failure_comes_last():
    run = imported("\n".join(line for line in NATIVE.splitlines() if "constantpredictor" not in line))
    assert rows(run)["logloss"]["shaky"] == pytest.approx(0.5, abs=1e-5)
    assert run.summary()["win_rate"].tolist() == [1, 0]
    assert "shaky counts as just below the worst score on 1 of 2" in run.leaderboard()


def test_rows_that_a_file_has_twice_or_lacks():
    _, best, _, shaky, *_ = NATIVE.splitlines()
    retry = shaky.replace(",0,", ",1,").replace("T10", "T12")
    run = imported(f"{NATIVE}{best}\n{retry}\n{best.replace('=best', 'late')}\n")
    assert len(run.jobs) == 7 and run.scores.query("adapter == 'shaky'")["logloss"].tolist() == [0.75, 0.75]
    assert run.scores["earlier_failures"].tolist().count("timeout: TimeoutError") == 1
    assert set(rows(run)["repeats"]) == {1}
    told = " ".join(run.meta.imported.notes)
    assert all(words in told for words in ("same job: 1 row", "job counts: 1 row", "lacks 1 row of late"))
    versions = imported(f"{NATIVE}{best.replace('-0.5', '-0.1').replace(',1.0,', ',1.1,')}\n", "versions")
    assert {"=best [1.0]", "=best [1.1]"} < set(versions.meta.adapters)


@pytest.mark.parametrize(
    ("text", "options", "named"),
    [
        ("a,b\n1,2\n", {}, "lacks 'framework'"),
        (NATIVE.replace("result,", "x,"), {}, "lacks 'result'"),
        (HEADER + "\n", {}, "no rows"),
        (NATIVE.replace("-0.25", "high"), {}, "row 2, result must be a number"),
        (NATIVE.replace("gp3,1,", "gp3,1e9,"), {}, "fold must be a whole number"),
        (NATIVE + NATIVE.splitlines()[1].replace("-0.5", "-0.1"), {}, "rows 1 and 7 give =best different scores"),
        (NATIVE.replace("1h8c_gp3", "small").replace("1h8c", "large"), {}, "--constraint NAME"),
        (NATIVE.replace("-0.25,neg_logloss", "0.9,auc"), {}, "wine: Its rows have different metrics"),
        (NATIVE.replace("-0.25,neg_logloss", "90,auc"), {}, "an AUC from 0 to 1"),
        (NATIVE, {"budget": 60}, r"states its own budget \(3600\)"),
        (NATIVE, {"cores": 0}, "--cores must be"),
    ],
    ids=range(11),
)
def test_a_file_that_cannot_be_trusted_is_refused(text, options, named):
    with pytest.raises(UserError, match=named):
        imported(text, **options)
    assert not Path("results").exists()


def test_no_run_is_overwritten(run):
    before = imported(NATIVE).scores
    Path("other.csv").write_text(TABARENA)
    with pytest.raises(UserError, match=r"already holds run\.json"):
        harness.import_results("other.csv", "results")
    with pytest.raises(UserError, match="holds imported results"):
        run("constant", out="results")
    assert harness.load_scores("results").equals(before)


def test_tabarenas_imputed_rows_count_but_are_not_the_methods_own():
    run = imported(TABARENA)
    assert rows(run)["auc"].to_dict() == {"AG (best, 4h)": 0.875, "RF (default)": 0.75, "PFN": 0.75}
    assert run.scores.set_index("adapter").loc["PFN", ["status", "fit_seconds"]].dropna().tolist() == ["imputed"]
    summary = run.summary().set_index("adapter")
    assert (summary["elo"]["RF (default)"], summary["datasets_imputed"]["PFN"]) == (1000, 1)
    assert list(rows(run, without="AG (best, 4h),PFN").index) == ["RF (default)"]
    assert run.meta.datasets["credit-g"].openml_task == 363626
    # Beside a name that TabArena does not have, credit-g may be any task.
    other = imported(TABARENA + "adult,0,PFN,0.1,2,roc_auc,binary,False\n", "other")
    assert other.meta.datasets["credit-g"].openml_task is None


def test_imports_are_compared_only_on_stated_terms():
    worse = NATIVE.replace("-0.5,", "-2.5,").replace("-0.25,", "-2.25,")
    assert harness.compare(imported(NATIVE, "a"), imported(worse, "b")).status == 3
    stated = harness.compare(imported(NATIVE, "a", processor="Xeon"), imported(worse, "b", processor="Xeon"))
    assert stated.rows.set_index("adapter")["verdict"]["=best"] == "worse"


@pytest.mark.parametrize("text", [NATIVE, TABARENA], ids=["amlb", "tabarena"])
def test_amlbs_format_comes_back_as_it_went(text):
    run = imported(text)
    assert imported(run.leaderboard("amlb"), "again").scores.equals(run.scores)


def test_a_run_that_was_made_here_goes_to_amlbs_format_and_back():
    run = harness.load_run(Path(__file__).with_name("format1-with-jobs") / "run")
    table = pd.read_csv(io.StringIO(text := run.leaderboard("amlb", metric="logloss")))
    assert list(table)[:8] == ["id", "task", "framework", "constraint", "fold", "type", "result", "metric"]
    assert (set(table["metric"]), set(table["constraint"])) == ({"neg_logloss"}, {"5s2c"})
    assert table["result"].equals(-run.scores["logloss"]) and table["info"].notna().equals(table["result"].isna())
    columns = ["budget", "rank", "logloss", "failed"]
    assert rows(imported(text))[columns].equals(rows(run, metric="logloss")[columns])


@needs_published
def test_amlbs_mean_ranks(tmp_path):
    run = harness.import_results(PUBLISHED / "amlb_2021.csv", tmp_path / "amlb")
    expected = pd.read_csv(PUBLISHED / "amlb_2021_mean_ranks_computed.csv")
    expected["budget"] = expected["constraint"].str[0].astype(int) * 3600
    # At 4 h these two have the same mean AUC on arcene, a binary task. The reference ranks them apart.
    tied = expected["type"].isin(["binary", "all"]) & (expected["budget"] == 14400)
    shift = expected["framework"].map({"AutoGluon_benchmark": 0.5, "lightautoml": -0.5}).fillna(0)
    expected["mean_rank"] += tied * shift / expected["tasks"]
    for kind, theirs in expected.groupby("type"):
        text = run.leaderboard("csv", summary=True, without="autosklearn2", task=kind)
        both = theirs.merge(
            pd.read_csv(io.StringIO(text)), left_on=["budget", "framework"], right_on=["budget", "adapter"]
        )
        assert len(both) == 24 and both["datasets"].equals(both["tasks"])
        assert both["mean_rank_y"].tolist() == pytest.approx(both["mean_rank_x"].tolist(), abs=2e-6)


@needs_published
def test_tabarenas_leaderboard(main):
    assert main("import", PUBLISHED / "tabarena_lite_per_split.csv", "--out", "tabarena")[0] == 0
    ours = pd.read_csv(
        io.StringIO(main("leaderboard", "tabarena", "--summary", "--format=csv")[1]), index_col="adapter"
    )
    theirs = pd.read_csv(PUBLISHED / "tabarena_lite_leaderboard.csv", index_col="method")
    assert sorted(ours.index) == sorted(theirs.index)
    for own, their in {"mean_rank": "rank", "win_rate": "winrate", "improvability": "improvability"}.items():
        assert (ours[own] - theirs[their]).abs().max() < 1e-6
    assert (ours["elo"] - theirs["elo"]).abs().max() < 6
    tasks = pd.read_csv(PUBLISHED / "tabarena_tasks.csv", index_col="dataset_name")["task_id"].to_dict()
    assert {name: one["openml_task"] for name, one in harness.load_run("tabarena").info["datasets"].items()} == tasks
