"""Holds one running job to its deadlines, cores and memory."""

import contextlib
import json
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from harness.worker import processes
from harness.worker.protocol import PHASES, Order, Report

_LOG_HEAD, _LOG_TAIL = 2**16, 2**18
_MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


class Abandoned(Exception):
    """The harness has ended, or wants no more of this job."""


class Watch:
    """Reads the job's events from the pipe `events`, and its output from the pipe `output`."""

    def __init__(self, order: Order, pid: int, events: int, output: int, scratch: Path, cores: list[int]) -> None:
        self._order, self._pid, self._scratch, self._cores = order, pid, scratch, cores
        self._events, self._output = events, output
        self._open = [events, output]
        self._unread = b""
        self._log, self._dropped = bytearray(), 0
        self._phase, self._since = "import", time.monotonic()
        self._next_look = self._since + 0.05
        self._exit_code: int | None = None
        self._report = Report(status="", pinned=processes.CAN_PIN)

    def run(self, harness: int, announce: Callable[[str], None]) -> Report:
        """Returns when the job has ended and none of its processes is left. `harness` is the pipe from the harness."""
        busy, own = processes.busy_seconds(self._cores), sum(os.times()[:4])
        try:
            ending = self._follow(harness, announce)
        finally:
            self._enter(self._phase)
            with contextlib.suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)
            processes.kill_all(lambda: processes.descendants(self._scratch), self._reap)
        report = self._report
        # Every process of the job has been reaped by now, and so counts among this one's children.
        others = processes.busy_seconds(self._cores) - busy - (sum(os.times()[:4]) - own)
        report.others_cpu = max(0, others) / len(self._cores) / sum(report.seconds.values())
        if report.peak_memory_mb > self._order.memory_mb:
            report.status = "memory"
            report.message = f"used {report.peak_memory_mb:.0f} MB, over the limit of {self._order.memory_mb} MB"
        elif not report.status:
            report.status, report.message = ending
        elif report.status == "ok" and (ending[0] == "timeout" or self._exit_code):
            report.message = ending[1]
        with contextlib.suppress(OSError):  # The harness looks for a full disk itself.
            self._write_log()
        return report

    def _follow(self, harness: int, announce: Callable[[str], None]) -> tuple[str, str]:
        """Returns the status and message that hold if the job has told none."""
        while self._report.peak_memory_mb <= self._order.memory_mb:
            limit = self._order.deadlines[self._phase]
            if time.monotonic() - self._since > limit:
                self._log_stack(announce)
                return "timeout", f"killed after {limit:g} s in {PHASES[self._phase]}"
            self._reap()
            # The pipe of events closes as the job ends, a moment before it can be reaped.
            patience = 0 if self._exit_code is not None else 0.05 if self._events in self._open else 0.001
            ready = select.select([harness, *self._open], [], [], patience)[0]
            if harness in ready:
                raise Abandoned
            for pipe in ready:
                self._read(pipe, announce)
            if self._exit_code is not None and self._events not in ready:
                return "error", f"{_death(self._exit_code)} in {PHASES[self._phase]}"
            if time.monotonic() >= self._next_look:
                self._look()
        return "memory", ""

    def _log_stack(self, announce: Callable[[str], None]) -> None:
        """Has the job print where it is stuck."""
        with contextlib.suppress(OSError):
            os.kill(self._pid, signal.SIGUSR1)
        time.sleep(0.05)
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
                if phase := event.pop("phase", None):
                    self._enter(phase)
                    announce(phase)
                vars(self._report).update(event)

    def _enter(self, phase: str) -> None:
        now, seconds = time.monotonic(), self._report.seconds
        seconds[self._phase] = seconds.get(self._phase, 0) + now - self._since
        self._phase, self._since = phase, now

    def _look(self) -> None:
        began, report = time.process_time(), self._report
        tree = processes.descendants(self._scratch)
        report.peak_memory_mb = max(report.peak_memory_mb, processes.memory_mb(tree, report.peak_memory_mb))
        processes.pin(tree, self._cores)
        for process in tree:
            with contextlib.suppress(psutil.Error):
                if process.name() not in report.programs:
                    report.programs.append(process.name())
        # Looking uses the job's own cores, so it is held to about 2% of one.
        self._next_look = time.monotonic() + min(1, max(0.1, 50 * (time.process_time() - began)))

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                # The kernel's own figure catches a peak that fell between two looks.
                self._report.peak_memory_mb = max(self._report.peak_memory_mb, usage.ru_maxrss / _MAXRSS_PER_MB)
                if pid == self._pid:
                    self._exit_code = os.waitstatus_to_exitcode(status)

    def _write_log(self) -> None:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        Path(self._order.folder, "log.txt").write_bytes(self._log[:_LOG_HEAD] + gap + self._log[_LOG_HEAD:])


def _death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"exited with status {exit_code}"
    return f"died of {next((each.name for each in signal.Signals if each == -exit_code), f'signal {-exit_code}')}"
