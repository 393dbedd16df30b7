"""Tells a kill from outside from a job's own: reports whom the job signals, and how its child processes end."""

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

#: Commands that send signals for the job, to processes that cannot be told.
_KILLER = re.compile(r"""(^|\[['"]|-c['"], ['"]|[;&|] ?)(\S*/)?(kill|pkill|killall|timeout)['" ]""")


def report_signals(tell: Callable[..., None]) -> None:
    """Calls `tell` with `signalled` before the job signals a process, and with `ended` when it reaps a child."""
    waitpid, poll, raise_signal = os.waitpid, subprocess.Popen.poll, signal.raise_signal

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.kill", "os.killpg") and arguments[1]:
            group = event == "os.killpg" or arguments[0] <= 0
            tell(signalled=0 if group else arguments[0])
        elif (event == "subprocess.Popen" and _KILLER.search(str(arguments[1]))) or (
            event == "os.system" and _KILLER.search(os.fsdecode(arguments[0]))
        ):
            tell(signalled=0)

    @functools.wraps(raise_signal)
    def reporting_raise(number: int) -> None:
        tell(signalled=os.getpid())
        raise_signal(number)

    @functools.wraps(waitpid)
    def reporting_waitpid(pid: int, options: int) -> tuple[int, int]:
        child, status = waitpid(pid, options)
        if child and not os.WIFSTOPPED(status) and not os.WIFCONTINUED(status) and status:
            tell(ended=[child, os.waitstatus_to_exitcode(status)])
        return child, status

    @functools.wraps(poll)
    def reporting_poll(process: Any) -> int | None:
        # `poll` holds on to the original `os.waitpid`.
        known = process.returncode is not None
        if (code := poll(process)) and not known:
            tell(ended=[process.pid, code])
        return code

    sys.addaudithook(audit)
    signal.raise_signal = reporting_raise
    os.waitpid, subprocess.Popen.poll = reporting_waitpid, reporting_poll  # type: ignore[method-assign, assignment]


def reap(patience: float) -> None:
    """Reaps the children that have ended, and waits up to `patience` seconds for a first one.

    A server that is being killed drops its connections, which fails the job, a moment before it can be reaped.
    """
    give_up = time.monotonic() + patience
    with contextlib.suppress(ChildProcessError):
        while not os.waitpid(-1, os.WNOHANG)[0] and time.monotonic() < give_up:
            time.sleep(0.02)
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
