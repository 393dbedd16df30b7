"""Holds one running job to its deadlines, cores and memory."""

import contextlib
import json
import os
import select
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time, sleep
from typing import Any

import psutil

from harness.worker import processes
from harness.worker.disturbance import JobClock, Signs
from harness.worker.protocol import LOG, PHASES, TEST_ROWS, JobRequest, JobStatus

_LOG_HEAD, _LOG_TAIL = 2**16, 2**18
_MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
#: A job that is stopped while its warden is not gets this many seconds to go on. It may have stopped itself.
_LONGEST_STOP = 600


class Abandoned(Exception):
    """The harness has ended, or wants no more of this job."""


class Watch:
    """Supervises one job, whose events come through the pipe `events` and whose output through `output`."""

    def __init__(
        self, request: JobRequest, pid: int, events: int, output: int, scratch: Path, tree: processes.Tree
    ) -> None:
        self._request, self._pid, self._scratch, self._tree = request, pid, scratch, tree
        self._events, self._output = events, output
        self._open = [events, output]
        self._unread = b""
        self._log, self._dropped = bytearray(), 0
        self._clock, self._signs = JobClock(), Signs()
        self._phase, self._since = "import", self._clock.now()
        self._last_look, self._next_look = self._since, self._since + 0.05
        self._stopped_seconds = 0.0
        #: The clock's paused seconds before the job's events were last read. Any later pause may lie in a later phase.
        self._placed_pauses = 0.0
        #: When other programs' seconds on the job's cores were last counted, and that count.
        self._counted = self._since, processes.others_seconds(request.cores, [])
        self._exit_codes: dict[int, int] = {}
        self._report = JobStatus(status="", pinned=processes.CAN_PIN)
        #: The fields of each `Access` that the job told.
        self.trace: list[Any] = []

    def run(self, harness: int, announce: Callable[[str], None]) -> JobStatus:
        """Follows the job until none of its processes is left. `harness` is the pipe from the harness."""
        try:
            ending = self._follow(harness, announce)
            tree = self._tree.now()
            if self._phase == "fit" or (ending[0] == "timeout" and not self._report.status):
                self._report.others_cpu = self._others_share()
            self._enter(self._phase)
            self._look_at_disk()
            # What had ended by now did not die of the kill below.
            dead = {self._pid} & self._exit_codes.keys() or {one.pid for one in tree if _is(one, psutil.STATUS_ZOMBIE)}
        finally:
            with contextlib.suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
            processes.kill_all(lambda: processes.descendants(self._scratch), self._reap)
        report = self._report
        if not report.status:
            self._signs.ended |= {pid: self._exit_codes.get(pid, 0) for pid in dead}
        if report.peak_memory_mb > self._request.memory_mb:
            report.status, report.detail = "memory", ""
            report.message = f"used {report.peak_memory_mb:.0f} MB, over the limit of {self._request.memory_mb} MB"
        elif not report.status:
            report.status, report.message = ending
        elif report.status == "ok" and (ending[0] == "timeout" or self._exit_codes.get(self._pid)):
            report.message = ending[1]
        log = self._log.decode(errors="replace")
        report.disturbed = self._signs.disturbance(report, self._pid, self._request.budget, log)
        with contextlib.suppress(OSError):  # The disk may be full.
            self._write_log()
        return report

    def _follow(self, harness: int, announce: Callable[[str], None]) -> tuple[str, str]:
        """Waits until the job ends or breaks a limit. Returns the status and message to use if it told none."""
        while self._report.peak_memory_mb <= self._request.memory_mb:
            limit, now = self._request.deadlines[self._phase], self._clock.now()
            if self._phase == "wait" and not Path(self._request.folder, TEST_ROWS).exists():
                # The harness has yet to write the test rows, and may be stopped, as by Ctrl-Z.
                self._since = now
            if now - self._since > limit:
                self._log_stack(announce)
                return "timeout", f"killed after {limit:g} s in {PHASES[self._phase]}"
            self._reap()
            exit_code = self._exit_codes.get(self._pid)
            # The pipe of events closes as the job ends, a moment before it can be reaped.
            patience = 0 if exit_code is not None else 0.05 if self._events in self._open else 0.001
            paused, ready = self._clock.paused, select.select([harness, *self._open], [], [], patience)[0]
            if harness in ready:
                raise Abandoned
            for pipe in ready:
                self._read(pipe, announce)
            self._placed_pauses = paused
            if exit_code is not None and self._events not in ready:
                return "error", f"{_death(exit_code)} in {PHASES[self._phase]}"
            if self._clock.now() >= self._next_look:
                self._look()
        return "memory", ""

    def _log_stack(self, announce: Callable[[str], None]) -> None:
        """Has the job print where it is stuck."""
        with contextlib.suppress(OSError):
            os.kill(self._pid, signal.SIGUSR1)
        sleep(0.05)
        if self._output in self._open and select.select([self._output], [], [], 0)[0]:
            self._read(self._output, announce)

    def _read(self, pipe: int, announce: Callable[[str], None]) -> None:
        data = os.read(pipe, 2**16)
        if not data:
            self._open.remove(pipe)
        elif pipe == self._output:
            self._log += data
            excess = max(0, len(self._log) - _LOG_HEAD - _LOG_TAIL)
            del self._log[_LOG_HEAD : _LOG_HEAD + excess]
            self._dropped += excess
        else:
            *lines, self._unread = (self._unread + data).split(b"\n")
            for event in map(json.loads, lines):
                self._take(event, announce)

    def _take(self, event: dict[str, Any], announce: Callable[[str], None]) -> None:
        match event:
            case {"access": access}:
                self.trace.append(access)
            case {"signalled": pid}:
                self._signs.signalled.add(pid)
            case {"ended": [pid, exit_code]}:
                if not self._report.status:
                    self._signs.ended[pid] = exit_code
            case _:
                if phase := event.pop("phase", None):
                    if "fit" in (phase, self._phase):
                        self._report.others_cpu = self._others_share()
                    self._enter(phase)
                    announce(phase)
                vars(self._report).update(event)

    def _enter(self, phase: str) -> None:
        now, seconds, paused = self._clock.now(), self._report.seconds, self._signs.paused
        seconds[self._phase] = seconds.get(self._phase, 0) + max(0, now - self._since)
        # In doubt a pause falls to the fit, whose clock may have run on before the warden heard of it.
        placed = self._clock.paused if self._phase in ("fit", phase) else self._placed_pauses
        paused[self._phase] = paused.get(self._phase, 0) + max(0, placed - sum(paused.values()))
        self._phase, self._since = phase, now

    def _others_share(self) -> float:
        """The share of the time of the job's cores that went to other programs since the last call."""
        cores, (then, before) = self._request.cores, self._counted
        now, others = self._clock.now(), processes.others_seconds(cores, self._tree.now())
        self._counted = now, others
        return min(1, max(0, others - before) / len(cores) / max(now - then, 0.01))

    def _look(self) -> None:
        began, report = process_time(), self._report
        tree = self._tree.now()
        report.peak_memory_mb = max(report.peak_memory_mb, processes.memory_mb(tree, report.peak_memory_mb))
        processes.pin(tree, self._request.cores)
        for process in (process for process in tree if process.pid != self._pid):
            with contextlib.suppress(psutil.Error):
                if process.name() not in report.programs:
                    report.programs.append(process.name())
        if self._stopped_seconds < _LONGEST_STOP and any(_is(process, psutil.STATUS_STOPPED) for process in tree):
            stood = self._clock.now() - self._last_look
            self._stopped_seconds += stood
            self._clock.excuse(stood)
        self._look_at_disk()
        # Looking uses the job's own cores, so it is held to about 2% of one.
        self._last_look = self._clock.now()
        self._next_look = self._last_look + min(1, max(0.1, 50 * (process_time() - began)))

    def _look_at_disk(self) -> None:
        """Notes the least free space, since a framework may delete a model it could not save and carry on."""
        self._signs.least_free = min(self._signs.least_free, shutil.disk_usage(self._scratch).free)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                # The kernel's own figure catches a peak that fell between two looks.
                self._report.peak_memory_mb = max(self._report.peak_memory_mb, usage.ru_maxrss / _MAXRSS_PER_MB)
                self._exit_codes[pid] = os.waitstatus_to_exitcode(status)

    def _write_log(self) -> None:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        Path(self._request.folder, LOG).write_bytes(self._log[:_LOG_HEAD] + gap + self._log[_LOG_HEAD:])


def _is(process: psutil.Process, status: str) -> bool:
    try:
        return bool(process.status() == status)
    except psutil.Error:
        return False


def _death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    return f"died of {next((each.name for each in signal.Signals if each == -exit_code), f'signal {-exit_code}')}"
