import gc
import io
import os
import pty
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import HARNESS, scratch_folders, table, write_adapter

from harness.data.task import Task
from harness.execution import resources
from harness.execution.hosts import machine

OWN = ["run", "--datasets", "t.csv", "--target", "label", "--repeats", "2", "--budget", "5"]


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", "--help"], capture_output=True, text=True
    )
    assert "leaderboard" in done.stdout
    assert not {"numpy", "pandas"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--budget", "soon"], "--budget must be seconds above 0, not 'soon'"),
        (["--budget", "nan"], "--budget must be"),
        (["--repeats", "0"], "--repeats must be"),
        (["--memory", "8"], "such as 512M or 8G"),
        (["--cores", "9999"], "Lower --cores"),
        (["--budget"], "Argument --budget: expected one argument"),
        (["--seed", "1", "2"], "Unexpected '2'. Lists take commas"),
        (["--budgit", "3"], "Did you mean '--budget'"),
        (["--adapters", "logistic:c=0.1"], "Did you mean 'C'"),
        (["--adapters", "empty.py"], "one subclass of harness.Adapter"),
        (["--datasets", "new"], "Did you mean 'news'"),
        (["--datasets", "ctr"], "ctr: "),
        (["--target", "lable"], "Did you mean 'label'"),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_a_mistake_gets_one_message_before_any_job(project, main, monkeypatch, arguments, named):
    monkeypatch.setenv("HARNESS_DATA", str(project / "no-data"))
    Path("empty.py").touch()
    status, out, err = main(*OWN, "--adapters", "constant", *arguments)
    assert (status, out) == (2, "")
    assert named in err.splitlines()[-1]
    assert not Path("results").exists()


def test_jobs_go_repeat_by_repeat_on_shuffled_rows(project, main):
    write_adapter("peek.py", fit="assert X.index.is_monotonic_increasing and abs(np.diff(y)).sum() > 50")
    status, out, err = main(*OWN, "--adapters", "constant,peek.py", "--budget", "5,9")
    assert status == 0
    assert "at most 2 min of fitting" in err
    assert [line.partition("] ")[2] for line in err.splitlines() if line.startswith("[")][3].startswith(
        "t peek 9 s repeat 0: ok"
    )
    assert main("leaderboard")[1] == out
    assert len(pd.read_csv(io.StringIO(main("leaderboard", "--format", "csv")[1]))) == 4


def test_the_status_is_1_if_every_job_fails(project, main):
    Path("broken.py").write_text("def (")
    status, out, _ = main(*OWN, "--adapters", "broken.py")
    assert status == 1
    assert "SyntaxError" in out


def test_the_default_suite_without_data_or_java(project, main, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", str(project / "no-data"))
    monkeypatch.setenv("PATH", str(project))
    status, out, err = main("run", "--adapters", "constant,h2o", "--repeats", "1")
    assert status == 0
    assert all(f"## {name}-sim:" in out for name in ("ad-image", "news", "ctr"))
    assert err.count("A simulation stands in for") == 3
    assert "h2o skipped:" in out
    assert "Java" in out


def test_a_config_file_works_from_another_folder(project, main):
    write_adapter("suite/mine.py")
    table().assign(leak=lambda rows: rows["label"] * 2.5).to_csv("suite/one.csv", index=False)
    table().rename(columns={"label": "churn"}).assign(x=1).to_parquet("suite/two.parquet")
    Path("suite/suite.toml").write_text("""
        budget = 7
        repeats = 4
        test-size = 0.3
        adapters = ["mine.py:scale=2"]
        [[tables]]
        path = "one.csv"
        target = "label"
        [[tables]]
        path = "two.parquet"
        name = "second"
        target = "churn"
        drop = ["x"]
    """)
    status, out, _ = main("run", "--config", "suite/suite.toml", "--repeats", "1")
    assert status == 0
    assert all(words in out for words in ("## one:", "second: 400 rows, 2 features", "1 repeat at 7 s", "30% for"))
    assert "'leak'" in out


@pytest.mark.two_cores
@pytest.mark.skipif(resources.usable_cores() < 2, reason="needs two cores")
def test_two_jobs_run_at_once_on_disjoint_cores(run, project):
    fit = """
        folder = Path(__file__).parent
        (folder / f"began{context.seed}").touch()
        while not (folder / f"began{1 - context.seed}").exists(): time.sleep(0.01)
        self.facts = {"model": os.sched_getaffinity(0) if sys.platform == "linux" else context.seed}"""
    scores = run(write_adapter("meet.py", fit=fit), jobs=2, cores=1, budget=30).scores
    assert scores["status"].tolist() == ["ok", "ok"]
    assert scores["model"].nunique() == 2


def test_a_terminal_gets_live_progress(project):
    write_adapter("slow.py", fit="time.sleep(1.2)")
    ours, theirs = pty.openpty()
    command = [*HARNESS, *OWN, "--adapters", "slow.py", "--repeats", "1"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}, text=True)
    shown = os.read(ours, 2**16).decode()
    os.close(ours), os.close(theirs)
    assert "repeat 0: fit" in shown
    assert "\x1b" not in done.stdout


def test_a_dataset_is_parsed_once(run):
    Path("counted.py").write_text(
        "import pandas as pd, harness\n"
        "def load():\n"
        "    open('loads', 'a').write('x')\n"
        "    rows = pd.read_csv('t.csv')\n"
        "    return harness.Dataset(rows[['a', 'b']], rows['label'])\n"
    )
    assert len(run(["constant", write_adapter("one.py")], datasets="counted.py", target=None).scores) == 4
    assert Path("loads").read_text() == "x"


def test_a_platform_without_affinity_still_runs_and_says_so(run, project, monkeypatch):
    (project / "like-macos").mkdir()
    (project / "like-macos/sitecustomize.py").write_text("import os\nvars(os).pop('sched_setaffinity', None)")
    monkeypatch.setenv("PYTHONPATH", str(project / "like-macos"))
    result = run("constant", repeats=1)
    assert result.scores["status"].item() == "ok"
    assert "cannot hold a job to its cores" in result.leaderboard()


def test_only_the_dataset_whose_jobs_run_is_in_memory(run, monkeypatch):
    most, attempt = [], machine.Machine.attempt

    def counting(*arguments):
        gc.collect()
        most.append(sum(isinstance(one, Task) and one.name.startswith("many") for one in gc.get_objects()))
        return attempt(*arguments)

    monkeypatch.setattr(machine.Machine, "attempt", counting)
    scores = run("constant", datasets={f"many{seed}": table(seed=seed) for seed in range(4)}).scores
    assert (most, scores["logloss"][::2].nunique()) == ([1] * 8, 4)
    assert not scratch_folders()
