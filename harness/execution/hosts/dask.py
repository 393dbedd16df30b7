"""Runs jobs on a Dask cluster.

Each job is sent to one named worker, since Dask would start one on each thread where a job needs several cores.
"""

import contextlib
import dataclasses
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import distributed

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.inputs import unlike_here
from harness.cache.project import Project
from harness.cache.provenance import Provenance
from harness.data.task import Task
from harness.errors import UserError
from harness.execution import resources
from harness.execution.bundle import AdapterBundle
from harness.execution.hosts import dask_worker
from harness.execution.hosts.host import Assignment, Host
from harness.execution.options import JobOptions
from harness.execution.slot import Limits, Outcome, Stopped
from harness.text import notice
from harness.worker.protocol import JobStatus


class _Lost(Exception):
    """The worker has gone."""


def _without_unused_columns(task: Task) -> Task:
    """The task without anything of its ids' values and its dropped columns, which no job gets and may be private."""
    return dataclasses.replace(task, id_values=task.id_values[[]], header=task.original.seen_by(()).header)


class Cluster(Host):
    def __init__(self, scheduler: Any, options: JobOptions, jobs: int, build: bool) -> None:
        """Connects to the address `scheduler`. If that is a client instead, it is used and left open."""
        super().__init__()
        if jobs != 1:
            raise UserError("--jobs is for one machine. On a cluster, --cores decides how many jobs a worker takes.")
        self._client = scheduler if isinstance(scheduler, distributed.Client) else self._connect(str(scheduler))
        self._stopped, self._waiting, self._build = False, False, build
        self._bundles: dict[AdapterSpec, AdapterBundle] = {}
        self._projects: dict[AdapterSpec, Project] = {}
        #: What each adapter did not find on a worker as it is here.
        self._lacking: dict[tuple[AdapterSpec, str], JobStatus] = {}
        self._sent: dict[tuple[str, AdapterBundle | str], Any] = {}
        self._sending: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._capacities: dict[str, tuple[int, int]] = {}
        #: The workers on which each adapter could not start, as where Java is missing.
        self._unfit: dict[AdapterSpec, set[str]] = defaultdict(set)
        self.callback(self._sent.clear)

        while not (workers := self._workers()):
            self._client.wait_for_workers(1)
        self.cores = options.cores or min(cores for cores, _ in workers.values())
        each = [memory // (cores // self.cores) for cores, memory in workers.values() if cores >= self.cores]
        self.memory_mb = options.memory or resources.default_memory_mb(min(each, default=0))
        self._options = JobOptions(cores=self.cores, memory=self.memory_mb)
        if not self.lanes():
            cores, memory = max(workers.values())
            self.close()
            raise UserError(
                f"No worker has room for a job: the largest has {cores} core(s) and {memory} MB. "
                "Lower --cores or --memory, or start workers with more threads."
            )

    def lanes(self) -> list[tuple[str, int]]:
        self._lanes = [
            (worker, lane)
            for worker, (cores, memory) in self._workers().items()
            for lane in range(min(cores // self.cores, memory // max(1, self.memory_mb)))
        ]
        return self._lanes

    def prepare(self, adapter: AdapterSpec, project: Project) -> JobStatus | None:
        bundle = self._bundles[adapter] = AdapterBundle.of(adapter, project)
        if bundle.too_much:
            notice(f"{adapter.name}: too large or too many to send to the workers: {', '.join(bundle.too_much[:5])}")
        self._projects[adapter] = project
        found = list(self._on_each(dask_worker.obstacle, bundle, self._build))
        return found[0] if all(found) else None

    def changes(self, adapter: AdapterSpec, jobs: Sequence[Provenance], written: Collection[str]) -> list[str | None]:
        """Why each job no longer holds. It must hold on some worker, and match the user's files and variables here."""
        by_worker = list(self._on_each(dask_worker.changes, self._bundles[adapter], jobs))
        found = []
        for job, *there in zip(jobs, *by_worker, strict=True):
            here = unlike_here(job, adapter, self._projects[adapter])
            found.append(there[0] if all(there) else here and f"{here} changed")
        return found

    def probe(self, adapter: AdapterSpec, limits: Limits) -> JobStatus:
        report: JobStatus
        for report in self._on_each(dask_worker.probe, self._bundles[adapter], limits, self._options):
            if report.status != "skipped":
                break
        return report

    def suits(self, lane: tuple[str, int], adapter: AdapterSpec) -> bool:
        unfit = self._unfit[adapter]
        return lane[0] not in unfit or unfit.issuperset(dict(self._lanes))

    def attempt(
        self, lane: tuple[str, int], task: Task, job: Assignment, on_phase: Callable[[str], None]
    ) -> Outcome | None:
        if report := self._lacking.get((job.adapter, lane[0])):
            return Outcome(report)
        on_phase(f"on {lane[0]}")
        bundle = self._bundles[job.adapter]
        try:
            outcome: Outcome = self._call(lane[0], dask_worker.attempt, bundle, task, job, self._options)
        except _Lost:
            return None
        report = outcome.report
        if outcome.provenance and (what := unlike_here(outcome.provenance, job.adapter, self._projects[job.adapter])):
            report = JobStatus("error", f"{what} is not on its worker as it is on this machine")
            self._lacking[job.adapter, lane[0]] = report
            outcome = Outcome(report)
        cannot_start = not outcome.provenance or report.status == "skipped"
        if cannot_start and "fit" not in report.seconds and not report.disturbed:
            self._unfit[job.adapter].add(lane[0])
        return outcome

    def stop(self) -> None:
        self._stopped = True

    def _connect(self, address: str) -> Any:
        try:
            return self.enter_context(distributed.Client(address, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot reach a Dask scheduler at {address}: {error}") from None

    def _addresses(self) -> list[str]:
        try:
            if self._client.status == "running":
                return list(self._client.sync(self._client.scheduler.ncores, callback_timeout=30))
        except (OSError, CancelledError, RuntimeError, AttributeError):
            pass
        raise UserError("The Dask scheduler was lost. Finished jobs are kept: repeat the command once it is back.")

    def _workers(self) -> dict[str, tuple[int, int]]:
        """The cores and memory of each worker that is there now."""
        addresses = self._addresses()
        if not addresses and not self._waiting:
            notice("Waiting for a Dask worker")
        self._waiting = not addresses
        for address in set(addresses) - self._capacities.keys():
            with contextlib.suppress(_Lost):
                self._capacities[address] = self._call(address, dask_worker.capacity)
        return {address: self._capacities[address] for address in addresses if address in self._capacities}

    def _on_each(self, function: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
        """Calls the function on each worker and yields the answers, waiting until there is at least one."""
        answers = 0
        while not answers:
            self._client.wait_for_workers(1)
            for worker in dict(self.lanes()):
                with contextlib.suppress(_Lost):
                    yield self._call(worker, function, *arguments)
                    answers += 1
            time.sleep(0 if answers else 1)

    def _call(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        future = None
        try:
            held = [self._held_by(worker, one) if isinstance(one, AdapterBundle | Task) else one for one in arguments]
            future = self._client.submit(function, *held, workers=[worker], pure=False)
            while not self._stopped:
                with contextlib.suppress(TimeoutError):
                    return future.result(timeout=1)
                if worker not in self._addresses():
                    raise _Lost
            raise Stopped
        except (CancelledError, distributed.KilledWorker):
            self._addresses()
            raise _Lost from None
        except Exception as error:
            if isinstance(error, Stopped) and self._stopped:
                raise
            # A worker that is closing stops its job, and is still listed for a moment.
            if isinstance(error, Stopped) or worker not in self._addresses():
                raise _Lost from None
            raise
        finally:
            if future is not None:
                future.release()

    def _held_by(self, worker: str, value: AdapterBundle | Task) -> Any:
        """Sends a value to a worker once, under a key of its own so that Dask never drops it, and gives its future."""
        key = worker, value.name if isinstance(value, Task) else value
        with self._sending[worker]:
            if key not in self._sent or self._sent[key].status != "finished":
                value = _without_unused_columns(value) if isinstance(value, Task) else value
                (self._sent[key],) = self._client.scatter([value], workers=[worker], hash=False, timeout=10)
            return self._sent[key]
