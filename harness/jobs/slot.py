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
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from harness.jobs import resources
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Interpreter
from harness.jobs.resources import Share
from harness.jobs.scratch import Scratch, sweep
from harness.text import notice
from harness.worker import boot, handover
from harness.worker.protocol import MARKER, PHASES, Order, Report

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")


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
    trace: str = ""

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
            cores=len(self.share.cores),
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
            report = warden.run(order, follow)
            if report is None:
                return self._lost(interpreter, folder)
            # A framework that cannot save a model may carry on without it. That says nothing about the framework.
            # One that says so may have deleted a half-written file since, or may mean another disk.
            if shutil.disk_usage(folder).free < (2**28 if os.strerror(errno.ENOSPC) in report.message else 2**20):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
            return _collect(folder, report, predicted=work is not None)
        except Exception:
            if self._stopped:
                raise Stopped from None
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)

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

    def _lost(self, interpreter: Interpreter, folder: Path) -> Outcome:
        with self._lock:
            if self._stopped:
                raise Stopped
            warden = self._wardens.pop(interpreter)
        log, trace = _read(warden.log), _read(folder / "trace.jsonl").decode()
        warden.close()
        cause = "".join(log.decode(errors="replace").splitlines()[-1:]) or "killed from outside"
        return Outcome(Report("error", f"the process that watched the job died: {cause}"), log=log, trace=trace)


class _Warden:
    def __init__(self, interpreter: Interpreter, share: Share) -> None:
        self.scratch = Scratch()
        self.log = self.scratch.path / "warden.log"
        threads = str(len(share.cores))
        environment = os.environ | {f"{pool}_NUM_THREADS": threads for pool in _THREAD_POOLS}
        environment |= {
            MARKER: str(self.scratch.path),
            "LOKY_MAX_CPU_COUNT": threads,
            "VECLIB_MAXIMUM_THREADS": threads,
            "DO_NOT_TRACK": "1",
            "MPLBACKEND": "agg",
            "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
            "PYTHONFAULTHANDLER": "1",
            "PYTHONHASHSEED": "0",
            "PYTHONPYCACHEPREFIX": "",
        }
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

    def run(self, order: Order, on_phase: Callable[[str], None]) -> Report | None:
        """None if the warden has died."""
        assert self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(dataclasses.asdict(order)), file=self._process.stdin, flush=True)
        for reply in map(json.loads, self._process.stdout):
            if "report" in reply:
                return Report(**reply["report"])
            on_phase(reply["phase"])
        return None

    def dismiss(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def close(self) -> None:
        assert self._process.stdout
        self.dismiss()
        self._process.wait()
        self._process.stdout.close()
        self.scratch.close()


def _collect(folder: Path, report: Report, predicted: bool) -> Outcome:
    predictions = np.load(folder / "predictions.npy") if predicted and report.status == "ok" else None
    return Outcome(report, predictions, _read(folder / "log.txt"), _read(folder / "trace.jsonl").decode())


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
