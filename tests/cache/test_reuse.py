"""A result is reused exactly when nothing that it depends on has changed."""

import json
import os
import py_compile
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import HARNESS, ROOT, cli, commit, git, metadata, table, write_adapter

import harness
from harness import UserError
from harness.cache import environment
from harness.cache import project as projects
from harness.execution import resources
from harness.execution.hosts import machine
from harness.worker.protocol import JobStatus


def rerun(result):
    return sorted(set(result.scores.query("not reused")["adapter"]))


def install(site, name, version, content=""):
    shutil.rmtree(site, ignore_errors=True)
    (info := site / f"{name}-{version}.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(metadata(name, version))
    (info / "RECORD").write_text(f"{name}.py,sha256={content},1\n")
    (site / f"{name}.py").write_text(f"# {content}")


def test_editing_one_adapter_redoes_that_adapter_alone(run):
    git("init", "--quiet")
    write_adapter("one.py"), write_adapter("two.py")
    commit()
    first = run("one.py,two.py")
    tables = {path: path.read_bytes() for path in first.folder.glob("*.*")}
    assert run("one.py,two.py").folder == first.folder
    assert {path: path.read_bytes() for path in tables} == tables

    write_adapter("two.py", predict="p = 1 - p")
    head = commit()
    assert not [name for name in git("ls-files").split() if "/jobs/" in name]
    second = run("one.py,two.py")
    assert second.folder.name.startswith(f"{head[:7]}-5s-")
    assert rerun(second) == ["two"]
    assert "one is reused from an earlier run. The harness cannot see" in second.leaderboard()
    assert (second.scores.query("adapter == 'two'")["auc"] < 0.5).all()

    shutil.rmtree(first.folder)
    assert run("one.py,two.py", repeats=3).scores.query("repeat < 2")["job"].tolist() == second.scores["job"].tolist()


def test_files_packages_and_java_count_for_the_adapters_that_use_them(run, project, tmp_path_factory, monkeypatch):
    site, tools = tmp_path_factory.mktemp("a") / "site-packages", tmp_path_factory.mktemp("bin")
    install(site, "learner", "1.0")
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    (tools / "java").write_text("#!/bin/sh\necho 'openjdk version \"17\"' >&2")
    (tools / "java").chmod(0o755)
    Path("shared.py").write_text("SIGN = +1"), (tools / "settings.json").write_text("1")
    adapters = [
        write_adapter("plain.py"),
        write_adapter("local.py", predict="import shared; p = p[:: shared.SIGN]"),
        write_adapter("parent.py", fit="def in_a_child_process(): import shared, learner"),
        write_adapter("reader.py", fit=f"Path('{tools}', 'settings' + '.json').read_text()"),
        write_adapter("hopeful.py", top="try: import accelerator\nexcept ImportError: pass"),
        write_adapter("packaged.py", fit="import learner"),
        write_adapter("jvm.py", start="subprocess.run(['java'])"),
    ]
    before = run(adapters, repeats=1, out="results/0").scores.set_index("adapter")["auc"]

    # With the same size and time, Python itself would take its stale bytecode.
    py_compile.compile("shared.py")
    stamp = Path("shared.py").stat().st_mtime_ns
    Path("shared.py").write_text("SIGN = -1"), os.utime("shared.py", ns=(stamp, stamp))
    (tools / "settings.json").write_text("2"), Path("accelerator.py").touch()
    install(site, "learner", "1.1")
    (tools / "java").write_text("#!/bin/sh\necho 'openjdk version \"21\"' >&2")
    after = run(adapters, repeats=1, out="results/1")
    assert rerun(after) == ["hopeful", "jvm", "local", "packaged", "parent", "reader"]
    assert after.scores.set_index("adapter")["auc"]["local"] != before["local"]
    told = " ".join(harness.compare("results/0", after).differences)
    assert all(words in told for words in ("learner 1.0 → 1.1", "adapter code (shared.py)", 'version "21"'))

    install(site, "learner", "1.1", content="rebuilt")
    assert rerun(run(adapters, repeats=1, out="results/2")) == ["jvm", "packaged", "parent"]


@pytest.mark.two_cores
def test_settings_data_and_processor_count(run, monkeypatch, capsys):
    def planned(adapter="one.py", **options):
        run(adapter, dry_run=True, **options)
        return "2 finished, 0 to run" not in capsys.readouterr().err

    write_adapter("one.py")
    run("one.py")
    monkeypatch.setattr(machine.Machine, "probe", lambda *_: JobStatus())  # It would start a worker for each plan.
    assert not planned()
    assert not planned(metric="kappa")
    changes = [{"budget": 6}, {"seed": 1}, {"test_size": 0.3}, {"memory": "1G"}, {"fresh": True}]
    changes += [{"cores": 1}] if resources.usable_cores() > 1 else []
    assert [change for change in changes if not planned(**change)] == []
    assert planned("one.py:scale=2")
    with monkeypatch.context() as patch:
        patch.setattr(environment, "processor", lambda: "another")
        assert planned()
    table().assign(b=lambda rows: rows["b"].mask(rows.index == 3, 9.0)).to_csv("t.csv", index=False)
    assert planned()
    assert len(list(Path("results").iterdir())) == 1


def test_scoring_code_rescores_and_worker_code_reruns(project):
    for name in ("harness", "adapters", "datasets"):
        shutil.copytree(ROOT / name, name)

    def after_editing(path, old, new):
        Path(path).write_text(Path(path).read_text().replace(old, new))
        done = cli("run", "--datasets=t.csv", "--target=label", "--adapters=constant", "--repeats=1", "--out=out")
        assert done.returncode == 0, done.stderr
        return pd.read_csv("out/scores.csv").iloc[0]

    first = after_editing("t.csv", "", "")
    rescored = after_editing("harness/scoring/metrics/ranking.py", "np.trapezoid(", "0.5 * np.trapezoid(")
    assert (first["auc"], rescored["auc"], rescored["job"]) == (0.5, 0.25, first["job"])
    assert after_editing("harness/worker/phases.py", "import ast", "import ast  # edited")["job"] != first["job"]
    assert pd.read_csv("out/earlier/1/scores.csv")["job"].tolist() == [first["job"]]


def test_a_failure_stays_until_it_is_retried_and_then_stays_visible(run, project, capsys):
    # No input tells the harness that this adapter's luck has turned.
    write_adapter("flaky.py", fit="assert not (context.seed == 1 and os.umask(0) == 0o77), __file__")
    usual = os.umask(0o77)
    try:
        first = run("flaky.py,constant", repeats=3)
    finally:
        os.umask(usual)
    failed = first.scores.query("status != 'ok'")
    assert failed[["adapter", "repeat", "status"]].to_numpy().tolist() == [["flaky", 1, "error"]]
    assert failed[["auc", "kappa", "map"]].isna().all(axis=None)
    assert "AssertionError" in (first.folder / failed["message"].item().split("log: ")[1][:-1]).read_text()
    assert "flaky counts as a constant predictor on 1 of 3 splits" in first.leaderboard()
    assert not [path for path in first.folder.glob("*.*") if str(project) in path.read_text()]
    assert run("flaky.py,constant", repeats=3).scores["job"].tolist() == first.scores["job"].tolist()
    assert "flaky keeps 1 failure, which --retry-failed would run again" in capsys.readouterr().err

    retried = run("flaky.py,constant", repeats=3, retry_failed=True)
    assert (retried.scores["job"] != first.scores["job"]).tolist() == (first.scores["status"] != "ok").tolist()
    assert set(retried.scores["status"]) == {"ok"}
    assert "flaky was retried on 1 split, after error: AssertionError" in retried.leaderboard()


def test_no_command_destroys_finished_work(run):
    write_adapter("one.py")
    first = run("one.py,constant", out="out")
    for conflict, named in [
        ({"seed": 1}, "--seed was 0, not 1"),
        ({"budget": 9}, "--budget also had 5"),
        ({"adapters": "one.py"}, "--adapters also had constant"),
        ({"positive": "0"}, "t had other labels"),
        ({"fresh": True}, "--fresh would replace"),
    ]:
        with pytest.raises(UserError, match=named):
            run(**{"adapters": "one.py,constant", "out": "out"} | conflict)
    assert run("one.py,constant", out="out", repeats=1).scores.equals(first.scores)
    assert harness.load_scores("out").equals(first.scores)

    (Path("out/jobs") / first.scores["job"][0] / "predictions.npy").write_bytes(b"\x93NUMPY")
    assert (run("one.py,constant", out="out").scores["job"] != first.scores["job"]).tolist() == [
        True,
        False,
        False,
        False,
    ]


def test_fresh_reuses_nothing_and_writes_a_numbered_sibling(run):
    first, second = run("constant", repeats=1), run("constant", repeats=1, fresh=True)
    assert second.folder.name == f"{first.folder.name}-2"
    assert rerun(second) == ["constant"]
    assert harness.load_run().folder == second.folder


def test_an_edit_during_the_run_never_mixes_two_states_in_one_row(run):
    write_adapter("one.py")
    write_adapter("editor.py", fit="open(Path(__file__).with_name('one.py'), 'a').write('# edited')")
    with pytest.raises(UserError, match=r"one: one\.py changed during the run"):
        run("one.py,editor.py", out="out")
    assert harness.load_scores("out")["adapter"].tolist() == ["editor", "editor", "one"]
    assert json.loads(Path("out/run.json").read_text())["format"] == 2


def test_the_newest_result_wins_and_is_never_mixed_with_older_ones(run, capsys):
    # The mask for new files stands for an input that the harness cannot see.
    write_adapter("one.py", predict="p = 1 - p if os.umask(0) == 0o77 else p")
    assert (run("one.py,constant", repeats=3).scores.query("adapter == 'one'")["auc"] > 0.8).all()
    usual = os.umask(0o77)
    try:
        fresh = run("one.py", repeats=1, fresh=True, out="elsewhere/fresh")
        assert fresh.scores["auc"].item() < 0.2
        later = run("one.py,constant", repeats=4)
        newer = run("one.py", repeats=1, fresh=True)
    finally:
        os.umask(usual)
    told = capsys.readouterr().err
    assert "one runs 3 jobs: a --fresh run replaced its results" in told
    assert "constant runs 1 job: no result yet" in told
    assert (later.scores.query("adapter == 'one'")["auc"] < 0.2).all()
    assert run("one.py", repeats=1, out="results/again").scores["job"].item() == newer.scores["job"].item()


def test_what_no_job_reads_reruns_nothing(project, monkeypatch):
    def command(*more):
        with Path(f"told{len(more)}.txt").open("w") as told:
            options = ["--target=label", "--adapters=constant,one.py,parent.py,writer.py", "--repeats=2", *more]
            subprocess.run([*HARNESS, "run", "--datasets=t.csv", *options], stdout=told, stderr=told, check=True)
        return Path(told.name).read_text()

    write_adapter("one.py")
    write_adapter("parent.py", fit="subprocess.run(['true'])")
    write_adapter("writer.py", fit="open(Path(__file__).with_name('diary.txt'), 'a').write('fitted')")
    command()
    for name in ("README.md", "run.log", "analysis.ipynb", ".git/config"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("new")
    monkeypatch.setenv("SSH_TTY", "another terminal")
    table(seed=1).to_csv("u.csv", index=False)
    write_adapter("one.py", predict="p = 1 - p")
    told = command("--datasets=t.csv,u.csv", "--dry-run")
    assert "16 jobs" in told
    assert "6 finished, 10 to run" in told
    assert "one runs 2 jobs: its file changed" in told
    assert "parent reuses 2 jobs. The harness cannot see what it gets from a network" in told
    assert "constant reuses" not in told


def test_a_project_too_large_to_go_through_is_never_taken_for_unchanged(run, monkeypatch, capsys):
    monkeypatch.setattr(projects, "HASHED_FILES", 2)
    for number in range(5):
        Path(f"{number}.bin").write_text("old")
    write_adapter("one.py")
    run("one.py", repeats=1)
    run("one.py", repeats=1, dry_run=True)
    assert "1 finished" in capsys.readouterr().err
    monkeypatch.setattr(machine.Machine, "probe", lambda *_: JobStatus())
    Path("4.bin").write_text("new")
    run("one.py", repeats=1, dry_run=True)
    assert "one of the many files in its project changed" in capsys.readouterr().err
    monkeypatch.setattr(projects, "MOST_FILES", 4)
    run("one.py", repeats=1, dry_run=True)
    assert "too many to show that none has changed" in capsys.readouterr().err


def test_adapters_that_keep_logs_caches_and_temporary_files_settle(run, capsys):
    top = "import joblib, tempfile\nHERE = Path(__file__).parent"
    fits = {
        "logs": "(HERE / 'logs').mkdir(exist_ok=True); (HERE / 'logs' / f'{context.seed}.csv').write_text('1')",
        "cached": "joblib.Memory(HERE / 'cache', verbose=0).cache(np.cumsum)([context.seed])",
        "child": "subprocess.run(['sh', '-c', 'true ' + 'x' * 300, 'sk-FAKE123.a'], cwd=HERE)",
        "temporary": "with tempfile.TemporaryDirectory(dir=HERE) as folder: Path(folder, 'x').touch()",
        "parallel": "joblib.Parallel(2)(joblib.delayed(np.sum)(np.zeros(10**6)) for _ in 'ab')",
    }
    adapters = [write_adapter(f"{name}.py", top=top, fit=fit) for name, fit in fits.items()]
    git("init", "--quiet")
    result = run(adapters, budget=30)
    assert set(result.scores["status"]) == {"ok"}
    assert "FAKE" not in json.dumps(result.info)
    run(adapters, budget=30, dry_run=True)
    assert "10 finished, 0 to run" in (told := capsys.readouterr().err), told


def test_a_checkpoint_that_compiled_code_writes_does_not_end_the_run(run, capsys):
    fit = """
        import pyarrow as pa
        with pa.OSFile(best := str(Path(__file__).with_name("best.bin")), "wb") as out: out.write(bytes([self.seed]))
        open(best, "rb").read()"""
    assert run(write_adapter("one.py", fit=fit), repeats=3).scores["status"].tolist() == ["ok"] * 3
    assert "best.bin changed while its job ran (a job's own files belong in context.workdir)" in capsys.readouterr().err


def test_a_file_that_one_adapter_writes_counts_for_another_that_names_it(run):
    write = "__import__('pandas').DataFrame({{'s': [{}]}}).to_parquet(Path(__file__).with_name('made.parquet'))"
    read = "self.scale = pq.read_table(str(Path(__file__).with_name('made.parquet')))[0][0].as_py()"
    write_adapter("reader.py", top="import pyarrow.parquet as pq", fit=read)
    write_adapter("maker.py", fit=write.format(1))
    before = run("maker.py,reader.py", repeats=1).scores["auc"]
    write_adapter("maker.py", fit=write.format(-1))
    after = [run("maker.py,reader.py", repeats=1).scores["auc"] for _ in "ab"]
    assert [one[1] for one in after] == [pytest.approx(0.5, abs=0.15)] * 2
    assert before[1] > 0.8
