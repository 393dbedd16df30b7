"""A warm process that forks one job at a time, watches it, and cleans up after it.

It takes requests on standard input. When that closes, which a `kill -9` of the harness also brings about, it ends its
job and removes its scratch folder.
"""

import contextlib
import dataclasses
import faulthandler
import functools
import gc
import importlib
import json
import os
import select
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any, NoReturn

import psutil

from harness.worker import children, processes
from harness.worker.protocol import JobRequest
from harness.worker.trace import Tracer
from harness.worker.watch import Abandoned, Watch

# These are imported once, and never used before a fork, so no thread pool is running.
_FOR_EVERY_JOB = ("harness.worker.phases", "pyarrow.feather", "pyarrow.pandas_compat")
_FOR_LEARNERS = ("sklearn.ensemble", "sklearn.linear_model")


def serve(scratch: Path, cores: list[int], for_learners: bool, started_early: int) -> NoReturn:
    """Runs the jobs that are asked for, until standard input closes.

    `started_early` is 0, or the warden's start in nanoseconds if that was before the harness noted the packages' state.
    """
    replies = os.dup(1)
    os.dup2(2, 1)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit())
    processes.adopt_orphans()
    _move_to(cores)
    tracer = Tracer()
    # What the imports make lives for ever. Looking through it for garbage would slow them down, and then every job.
    gc.disable()
    for module in _FOR_EVERY_JOB + _FOR_LEARNERS * for_learners:
        importlib.import_module(module)
    tracer.note_loaded_modules()
    gc.freeze()
    gc.enable()

    with contextlib.suppress(Abandoned, BrokenPipeError, SystemExit):
        if started_early:
            _restart_if_outdated(started_early, replies)
        for line in sys.stdin:
            _run(JobRequest(**json.loads(line)), scratch, tracer, replies)
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _restart_if_outdated(started: int, replies: int) -> None:
    """Waits for the first request, and starts afresh if a package has been edited or installed since `started`."""
    select.select([sys.stdin], [], [])
    loaded = filter(None, (vars(module).get("__file__") for module in list(sys.modules.values())))
    paths = [*loaded, *filter(os.path.isdir, sys.path)]
    if any(not os.path.exists(path) or os.stat(path).st_ctime_ns > started for path in paths):  # noqa: PTH116
        os.dup2(replies, 1)
        os.execv(sys.executable, ["0" if word == str(started) else word for word in sys.orig_argv])


def _move_to(cores: list[int]) -> None:
    if processes.CAN_PIN:
        os.sched_setaffinity(0, cores)


def _run(request: JobRequest, scratch: Path, tracer: Tracer, replies: int) -> None:
    _move_to(request.cores)
    (events, job_events), (output, job_output) = os.pipe(), os.pipe()
    before = psutil.pids()
    if (pid := os.fork()) == 0:
        try:
            # Without this pipe in a job's hands, the harness learns at once if the warden dies.
            os.close(replies)
            _become_job(request, scratch, tracer, job_events, job_output)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(job_events)
    os.close(job_output)
    watch = Watch(request, pid, events, output, scratch, processes.Tree(scratch, pid, before))
    report = watch.run(0, lambda phase: _send(replies, phase=phase))
    os.close(events)
    os.close(output)
    _send(replies, report=dataclasses.asdict(report), trace=watch.trace)


def _become_job(request: JobRequest, scratch: Path, tracer: Tracer, events: int, output: int) -> NoReturn:
    from harness.worker.phases import perform

    os.setsid()
    processes.die_with_parent()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.register(signal.SIGUSR1)
    # If the machine runs out of memory before the watch looks, the kernel should take the job and not the harness.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")

    workdir = Path(request.folder, "work")
    workdir.mkdir()
    os.chdir(workdir)
    os.environ["TMPDIR"] = os.environ["JOBLIB_TEMP_FOLDER"] = tempfile.tempdir = str(workdir)
    # Python remembers what each folder on its path held when the warden last looked.
    importlib.invalidate_caches()
    beside = Path(request.target).parent if request.target.endswith(".py") else None
    tell = functools.partial(_send, events)
    tracer.follow_job(lambda access: tell(access=access), scratch, beside)
    children.report_signals(tell)
    perform(request, tell)
    os._exit(0)


def _send(pipe: int, **message: Any) -> None:
    """Sends a line of JSON in one write, so that the lines of a job's threads and forks do not mix."""
    with open(pipe, "wb", closefd=False) as stream:
        stream.write(f"{json.dumps(message)}\n".encode())
