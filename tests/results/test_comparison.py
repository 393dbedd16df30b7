import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, commit, git, table, write_adapter

import harness
from harness.results.verdicts import Pairing, judge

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
    assert status == 2
    assert "No run was made with the code of the working tree" in err
    assert "To make it: python -m harness run --datasets t.csv,u.csv --adapters up.py," in err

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
    edited = commit()
    git("revert", "--no-commit", "HEAD")
    commit()
    assert f"git switch --detach {edited[:10]} && {{ python -m harness run" in main("compare", "HEAD~1", "HEAD")[2]
    folder = harness.load_run("HEAD").folder
    shutil.copytree(folder, f"{folder}-2")
    assert "Several runs fit HEAD" in main("compare", "HEAD", "HEAD")[2]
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

    shutil.copytree(baseline.folder, "results/rival")
    assert "Several runs fit HEAD" in main("compare", "HEAD")[2]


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
    assert status == 2
    assert f"{folder}/earlier/1" in err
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
    second.scores["peak_memory_mb"] += 1000
    assert harness.compare(first, second).rows["cost"].item().startswith("memory ")


def pairing(differences, rerun=True, metric="auc"):
    def job(value, name):
        return {"status": "error" if np.isnan(value) else "ok", "message": "", metric: value, "job": name}

    pairs = [one if isinstance(one, tuple) else (0.7, 0.7 + one) for one in differences]
    return Pairing(metric, [(job(before, "a"), job(after, "b" if rerun else "a")) for before, after in pairs])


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
