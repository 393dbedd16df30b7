"""What happens to a job from outside is never a lasting result."""

import contextlib
import gc
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from helpers import HARNESS, hogging, job_data, table, until, workers, write_adapter

import harness
from harness.cache.environment import Interpreter
from harness.execution import adapters, resources
from harness.execution.slot import Limits, Slot
from harness.worker.protocol import PHASES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's affinity and accounting")
OWN = ["run", "--datasets=t.csv", "--target=label", "--cores=1"]


class Impatient(Limits):
    def deadlines(self):
        return dict.fromkeys(PHASES, 1.0)


def announce(folder):
    """Lines for `fit` that note each job's seed and process."""
    return f"open('{folder}/fits', 'a').write(f'{{context.seed}}:{{os.getpid()}} ')"


def fits(folder):
    """The seed and process id of each fit so far."""
    text = (folder / "fits").read_text() if (folder / "fits").exists() else ""
    return [tuple(map(int, word.split(":"))) for word in text.split()]


def fit_number(folder, number):
    return psutil.Process(until(lambda: fits(folder)[number - 1 :])[0][1])


def pause(processes, seconds):
    for process in processes:
        process.suspend()
    time.sleep(seconds)
    for process in processes:
        process.resume()


@pytest.fixture(scope="module")
def slot():
    with Slot(resources.allocate(cores=1)[0]) as slot:
        yield slot


@pytest.fixture
def disturbed(slot, outside):
    """Runs a job whose phases get 1 s each, and calls `disturb` with its process once `fit` has begun."""

    def run(disturb, fit="time.sleep(0.4)", on_phase=lambda phase: None, **lines):
        rows = table()
        work = job_data(rows)
        adapter = adapters.resolve_one(write_adapter("probe.py", fit=f"{announce(outside)}\n{fit}", **lines))
        with ThreadPoolExecutor() as threads:
            job = threads.submit(slot.run, adapter, Interpreter.current(), Impatient(1, 0), work, on_phase)
            disturb(fit_number(outside, 1))
            return job.result().report

    # In a process that has imported the frameworks, one collection outlasts the fit.
    gc.disable()
    yield run
    gc.enable()


def test_a_harness_that_stands_still_costs_the_job_nothing(disturbed):
    report = disturbed(lambda job: None, on_phase=lambda phase: phase == "fit" and time.sleep(2))
    assert (report.status, report.disturbed) == ("ok", "")


@pytest.mark.parametrize("whom", [lambda job: [job.parent(), job], lambda job: [job]], ids=["tree", "job"])
def test_a_pause_is_not_charged_and_disturbs_the_fit(disturbed, whom):
    report = disturbed(lambda job: pause(whom(job), 1.6))
    assert (report.status, report.disturbed) == ("ok", "a pause")
    assert report.seconds["fit"] < 1


def test_a_pause_disturbs_a_fit_that_the_warden_had_not_heard_of(disturbed):
    def pause_the_job_too(job):
        pause([job], 1.6)
        job.parent().resume()

    report = disturbed(pause_the_job_too, start="os.kill(os.getppid(), signal.SIGSTOP)")
    assert (report.status, report.disturbed) == ("ok", "a pause")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_kill_from_outside_disturbs_the_job(disturbed, number):
    assert disturbed(lambda job: job.send_signal(number)).disturbed == "a kill from outside"


@pytest.mark.parametrize(
    "fit",
    ["self.server.wait(); 1 / 0", "while self.server.poll() is None: pass", "time.sleep(0.3); 1 / 0", "time.sleep(9)"],
)
def test_a_kill_of_its_server_disturbs_the_job_however_that_ends(disturbed, fit):
    start = "self.server = subprocess.Popen(['sleep', '600'])"
    assert disturbed(lambda job: job.children()[0].kill(), fit, start=start).disturbed == "a kill from outside"


def test_a_kill_of_its_warden_disturbs_the_job(disturbed):
    assert disturbed(lambda job: job.parent().kill()).disturbed == "a kill from outside"


@contextlib.contextmanager
def running(*options):
    with subprocess.Popen([*HARNESS, *OWN, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def test_a_disturbed_job_is_tried_again_at_the_end_and_by_the_next_command_and_is_never_lent(project, outside, main):
    write_adapter("one.py", fit=f"{announce(outside)}\nif context.seed == 1: time.sleep(1)")
    options = ["--adapters=one.py", "--budget=60"]
    with running(*options, "--repeats=3", "--out=results/a") as run:
        fit_number(outside, 2).kill()
        fit_number(outside, 4).kill()
        out, err = run.communicate(timeout=60)
    assert [seed for seed, _ in fits(outside)] == [0, 1, 2, 1]
    assert harness.load_scores()["status"].tolist() == ["ok", "disturbed", "ok"]
    assert "Disturbed, and so provisional: 1 job of one (1 by a kill from outside)" in out
    assert "where it failed" not in out
    assert "provisional after a kill from outside, and runs again" in err

    plan = main(*OWN, *options, "--repeats=3", "--out=results/b", "--dry-run")[2]
    assert "2 finished, 1 to run" in plan
    assert "disturbed" not in plan
    _, out, err = main(*OWN, *options, "--repeats=4", "--out=results/a")
    assert "one runs 1 job: disturbed by a kill from outside" in err
    assert [seed for seed, _ in fits(outside)[4:]] == [3, 1]
    assert (
        harness.load_scores()[["status", "disturbed", "earlier_failures"]].to_numpy().tolist() == [["ok", "", ""]] * 4
    )
    assert "isturbed" not in out


def test_ctrl_z_and_a_sleep_leave_the_scores_of_a_calm_run(project, outside):
    write_adapter("one.py", fit=f"{announce(outside)}\ntime.sleep(0.3)")
    with running("--adapters=one.py", "--repeats=2", "--budget=1", "--grace=0") as run:
        fit_number(outside, 1)
        pause([psutil.Process(run.pid)], 1.5)
        fit_number(outside, 2)
        pause([psutil.Process(run.pid), *workers()], 1.5)
        run.communicate(timeout=60)
    assert [seed for seed, _ in fits(outside)] == [0, 1, 1]
    assert harness.load_scores()[["status", "disturbed"]].to_numpy().tolist() == [["ok", ""]] * 2


def test_a_score_from_a_crowded_core_is_provisional(run, outside):
    write_adapter("timed.py", fit=f"{announce(outside)}\nwhile context.seconds_left() > 0: pass")
    options = {"adapters": "timed.py,constant", "budget": 2, "repeats": 1, "cores": 1}
    with hogging(resources.allowed_cores()):
        busy = run(**options)
    assert busy.scores["disturbed"].tolist() == ["", "other programs on its cores"]
    assert "leader †" in busy.leaderboard()
    calm = run(**options)
    assert calm.scores["disturbed"].tolist() == ["", ""]
    assert (calm.scores["job"] == busy.scores["job"]).tolist() == [True, False]
    assert len(fits(outside)) == 3


def test_a_disk_that_fills_up_under_np_save_disturbs_the_job(project, outside):
    if subprocess.run("unshare -rm mount -t tmpfs none /tmp", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    fit = f"""
        if not os.path.exists('{outside}/once'):
            Path('{outside}/once').touch()
            try: np.save('model', np.zeros(2**22))
            finally: os.remove('model.npy')"""
    write_adapter("one.py", fit=fit)
    script = f"mount -t tmpfs -o size=8m none $TMPDIR; {' '.join([*HARNESS, *OWN])} --adapters=one.py --repeats=1"
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True, timeout=120)
    assert "provisional after a full disk" in done.stderr
    assert harness.load_scores()[["status", "disturbed"]].to_numpy().tolist() == [["ok", ""]]


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_a_kill_of_h2os_jvm_is_not_h2os_failure(project):
    """A JVM turns SIGTERM into an exit status. SIGKILL ends it like any other server."""
    with running("--adapters=h2o", "--repeats=1", "--budget=60") as run:
        until(lambda: list(Path(os.environ["TMPDIR"]).glob("*/*/work/*.parquet")))
        next(one for one in workers() if one.name() == "java").terminate()
        line = next(line for line in run.stderr if line.startswith("[1/"))
    assert "disturbed" in line
    assert "a kill from outside, and runs again" in line
