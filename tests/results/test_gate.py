"""`compare --run-missing` in repositories as they live: real commits, worktrees, builds and processes."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import uv
from helpers import HARNESS, commit, git, header, scratch_folders, table, until, workers, write_adapter, write_checkout
from reader import workflow_commands

import harness
from harness.data.sources import defined

SIGNED = {"top": "import tinyml", "predict": "p = p if tinyml.sign() > 0 else 1 - p"}
GOOD, BAD = "def sign(): return +1", "def sign(): return -1"


def state():
    """Of the working tree, the index and the worktrees."""
    status = [line for line in git("status", "--porcelain").splitlines() if "results/" not in line]
    return status, git("ls-files", "--stage"), git("diff"), git("worktree", "list"), git("stash", "list")


def test_a_repositorys_life_under_the_documented_workflow(no_index, main, tmp_path_factory):
    run, compare = workflow_commands()
    stand_ins = {"breast-cancer,digits": "t.csv,u.csv", "logistic,flaml@.": "constant,mine.py@.", "2": "1"}
    run = [*(stand_ins.get(word, word) for word in run), "--target=label", "--repeats=3"]

    def build(branch):
        """The exit status of the first step that fails, and what `compare` printed, in a new clone of the branch."""
        clone = tmp_path_factory.mktemp("builds") / "clone"
        git("clone", "--quiet", "--branch", branch, ".", str(clone))
        with contextlib.chdir(clone):
            if status := main(*run)[0]:
                return status, ""
            before = state()
            status, out, _ = main(*compare)
            assert state() == before
            return status, out

    def pull_request(name, **files):
        git("switch", "--quiet", "--create", name, "main")
        for file, text in files.items():
            Path(f"{file}.py").write_text(text)
        commit()

    def merge(branch):
        git("switch", "--quiet", "main")
        git("merge", "--quiet", "--no-ff", "--message", "merge", branch)

    git("init", "--quiet", "--initial-branch=main")
    table(seed=1).to_csv("u.csv", index=False)
    write_checkout(".", GOOD)
    write_adapter("mine.py", header("tinyml"), **SIGNED)
    commit()

    pull_request("tests", test_sign="def test_sign(): assert True")
    pull_request("harmless", tinyml=f"{GOOD}  # Tidied.")
    status, out = build("tests")
    assert (status, out.count("not rerun")) == (0, 4)
    merge("tests")

    git("rebase", "--quiet", "main", "harmless")
    status, out = build("harmless")
    assert (status, out.count("not rerun"), out.count("| no clear change")) == (0, 2, 4)
    merge("harmless")

    pull_request("regression", tinyml=BAD)
    status, out = build("regression")
    assert status == 1
    assert out.startswith("Failed: 2 rows worse.")
    assert "build of tinyml folder " in out

    pull_request("crash", tinyml="def sign(): raise ValueError")
    table()[1:].to_csv("t.csv", index=False)
    commit()
    status, out = build("crash")
    assert (status, out[:29]) == (1, "Failed: 2 rows newly failing.")

    git("switch", "--quiet", "--create", "loss", "main")
    Path("u.csv").unlink()
    commit()
    assert build("loss")[0] == 2
    assert scratch_folders() == []


def test_a_committed_baseline_is_found_by_what_it_used(run, main):
    git("init", "--quiet", "--initial-branch=main")
    Path("sign.txt").write_text("1")
    write_adapter("one.py", predict="p = p[:: int(Path(__file__).with_name('sign.txt').read_text())]")
    commit()
    git("switch", "--quiet", "--create", "feature")
    baseline = run("one.py", repeats=3)
    Path("run.log").write_text("done")
    commit()
    git("switch", "--quiet", "main")
    for name in ("test_one.py", "tool.py", "other.json"):
        Path(name).write_text("1")
    commit()
    git("rebase", "--quiet", "main", "feature")
    assert harness.load_run("HEAD").folder == baseline.folder
    assert main("compare", "HEAD")[0] == 0

    # The adapter's compiled code might read it.
    Path("other.json").write_text("2")
    status, _, err = main("compare", "HEAD")
    assert (status, "which differ in other.json" in err) == (3, True)
    Path("sign.txt").write_text("-1")
    assert main("compare", "HEAD")[0] == 3
    run("one.py", repeats=3)
    comparison = harness.compare("HEAD")
    assert (comparison.before.folder, comparison.status) == (baseline.folder, 1)


def test_the_baseline_gets_this_sides_data_and_secrets_and_its_own_code(project, main, outside, monkeypatch):
    Path("repository/bench").mkdir(parents=True)
    monkeypatch.chdir("repository")
    git("init", "--quiet")
    Path(".gitignore").write_text("private/\n")
    Path("private").mkdir()
    for name in ("tracked.csv", "private/ignored.csv"):
        table().to_csv(name, index=False)
    Path("src").mkdir()
    Path("src/tinyml.py").write_text(GOOD)
    monkeypatch.setenv("PYTHONPATH", str(Path("src").resolve()))
    write_adapter("bench/one.py", **SIGNED, fit="assert self.scale == 'sk-FAKE123'; self.scale = 1")
    commit()

    table()[3:].to_csv("tracked.csv", index=False)
    git("add", "tracked.csv")
    table().to_csv("untracked.csv", index=False)
    Path("src/tinyml.py").write_text(BAD)
    write_adapter("bench/new.py")
    monkeypatch.chdir("bench")
    datasets = "../tracked.csv,../untracked.csv,../private/ignored.csv,../../t.csv"
    main("run", "--datasets", datasets, "--target=label", "--adapters=one.py:scale=sk-FAKE123,new.py", "--repeats=2")
    after, before = harness.load_run().folder, state()

    status, _, err = main("compare", "HEAD")
    suggested = shlex.split(err.splitlines()[0].rpartition(": ")[2])
    done = subprocess.run(suggested, capture_output=True, text=True, timeout=120)
    assert (status, done.returncode) == (3, 1), done.stderr
    assert "4 worse, 4 added" in done.stdout
    assert (state(), harness.load_run().folder) == (before, after)


@pytest.mark.parametrize("how", ["pinned", "copied"])
def test_the_baseline_does_not_run_on_the_package_that_is_installed_for_the_change(
    run, no_index, outside, monkeypatch, how
):
    git("init", "--quiet")
    write_adapter("mine.py", **SIGNED)
    source = write_checkout("framework" if how == "copied" else outside / "old", GOOD)
    if how == "pinned":
        subprocess.run([uv.find_uv_bin(), "build", "--quiet", "--wheel", "--out-dir", outside, source], check=True)
        Path("benchmark-requirements.txt").write_text("tinyml==1.0\n")
    commit()

    source = write_checkout(source, BAD, version="2.0")
    if how == "pinned":
        Path("benchmark-requirements.txt").write_text("tinyml==2.0\n")
    site = outside / "site-packages"
    subprocess.run(
        [uv.find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--target", site, source],
        check=True,
    )
    # Like an environment's own folder, it comes after that of an environment which is built for an adapter.
    monkeypatch.setenv("PYTHONPATH", str(outside))
    (outside / "sitecustomize.py").write_text(f"import sys; sys.path.append({str(site)!r})")
    monkeypatch.syspath_prepend(site)
    run("mine.py")
    comparison = harness.compare("HEAD", run_missing=True)
    assert comparison.rows["verdict"].tolist() == ["worse"]
    assert "mine: tinyml 1.0 → 2.0." in comparison.differences


def test_an_absolute_path_into_the_repository_is_not_taken_for_the_baselines_file(run, project, main):
    git("init", "--quiet")
    Path("sign.txt").write_text("1")
    write_adapter("one.py", predict=f"p = p[:: int(open('{project}/sign.txt').read())]")
    commit()
    Path("sign.txt").write_text("-1")
    run("one.py")
    status, _, err = main("compare", "HEAD", "--run-missing")
    assert (status, "could not be made" in err, main("compare", "HEAD")[0]) == (3, True, 3)


def test_a_simulation_in_the_place_of_a_dataset_is_not_hidden_by_a_new_baseline(project, main, monkeypatch):
    monkeypatch.setattr(defined, "DEFAULT_SUITE", ("news",))
    monkeypatch.setenv("HARNESS_DATA", str(project / "no-data"))
    git("init", "--quiet")
    Path("datasets").mkdir()
    Path("datasets/news.py").write_text(
        "import pandas as pd, harness, harness.data\n"
        "def load(folder):\n"
        "    if not folder.exists(): raise harness.data.Unavailable('The download failed.')\n"
        "    rows = pd.read_csv('t.csv')\n"
        "    return harness.Dataset(rows[['a', 'b']], rows['label'])\n"
    )
    commit()
    Path("no-data/news").mkdir(parents=True)
    main("run", "--adapters=constant", "--repeats=2")
    shutil.rmtree("no-data")
    commit()
    main("run", "--adapters=constant", "--repeats=2")
    assert [main("compare", "HEAD", *more)[0] for more in ([], ["--run-missing"])] == [3, 3]


def test_ctrl_c_leaves_the_working_tree_and_the_index_alone(run, outside):
    git("init", "--quiet")
    write_adapter("one.py", fit=f"Path('{outside}/began').touch(); time.sleep(600)")
    commit()
    write_adapter("one.py")
    git("add", "one.py")
    write_adapter("one.py", predict="p = 1 - p")
    run("one.py", budget=600)
    before = state()
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*HARNESS, "compare", "HEAD", "--run-missing"], start_new_session=True, preexec_fn=heed
    ) as process:
        until((outside / "began").exists)
        os.killpg(process.pid, signal.SIGINT)
    assert (process.returncode, state()) == (130, before)
    assert (workers(), scratch_folders()) == ([], [])


def test_a_change_to_the_config_file_is_part_of_the_change(project, main):
    git("init", "--quiet")
    write_adapter("one.py")
    config = 'adapters = {}\ndatasets = ["t.csv"]\ntarget = "label"\nrepeats = 3\nbudget = {}\nout = "results/a"'
    Path("suite.toml").write_text(config.format(["one.py:scale=1", "constant"], 5))
    commit()
    Path("suite.toml").write_text(config.format(["one.py:scale=-1"], 6))
    main("run", "--config=suite.toml")
    rows = harness.compare("HEAD", run_missing=True).rows
    assert rows[["adapter", "verdict"]].to_numpy().tolist() == [["one:scale=-1", "worse"], ["constant", "removed"]]


def test_a_moved_adapter_is_compared_with_its_former_self_and_ignored_files_stay_as_they_are(run):
    git("init", "--quiet")
    Path(".gitignore").write_text("made.txt")
    write_adapter("one.py", fit="Path(__file__).with_name('made.txt').write_text('baseline')")
    commit()
    Path("one.py").unlink()
    Path("made.txt").write_text("mine")
    write_adapter("bench/one.py", predict="p = 1 - p")
    commit()
    run("bench/one.py,constant")
    assert harness.compare("HEAD~1", run_missing=True).rows["verdict"].tolist() == ["worse", "no clear change"]
    assert Path("made.txt").read_text() == "mine"


def test_a_baseline_that_cannot_be_installed_is_not_taken_for_fixed(run, no_index, main):
    git("init", "--quiet")
    write_adapter("mine.py", header("tinyml"), **SIGNED)
    (write_checkout(".", GOOD) / "backend.py").write_text("raise RuntimeError('no compiler')")
    commit()
    # As setuptools does, this build refuses a second folder at the root.
    backend = write_checkout(".", BAD) / "backend.py"
    backend.write_text(f"{backend.read_text()}\nassert not pathlib.Path('results').exists()")
    assert set(run("mine.py@.").scores["status"]) == {"ok"}
    status, out, _ = main("compare", "HEAD", "--run-missing")
    assert (status, "the baseline never ran" in out) == (3, True)


def test_the_latest_run_is_repeated_and_not_an_older_one_that_the_change_left_alone(run, main):
    git("init", "--quiet")
    write_adapter("one.py")
    commit()
    for adapter in ("constant", "one.py"):
        run(adapter, repeats=3)
    write_adapter("one.py", predict="p = 1 - p")
    status, _, err = main("compare", "HEAD")
    assert (status, "has not been repeated" in err) == (3, True)
    assert main("compare", "HEAD", "--run-missing")[0] == 1

    # This baseline crashes before it has made a run. The latest run, which is the other side's, must not stand in.
    Path("harness.py").write_text("raise ImportError")
    commit()
    Path("harness.py").unlink()
    status, _, err = main("compare", "HEAD", "--run-missing")
    assert (status, "could not be made" in err) == (3, True)
