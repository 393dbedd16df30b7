"""Adapters that misbehave, in real processes."""

import os
import socket
import sys
import tempfile

import numpy as np
import psutil
import pytest
from helpers import ROOT, hogging, job_data, table, until, write_adapter

from harness.cache.environment import Interpreter
from harness.execution import adapters, resources
from harness.execution.slot import Limits, Slot
from harness.worker.protocol import PHASES

HANG = "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's affinity and accounting")


class Impatient(Limits):
    def deadlines(self):
        return dict.fromkeys(PHASES, 1.0)


@pytest.fixture(scope="module")
def slot():
    with Slot(resources.allocate(cores=1, memory_mb=600)[0]) as slot:
        yield slot


@pytest.fixture
def job(slot, tmp_path):
    rows = (
        table().astype({"label": "category"}).assign(kind=lambda rows: rows["label"].cat.rename_categories(["x", "y"]))
    )
    work = job_data(rows, 50, seed=7)

    def job(limits=None, **lines):
        adapter = adapters.resolve_one(write_adapter(tmp_path / "probe.py", **lines))
        return slot.run(adapter, Interpreter.current(), limits or Limits(20, 1), work)

    return job


def test_the_clock_covers_fit_alone(job):
    outcome = job(start="time.sleep(0.6)", fit="self.facts = {'left': context.seconds_left()}; time.sleep(0.3)")
    assert outcome.predictions.shape == (50, 2)
    assert outcome.report.seconds["start"] > 0.5
    assert outcome.report.seconds["fit"] > 0.25
    assert 19.5 < outcome.report.description["left"] <= 20


@pytest.mark.parametrize("fit", [HANG, "end = time.time() + 1.5\nwhile time.time() < end: pass"])
def test_a_fit_is_killed_after_its_budget_and_grace(job, fit):
    outcome = job(Limits(0.5, 0.5), fit=fit)
    assert (outcome.report.status, outcome.report.message) == ("timeout", "killed after 1 s in fit()")
    assert (outcome.predictions, outcome.report.disturbed) == (None, "")
    assert job().report.status == "ok"


@pytest.mark.parametrize(("where", "named"), [("top", "import"), ("start", "start()"), ("predict", "the prediction")])
def test_every_phase_has_a_deadline(job, where, named):
    report = job(Impatient(1, 0), **{where: HANG}).report
    assert report.status == "timeout"
    assert named in report.message


@pytest.mark.parametrize("stop", [HANG, "raise OSError('stuck')", "os._exit(3)"])
def test_trouble_after_the_predictions_is_told_and_loses_nothing(job, stop):
    outcome = job(Impatient(1, 0), stop=stop)
    assert outcome.report.status == "ok"
    assert "stop()" in outcome.report.message


@pytest.mark.parametrize("then", ["pass", HANG, "os.kill(os.getppid(), signal.SIGKILL); time.sleep(9)"])
def test_a_detached_child_and_its_port_do_not_outlive_the_job(job, tmp_path, then):
    server = "import os, socket, time; os.fork() and os._exit(0); s = socket.create_server(('127.0.0.1', 0));"
    server += "print(os.getpid(), s.getsockname()[1], flush=True); time.sleep(600)"
    fit = f"""
        child = subprocess.Popen([sys.executable, "-c", {server!r}], stdout=subprocess.PIPE, start_new_session=True)
        Path({str(tmp_path / "child")!r}).write_bytes(child.stdout.readline())
        {then}"""
    report = job(Limits(2, 0), fit=fit).report
    pid, port = map(int, (tmp_path / "child").read_text().split())
    assert report.status == {"pass": "ok", HANG: "timeout"}.get(then, "error")
    until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie", seconds=5)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
    assert job().report.status == "ok"


def test_many_short_lived_children(job):
    fit = "for _ in range(300): subprocess.Popen('true & sleep 0.05 &', shell=True)"
    assert job(fit=fit).report.status == "ok"


@pytest.mark.parametrize(
    "fit",
    [
        "held = b'x' * 700_000_000; time.sleep(9)",
        "b'x' * 560_000_000",
        "hold = 'import time; held = b\"x\" * 350_000_000; time.sleep(9)'\n"
        "[child.wait() for child in [subprocess.Popen([sys.executable, '-c', hold]) for _ in 'ab']]",
    ],
    ids=["held", "brief", "children"],
)
def test_memory_is_limited_over_the_whole_tree(job, fit):
    report = job(fit=fit).report
    assert report.status == "memory"
    assert report.peak_memory_mb > 600
    assert f"{report.peak_memory_mb:.0f} MB" in report.message


@linux
def test_pages_that_forked_children_share_count_once(job):
    fit = "held = b'x' * 200_000_000\nfor _ in 'abc': os.fork() or (time.sleep(0.6), os._exit(0))\ntime.sleep(0.5)"
    assert job(fit=fit).report.status == "ok"


@linux
@pytest.mark.two_cores
def test_cores_are_enforced_even_on_a_job_that_asks_for_more(job):
    fit = f"""
        child = subprocess.check_output(["nproc"], env={{}})
        os.sched_setaffinity(0, {os.sched_getaffinity(0)})
        end = time.time() + 10
        while len(os.sched_getaffinity(0)) > 1 and time.time() < end: time.sleep(0.05)
        self.facts = {{"cores": [context.cores, int(child), len(os.sched_getaffinity(0))]}}"""
    report = job(fit=fit).report
    assert report.pinned
    assert report.description["cores"] == [1, 1, 1]


@linux
def test_time_that_another_program_takes_disturbs_only_a_fit_that_the_clock_ended(job, slot):
    job()
    with hogging(slot.allocation.cores):
        quick, timed = job(fit="time.sleep(0.8)").report, job(Limits(1, 1), fit="time.sleep(0.8)").report
    assert min(quick.others_cpu, timed.others_cpu) > 0.3
    assert (quick.disturbed, timed.disturbed) == ("", "other programs on its cores")


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        ("raise ValueError('no good')", "ValueError: no good"),
        ("sys.exit(0)", "sys.exit(0)"),
        ("os._exit(0)", "exited with status 0 in fit()"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "died of SIGSEGV in fit()"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "died of SIGKILL in fit()"),
        ("child = subprocess.Popen(['sleep', '9']); child.kill(); child.wait(); 1 / 0", "ZeroDivisionError"),
        ("signal.raise_signal(signal.SIGTERM)", "died of SIGTERM in fit()"),
        ("subprocess.run(['timeout', '-s', 'KILL', '0.1', 'sleep', '9'], check=True)", "CalledProcessError"),
        ("import pickle; pickle.loads(pickle.dumps(os.stat))('absent')", "FileNotFoundError"),
        ("raise OSError(28, os.strerror(28), '/dev/shm')", "No space left on device"),
        ("import not_installed", "ModuleNotFoundError"),
    ],
)
def test_an_error_has_its_cause_and_its_log(job, fit, cause):
    outcome = job(fit=f"print('last words')\n{fit}")
    assert outcome.report.status == "error"
    assert cause in outcome.report.full_message
    assert outcome.report.disturbed == ("a full disk" if "space" in cause else "")
    assert b"last words" in outcome.log


def test_endless_printing_is_bounded(job):
    outcome = job(Limits(1, 0), fit="print('first')\nwhile True: print('x' * 9999)")
    assert outcome.report.status == "timeout"
    assert outcome.log.startswith(b"first")
    assert b"bytes left out" in outcome.log
    assert len(outcome.log) < 400_000


@pytest.mark.parametrize(
    ("returned", "named"),
    [
        ("None", "None"),
        ("np.full((len(p), 2), np.nan)", "NaN"),
        ("(p > 0.5).astype(int)", "hard labels"),
        ("['yes'] * len(p)", "hard labels"),
        ("p", "wrong shape"),
        ("np.full((3, 2), 0.5)", "wrong shape"),
        ("np.column_stack([p, p])", "do not sum to 1"),
        ("np.column_stack([p + 1, -p])", "negative"),
    ],
)
def test_unusable_predictions_are_named(job, returned, named):
    report = job(predict=f"return {returned}").report
    assert report.status == "invalid"
    assert named in report.message


def test_a_job_leaves_no_trace_on_the_next(job):
    before = job().predictions
    fit = "assert not hasattr(np, 'mark') and not list(Path().iterdir()); np.mark = 1; Path('litter').touch()\n"
    fit += "X.loc[:, 'a'] = 0.0; X.loc[0, 'kind'] = 'y'; y[:] = 0"
    assert [job(fit=fit, predict="X.loc[:, 'a'] = 0.0").report.status for _ in "ab"] == ["ok", "ok"]
    assert np.array_equal(job().predictions, before)


def test_a_job_cannot_find_the_test_rows_or_the_checkout(job, tmp_path):
    fit = """
        import importlib.util, tempfile
        self.facts = {
            "files": [path.name for path in context.workdir.parent.iterdir()],
            "path": sys.path,
            "temporary": tempfile.gettempdir() == str(context.workdir),
            "adapters": str(importlib.util.find_spec("adapters")),
        }"""
    facts = job(fit=fit).report.description
    assert "train" in facts["files"]
    assert not any("test" in name for name in facts["files"])
    assert not {"", str(ROOT), tempfile.gettempdir()} & set(facts["path"])
    assert (facts["temporary"], facts["adapters"]) == (True, "None")


def test_only_an_adapter_that_may_need_scikit_learn_finds_it_loaded(run):
    fit = "self.facts = {'model': 'sklearn' in sys.modules}"
    write_adapter("nearby.py")
    adapters = [write_adapter("other.py", top="import nearby", fit=fit), write_adapter("plain.py", fit=fit)]
    assert run(adapters).scores["model"].tolist() == ["True", "True", "False", "False"]
