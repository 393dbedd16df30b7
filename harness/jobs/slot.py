"""Runs one job at a time on one share of the machine, through a warden."""

import contextlib
import dataclasses
import errno
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from harness.cache import variables
from harness.jobs import resources
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Interpreter
from harness.jobs.resources import Share
from harness.jobs.scratch import Scratch, sweep
from harness.text import notice
from harness.worker import boot, disturbance, handover
from harness.worker.protocol import MARKER, PHASES, Access, Order, Report

#: After a job that lost this share of its cores' time, the next looks for idler ones.
_BUSY_SHARE = 0.1


class Stopped(Exception):
    """The slot was closed under a running job."""


@dataclass(frozen=True)
class Limits:
    budget: float
    grace: float

    def deadlines(self) -> dict[str, float]:
        patience = 20 + 4 * self.grace
        longer = dict.fromkeys(("read", "wait", "predict"), self.budget + patience)
        return dict.fromkeys(PHASES, patience) | longer | {"fit": self.budget + self.grace}


@dataclass(frozen=True, eq=False)
class Work:
    training: handover.Training
    test: pd.DataFrame
    seed: int


@dataclass(frozen=True, eq=False)
class Outcome:
    report: Report
    predictions: np.ndarray | None = None
    log: bytes = b""
    trace: Sequence[Access] = ()

    def log_tail(self) -> str:
        return "\n".join(self.log.decode(errors="replace").splitlines()[-20:])


@dataclass(eq=False)
class Slot(contextlib.AbstractContextManager["Slot"]):
    """Keeps one warden for each interpreter that it is asked for."""

    share: Share
    _wardens: dict[Interpreter, "_Warden"] = field(default_factory=dict)
    _core_locks: dict[int, socket.socket] = field(default_factory=dict)
    _stopped: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(
        self,
        adapter: AdapterSpec,
        interpreter: Interpreter,
        limits: Limits,
        work: Work | None,
        on_phase: Callable[[str], None] = lambda phase: None,
    ) -> Outcome:
        """Without `work`, only builds the adapter and asks whether it can run."""
        warden = self._warden(interpreter)
        folder = Path(tempfile.mkdtemp(dir=warden.scratch.path))
        order = Order(
            folder=str(folder),
            target=adapter.target,
            parameters=repr(adapter.parameters),
            budget=limits.budget,
            seed=work.seed if work else 0,
            cores=list(self.share.cores),
            memory_mb=self.share.memory_mb,
            deadlines=limits.deadlines(),
            probe=work is None,
        )

        def follow(phase: str) -> None:
            if work and phase == "wait":
                handover.write_test(folder, work.test)
            on_phase(phase)

        try:
            if work:
                handover.write_training(folder, work.training)
            outcome = warden.run(order, follow) or self._lost(interpreter)
        except Exception as error:
            if self._stopped:
                raise Stopped from None
            if not disturbance.is_out_of_space(str(error)):
                raise
            self._drop(interpreter)
            outcome = Outcome(Report("error", "its rows could not be written", disturbed=disturbance.FULL_DISK))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        if shutil.disk_usage(tempfile.gettempdir()).free < disturbance.FULL_DISK_BYTES:
            # No further job could run either.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
        if outcome.report.others_cpu > _BUSY_SHARE and outcome.report.seconds.get("fit", 0) > 1:
            self._release_cores()
            self.claim_cores()
        return outcome

    def warm(self, interpreter: Interpreter) -> None:
        """Starts the warden now, so that it does its imports while something else goes on."""
        self._warden(interpreter)

    def claim_cores(self) -> bool:
        """Moves the share onto cores that no other job on this machine has, if there are enough."""
        self._core_locks = self._core_locks or resources.claim_cores(self.share)
        self.share = dataclasses.replace(self.share, cores=tuple(self._core_locks) or self.share.cores)
        return bool(self._core_locks)

    def stop(self) -> None:
        """Ends the running job. May be called from another thread."""
        with self._lock:
            self._stopped = True
            for warden in self._wardens.values():
                warden.dismiss()

    def __exit__(self, *exception: object) -> None:
        self.stop()
        while self._wardens:
            self._wardens.popitem()[1].close()
        self._release_cores()

    def _release_cores(self) -> None:
        while self._core_locks:
            self._core_locks.popitem()[1].close()

    def _warden(self, interpreter: Interpreter) -> "_Warden":
        with self._lock:
            if self._stopped:
                raise Stopped
            if interpreter not in self._wardens:
                if not self._wardens and not self.claim_cores():
                    notice("Another run is using these cores. Sharing them lowers the scores of timed adapters.")
                sweep()
                self._wardens[interpreter] = _Warden(interpreter, self.share)
            return self._wardens[interpreter]

    def _lost(self, interpreter: Interpreter) -> Outcome:
        exit_code, log = self._drop(interpreter)
        message = "the process that watched the job died"
        detail = ": ".join([message, *log.decode(errors="replace").splitlines()[-1:]])
        # A warden that is asked to end exits with 0, and one that fails by itself with 1.
        return Outcome(
            Report("error", message, detail, disturbed=disturbance.KILLED if exit_code <= 0 else ""), log=log
        )

    def _drop(self, interpreter: Interpreter) -> tuple[int, bytes]:
        """Ends a warden, and gives its exit code and its log."""
        with self._lock:
            if self._stopped:
                raise Stopped
            warden = self._wardens.pop(interpreter)
        log = _read(warden.log)
        return warden.close(), log


class _Warden:
    def __init__(self, interpreter: Interpreter, share: Share) -> None:
        self.scratch = Scratch()
        self.log = self.scratch.path / "warden.log"
        environment = os.environ | variables.for_jobs(len(share.cores)) | {MARKER: str(self.scratch.path)}
        with self.log.open("wb") as log:
            # A session of its own keeps Ctrl-C, and a kill of the harness's group, from ending it before its job.
            self._process = subprocess.Popen(
                [interpreter.executable, "-Pu", boot.__file__, self.scratch.path, *map(str, share.cores)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                text=True,
                start_new_session=True,
            )

    def run(self, order: Order, on_phase: Callable[[str], None]) -> Outcome | None:
        """None if the warden has died."""
        assert self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(dataclasses.asdict(order)), file=self._process.stdin, flush=True)
        for reply in map(json.loads, self._process.stdout):
            if "report" in reply:
                return _collect(order, Report(**reply["report"]), [Access(*fields) for fields in reply["trace"]])
            on_phase(reply["phase"])
        return None

    def dismiss(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def close(self) -> int:
        """Gives its exit code."""
        assert self._process.stdout
        self.dismiss()
        self._process.wait()
        self._process.stdout.close()
        self.scratch.close()
        return self._process.returncode


def _collect(order: Order, report: Report, trace: list[Access]) -> Outcome:
    folder = Path(order.folder)
    predictions = np.load(folder / "predictions.npy") if report.status == "ok" and not order.probe else None
    return Outcome(report, predictions, _read(folder / "log.txt"), trace)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
