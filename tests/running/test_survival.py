"""Finished jobs survive, and nothing else does."""

import os
import signal
import subprocess
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from helpers import HARNESS, cli, scratch_folders, until, workers, write_adapter

RUN = ["run", "--datasets=t.csv", "--target=label", "--adapters=constant,slow.py", "--repeats=3", "--budget=60"]


@pytest.fixture
def stuck(project, outside):
    """A run that has finished three jobs, and waits in the fourth beside a detached child."""
    marker = outside / "stuck"
    write_adapter(
        "slow.py",
        fit=f"""
        open({str(project / "fits")!r}, "a").write(f"{{context.seed}} ")
        if context.seed == 1 and not os.path.exists({str(marker)!r}):
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            Path({str(marker)!r}).write_text(str(os.getppid()))
            time.sleep(600)""",
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores Ctrl-C, and would pass that on.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*HARNESS, *RUN], text=True, start_new_session=True, preexec_fn=heed, **pipes) as process:
        try:
            until(lambda: marker.exists() and marker.read_text())
            yield process
        finally:
            process.kill()


def assert_resumes():
    done = cli(*RUN)
    assert "3 finished, 3 to run" in done.stderr
    assert pd.read_csv(next(Path("results").glob("*/scores.csv")))["status"].tolist() == ["ok"] * 6
    assert Path("fits").read_text().split() == ["0", "1", "1", "2"]
    assert (workers(), scratch_folders()) == ([], [])


def test_ctrl_c_prints_the_leaderboard_so_far(stuck):
    second = cli(*RUN)
    assert second.returncode == 2
    assert "Another run is using" in second.stderr

    os.killpg(stuck.pid, signal.SIGINT)
    out, err = stuck.communicate(timeout=30)
    assert stuck.returncode == 130
    assert "over 1 of 3 repeats" in out
    assert "Traceback" not in err
    assert (workers(), scratch_folders()) == ([], [])
    assert_resumes()


def test_kill_9_of_the_harness_leaves_nothing_running(stuck):
    os.killpg(stuck.pid, signal.SIGKILL)
    until(lambda: not workers() and not scratch_folders(), seconds=10)
    assert_resumes()


def test_the_next_run_clears_up_when_the_warden_was_killed_too(stuck, outside):
    os.kill(stuck.pid, signal.SIGSTOP)
    os.kill(int((outside / "stuck").read_text()), signal.SIGKILL)
    stuck.kill()
    stuck.wait()
    assert workers()
    assert scratch_folders()
    assert_resumes()


@pytest.mark.parametrize("disk", ["results", "$TMPDIR"])
def test_a_full_disk_loses_no_job_and_blames_no_adapter(project, outside, disk):
    if subprocess.run("unshare -rm mount -t tmpfs none /tmp", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    filler = Path(os.path.expandvars(disk), "filler").resolve()
    filler.parent.mkdir(exist_ok=True)
    fill = f"with open('{filler}', 'wb', buffering=0) as file: file.write(bytes(2**24))"
    write_adapter("slow.py", fit=f"if context.seed == 1 and os.path.exists('{outside}/fill'):\n    {fill}")
    (outside / "fill").touch()
    command = " ".join([*HARNESS, *RUN])
    script = f"mount -t tmpfs -o size=8m none {disk}; {command}; echo status $?; rm {filler} {outside}/fill; {command}"
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.startswith("status 2")
    assert "No space left on device" in done.stderr
    assert "Traceback" not in done.stderr
    assert "3 finished, 3 to run" in done.stderr
    assert done.returncode == 0
    assert "where it failed" not in done.stdout
