"""Runs one job at a time on one allocation of the machine, through a warden."""

import contextlib
import dataclasses
import errno
import os
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.environment import Interpreter
from harness.cache.provenance import Provenance
from harness.data.original import Original
from harness.data.rows import RowData
from harness.data.targets.target import Target
from harness.data.task import Task
from harness.execution import head_start, resources
from harness.execution.exchange import Exchange
from harness.execution.resources import Allocation
from harness.execution.scratch import sweep
from harness.execution.warden_process import WardenKind, WardenProcess
from harness.text import notice
from harness.worker import disturbance, handover
from harness.worker.protocol import LOG, PHASES, Access, JobRequest, JobStatus

#: After a job that lost this share of its cores' time, the next looks for idler ones.
_BUSY_SHARE = 0.1


class Stopped(Exception):
    """The slot was closed under a running job."""


@dataclass(frozen=True)
class Limits:
    """A job's seconds for its fit, and those past them before it is killed."""

    budget: float
    grace: float

    @classmethod
    def of(cls, budget: float, grace: float | None) -> "Limits":
        return cls(budget, max(10.0, budget / 10) if grace is None else grace)

    def deadlines(self) -> dict[str, float]:
        patience = 20 + 4 * self.grace
        longer = dict.fromkeys(("read", "save", "load", "wait", "predict"), self.budget + patience)
        return dict.fromkeys(PHASES, patience) | longer | {"fit": self.budget + self.grace}


@dataclass(frozen=True, eq=False)
class JobData:
    """Everything that an adapter receives, and the target that its predictions must suit."""

    training: RowData
    test: pd.DataFrame
    seed: int
    target: Target
    facts: handover.TaskFacts
    #: For an estimator, which gets the table as the user has it.
    original: Original | None = None
    #: An empty folder to save the fitted model in, or a saved model's folder to load it from.
    #: A job that loads one has no training rows.
    save: Path | None = None
    load: Path | None = None
    #: Takes the predictions for the last rows, and gives the next rows to predict, if any.
    further: Callable[[np.ndarray], pd.DataFrame | None] | None = None

    @classmethod
    def of(cls, task: Task, train: np.ndarray, groups: np.ndarray | None, test: pd.DataFrame, seed: int) -> "JobData":
        """`groups` are those that the split kept whole, for all of the task's rows."""
        training = dataclasses.replace(task.rows, groups=groups, copies=None, truth=None, folds=None).take(train)
        facts = handover.TaskFacts(task.target.kind, task.objective, task.roles, task.dates, task.origins)
        return cls(training, test, seed, task.target, facts, task.original)


@dataclass(frozen=True, eq=False)
class Outcome:
    report: JobStatus
    predictions: np.ndarray | None = None
    log: bytes = b""
    trace: Sequence[Access] = ()
    #: None if there is no result to keep, since the adapter never got to try or its trace was not asked for.
    provenance: Provenance | None = None
    #: A package that was changed meanwhile. Which of its versions the job had is then unknown.
    change: str | None = None

    def log_tail(self) -> str:
        return "\n".join(self.log.decode(errors="replace").splitlines()[-20:])


@dataclass(eq=False)
class Slot(contextlib.AbstractContextManager["Slot"]):
    """Runs one job at a time on an allocation, and keeps a warden of each kind that it is asked for."""

    allocation: Allocation
    #: Whether its jobs fit within a budget, and so get worse on shared cores.
    timed: bool = True
    _wardens: dict[WardenKind, WardenProcess] = field(default_factory=dict)
    _core_locks: dict[int, socket.socket] = field(default_factory=dict)
    _stopped: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def run(
        self,
        adapter: AdapterSpec,
        interpreter: Interpreter,
        limits: Limits,
        data: JobData | None,
        on_phase: Callable[[str], None] = lambda phase: None,
    ) -> Outcome:
        """Runs one job. Without `data`, it only builds the adapter and asks whether it can run."""
        warden = self._warden(kind := WardenKind.of(adapter.file, interpreter))
        folder = Path(tempfile.mkdtemp(dir=warden.scratch.path))
        request = JobRequest(
            folder=str(folder),
            target=adapter.target_in(folder, data.original if data else None),
            parameters=repr(adapter.parameters),
            budget=limits.budget,
            seed=data.seed if data else 0,
            cores=list(self.allocation.cores),
            memory_mb=self.allocation.memory_mb,
            deadlines=limits.deadlines(),
            probe=data is None,
            save=str((data and data.save) or ""),
            load=str((data and data.load) or ""),
            rounds=bool(data and data.further),
        )
        exchange = Exchange(folder, data.target, data.test, data.further) if data else None

        def follow(phase: str) -> None:
            if exchange and phase == "wait":
                exchange.hand_over()
            on_phase(phase)

        try:
            if data:
                head_start.discard()
                handover.write_training(folder, data.training, data.facts)
            ended = warden.run(request, follow)
            outcome = _collect(folder, exchange, *ended) if ended else self._lost(kind)
        except Exception as error:
            if self._stopped:
                raise Stopped from None
            if not disturbance.is_out_of_space(str(error)):
                raise
            self._drop(kind)
            outcome = Outcome(JobStatus("error", "its rows could not be written", disturbed=disturbance.FULL_DISK))
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        if shutil.disk_usage(tempfile.gettempdir()).free < disturbance.FULL_DISK_BYTES:
            # No further job could run either.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), tempfile.gettempdir())
        if outcome.report.others_cpu > _BUSY_SHARE and outcome.report.seconds.get("fit", 0) > 1:
            self.release_cores()
            self.claim_cores()
        return outcome

    def warm(self, adapter: AdapterSpec, interpreter: Interpreter) -> None:
        """Starts the warden now, so that it does its imports while something else goes on."""
        self._warden(WardenKind.of(adapter.file, interpreter))

    def claim_cores(self) -> bool:
        """Moves the allocation onto cores that no other job on this machine has, if there are enough."""
        self._core_locks = self._core_locks or resources.claim_cores(self.allocation)
        self.allocation = dataclasses.replace(self.allocation, cores=tuple(self._core_locks) or self.allocation.cores)
        return bool(self._core_locks)

    def release_cores(self) -> None:
        """Leaves the claimed cores to other runs."""
        while self._core_locks:
            self._core_locks.popitem()[1].close()

    def drop_outdated_wardens(self) -> None:
        """Ends the wardens that have died, or that would now be started with other variables or in another folder."""
        for kind in [kind for kind, warden in self._wardens.items() if not warden.is_as_new(kind, self.allocation)]:
            self._drop(kind)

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
        self.release_cores()

    def _warden(self, kind: WardenKind) -> WardenProcess:
        with self._lock:
            if self._stopped:
                raise Stopped
            if kind not in self._wardens:
                if not self._wardens and not self.claim_cores() and self.timed:
                    notice("Another run is using these cores. Sharing them lowers the scores of timed adapters.")
                sweep()
                self._wardens[kind] = head_start.take(kind, self.allocation) or WardenProcess(kind, self.allocation)
            return self._wardens[kind]

    def _lost(self, kind: WardenKind) -> Outcome:
        exit_code, log = self._drop(kind)
        message = "the process that watched the job died"
        detail = ": ".join([message, *log.decode(errors="replace").splitlines()[-1:]])
        # A warden that is asked to end exits with 0, and one that fails by itself with 1.
        return Outcome(
            JobStatus("error", message, detail, disturbed=disturbance.KILLED if exit_code <= 0 else ""), log=log
        )

    def _drop(self, kind: WardenKind) -> tuple[int, bytes]:
        """Ends a warden, and gives its exit code and its log."""
        with self._lock:
            if self._stopped:
                raise Stopped
            warden = self._wardens.pop(kind)
        log = _read(warden.log)
        return warden.close(), log


def _collect(folder: Path, exchange: Exchange | None, report: JobStatus, trace: list[Access]) -> Outcome:
    predictions, fault = exchange.predictions() if exchange and report.status == "ok" else (None, "")
    if fault:
        report = dataclasses.replace(report, status="invalid", message=fault, detail="")
    return Outcome(report, predictions, _read(folder / LOG), trace)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
