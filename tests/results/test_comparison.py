import copy
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, commit, git, stored, table, write_adapter

import harness
from harness.results.analysis.verdicts import Pairing, judge
from harness.results.store.schema import DatasetInfo, JobRow, MetricInfo, SplitInfo, Status

NOISE = "p = 0.2 * p + 0.8 * np.random.rand(len(p))"
CRASH = "raise ValueError('broken')"


def verdicts(out):
    return {(row["dataset"], row["adapter"]): row["verdict"] for row in json.loads(out)}


def test_commits_meet_every_verdict(run, main, tmp_path_factory, monkeypatch):
    git("init", "--quiet")
    table(seed=1).to_csv("u.csv", index=False)
    before = {"up": {"predict": NOISE}, "down": {}, "same": {}, "breaks": {}, "mended": {"fit": CRASH}, "gone": {}}
    files = [write_adapter(f"{name}.py", **lines) for name, lines in before.items()]
    commit()
    run(files, datasets="t.csv,u.csv", repeats=4)
    commit()

    after = {"up": {}, "down": {"predict": NOISE}, "same": {}, "breaks": {"fit": CRASH}, "mended": {}, "new": {}}
    files = [write_adapter(f"{name}.py", **lines) for name, lines in after.items()]
    table(seed=2).to_csv("u.csv", index=False)
    status, _, err = main("compare", "HEAD")
    assert status == 3
    assert "No run was made with the code of the working tree" in err
    assert err.splitlines()[0].endswith("python -m harness compare HEAD --run-missing")

    assert "-dirty-" in run(files, datasets="t.csv,u.csv", repeats=4).folder.name
    status, out, _ = main("compare", "HEAD", "--format", "json")
    expected = {"up": "better", "down": "worse", "same": "no clear change", "breaks": "newly failing"}
    expected |= {"mended": "fixed", "new": "added", "gone": "removed"}
    assert status == 1
    assert {adapter: word for (dataset, adapter), word in verdicts(out).items() if dataset == "t"} == expected
    assert verdicts(out)["u", "down"] == "not comparable"

    # The code and its results are committed together, and a clone has only what was committed.
    commit()
    git("clone", "--quiet", ".", clone := str(tmp_path_factory.mktemp("clone")))
    monkeypatch.chdir(clone)
    done = cli("compare", "HEAD~1", "HEAD")
    assert done.returncode == 1
    assert all(words in done.stdout for words in ("other labels", "error: ValueError", "adapter code (down.py)"))
    assert max(map(len, done.stdout.splitlines())) <= 120
    assert verdicts(main("compare", "HEAD~2", "HEAD", "--format", "json")[1]) == verdicts(out)
    assert main("compare", "HEAD~2", "HEAD~1")[0] == 0
    wide = pd.read_csv(
        io.StringIO(main("compare", "HEAD~1", "HEAD", "--margin=0.9", "--metric=map", "--format=csv")[1])
    )
    assert set(wide["metric"]) == {"map"}
    assert not {"better", "worse"} & set(wide["verdict"])

    Path("same.py").write_text(Path("same.py").read_text() + "# edited")
    commit()
    git("revert", "--no-commit", "HEAD")
    commit()
    assert "harness compare 'HEAD~1' HEAD --run-missing" in main("compare", "HEAD~1", "HEAD")[2]
    folder = harness.load_run("HEAD").folder
    assert "neither a run's folder nor a git revision" in main("compare", "nothing", folder)[2]


def test_of_several_runs_at_a_commit_the_one_with_the_same_settings_is_taken(run, main):
    git("init", "--quiet")
    write_adapter("one.py")
    commit()
    run("one.py", repeats=1, budget=6)
    run("one.py,constant", repeats=1)
    baseline = run("one.py", repeats=3)
    write_adapter("one.py", predict="p = 1 - p")
    run("one.py", repeats=3)
    comparison = harness.compare("HEAD")
    assert (comparison.before.folder, comparison.rows["verdict"].tolist()) == (baseline.folder, ["worse"])

    git("stash")
    newest = run("one.py", repeats=3, fresh=True)
    git("stash", "pop")
    assert harness.compare("HEAD").before.folder == newest.folder


def test_a_run_made_before_the_first_commit_belongs_to_it(run):
    git("init", "--quiet")
    Path("notes.txt").write_text("committed along with it")
    folder = run("constant", repeats=1).folder
    commit()
    assert harness.load_run("HEAD").folder == folder


def test_a_change_that_git_cannot_see_is_never_compared_with_itself(run, main):
    git("init", "--quiet")
    Path(".gitignore").write_text("sign.txt")
    write_adapter("one.py", predict="p = p[:: int(Path(__file__).with_name('sign.txt').read_text())]")
    commit()
    Path("sign.txt").write_text("1")
    folder = run("one.py", repeats=3).folder
    assert "one and the same run" in main("compare", "HEAD")[1]
    Path("sign.txt").write_text("-1")
    run("one.py", repeats=3)
    status, _, err = main("compare", "HEAD")
    assert status == 3
    assert f"harness compare {folder}/earlier/1 {folder}" in err
    assert main("compare", folder / "earlier/1", folder)[0] == 1


def test_features_and_parameters_stay_comparable_and_budgets_and_splits_do_not(run):
    write_adapter("one.py")
    first = run("one.py:scale=1", repeats=3)
    table().assign(c=1.0).to_csv("t.csv", index=False)
    changed = harness.compare(first, run("one.py:scale=-2", repeats=3, out="b"))
    assert changed.rows[["adapter", "verdict"]].to_numpy().tolist() == [["one:scale=-2", "worse"]]
    assert changed.differences == ["t: other features (2 → 3 columns).", "one:scale=-2: parameter scale 1 → -2."]

    other = harness.compare(first, run("one.py:scale=1", budget=6, seed=1))
    assert other.rows[["verdict", "reason"]].to_numpy().tolist() == [["not comparable", "other splits, budget"]]
    assert not other.regressed


def test_a_timed_adapter_run_twice_is_no_regression_and_a_large_cost_is_shown(run):
    timed = "steps = 0\nwhile context.seconds_left() > 0: steps += 1\nself.scale = 1 + steps % 100 / 1e5"
    write_adapter("timed.py", fit=timed)
    first, second = (run("timed.py", budget=0.1, repeats=3, fresh=True) for _ in "ab")
    assert harness.compare(first, second).rows["verdict"].tolist() == ["no clear change"]
    for job in second.jobs:
        job.peak_memory_mb += 1000
    assert harness.compare(first, second).rows["cost"].item().startswith("memory ")


def pairing(differences, rerun=True, metric="auc"):
    def job(value, name):
        status = Status.ERROR if np.isnan(value) else Status.OK
        return JobRow(dataset="t", adapter="one", budget=1, repeat=0, status=status, scores={metric: value}, job=name)

    pairs = [one if isinstance(one, tuple) else (0.7, 0.7 + one) for one in differences]
    kind = MetricInfo(metric, -1 if metric == "logloss" else 1, metric, stepped=False, shown=True)
    splits = [SplitInfo("", 400, 100, 0, {})]
    return Pairing(
        metric,
        DatasetInfo("", 500, 2, "binary", [], metric, {metric: kind}, False, "", "", [], splits),
        [(job(before, "a"), job(after, "b" if rerun else "a")) for before, after in pairs],
    )


def test_only_the_rows_that_were_rerun_make_the_test_stricter():
    drop = [-0.002, -0.010, -0.006, -0.016, -0.012]
    assert judge([pairing(drop), *(pairing([0] * 5, rerun=False) for _ in range(9))], 0.002)[0].word == "worse"
    crowded = judge([pairing(drop), *(pairing([0] * 5) for _ in range(9))], 0.002)[0]
    assert crowded.word == "no clear change"
    assert "too noisy: resolves 0.014" in crowded.reason


@pytest.mark.parametrize(
    ("rows", "word", "reason"),
    [
        (pairing([-0.001] * 5), "no clear change", "within the margin"),
        (pairing([-0.1] * 5, metric="logloss"), "better", ""),
        (pairing([-0.3]), "not comparable", "one repeat"),
        (pairing([-0.1] * 5, rerun=False), "not comparable", "scored by other code"),
        (pairing([(np.nan, 0.7), -0.1, -0.1, -0.1]), "worse", ""),
        (pairing([(np.nan, np.nan)] * 3), "no clear change", "still fails on 3 of 3"),
        (pairing([(0.7, np.nan), 0.1, 0.1, 0.1]), "newly failing", "fails on 1 of 4"),
    ],
)
def test_verdicts_at_the_edges(rows, word, reason):
    (verdict,) = judge([rows], 0.002)
    assert verdict.word == word
    assert reason in verdict.reason


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    """A calm run, and one of the same adapter's crash."""
    folder = tmp_path_factory.mktemp("runs")
    options = {"target": "label", "budget": 5, "repeats": 3}
    return [
        harness.run(table(), write_adapter(folder / name / "one.py", fit=fit), **options, out=folder / name / "out")
        for name, fit in (("calm", "pass"), ("crash", CRASH))
    ]


def other_labels(info, scores):
    info["datasets"]["table"]["labels"] = "fewer rows"


def other_budget(info, scores):
    info["settings"]["budget"], scores["budget"] = [9.0], 9.0


def renamed(info, scores):
    info["adapters"], scores["adapter"] = {"two": info["adapters"]["one"]}, "two"


def simulated(info, scores):
    info["datasets"], scores["dataset"] = {"table-sim": info["datasets"]["table"]}, "table-sim"


def other_processor(info, scores):
    for provenance in info["provenance"].values():
        provenance["processor"] = "Z80"


def one_repeat(info, scores):
    del info["datasets"]["table"]["splits"][1:]
    scores["auc"] += 0.699
    scores.drop([1, 2], inplace=True)


def killed_at_once(info, scores):
    scores.drop(scores.index, inplace=True)


def unfinished(info, scores):
    scores.drop([2], inplace=True)
    scores["auc"] += 0.7


def disturbed(info, scores):
    scores["disturbed"] = "other programs on its cores"


GAPS = {
    other_labels: "1 row not comparable. Pass --run-missing",
    other_budget: "1 row not comparable",
    renamed: "1 row missing. Restore what is missing, or pass --allow-gaps",
    simulated: "1 row missing",
    other_processor: "1 row timed on another processor. Pass --run-missing",
    one_repeat: "1 row too short. Run both sides with --repeats 2",
    killed_at_once: "1 row unfinished. Repeat the run's command",
    unfinished: "1 row unfinished",
    disturbed: "1 row disturbed",
}


def altered(run, change):
    """The run's files with the change made, and any score 0.7 lower."""
    info, scores = copy.deepcopy(run.info), run.scores.assign(auc=run.scores["auc"] - 0.7, job=list("abc"))
    change(info, scores)
    return stored("altered", info, scores).folder


@pytest.mark.parametrize("change", GAPS)
def test_a_row_that_was_not_compared_does_not_pass(two_runs, main, change):
    sides = two_runs[0].folder, altered(two_runs[0], change)
    status, out, _ = main("compare", *sides)
    assert status == 3
    assert out.startswith(f"Could not tell: {GAPS[change]}")
    assert main("compare", *sides, "--format=csv")[2].startswith("Could not tell")
    assert main("compare", *sides, "--allow-gaps")[0] == 0


@pytest.mark.parametrize("change", [change for change in GAPS if change not in (killed_at_once, disturbed)])
def test_a_new_failure_exits_1_whatever_else_changed(two_runs, main, change):
    status, out, _ = main("compare", two_runs[0].folder, altered(two_runs[1], change), "--allow-gaps")
    assert (status, out[:28]) == (1, "Failed: 1 row newly failing.")


def test_two_runs_without_a_score_do_not_pass(two_runs):
    calm, crash = two_runs
    assert [harness.compare(*sides).status for sides in ((crash, crash), (crash, calm), (calm, calm))] == [3, 0, 0]
