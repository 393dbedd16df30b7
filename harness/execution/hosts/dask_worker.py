"""What runs inside a Dask worker: the same slot and warden as on one machine."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Sequence

import distributed

from harness.cache.provenance import Provenance
from harness.data.task import Task
from harness.execution import resources
from harness.execution.bundle import AdapterBundle
from harness.execution.hosts.host import Assignment
from harness.execution.options import JobOptions
from harness.execution.runtime import AdapterRuntime
from harness.execution.scratch import Scratch
from harness.execution.slot import Limits, Outcome, Slot, Stopped
from harness.worker.protocol import JobStatus


@contextlib.contextmanager
def _unpacked(bundle: AdapterBundle, build: bool = True) -> Iterator[AdapterRuntime]:
    # Dask's nanny sets this. It would cost a small network 45% more CPU time than a local job takes.
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
    with contextlib.closing(Scratch()) as scratch:
        adapter, project = bundle.unpack(scratch.path)
        yield AdapterRuntime(adapter, build, project)


def capacity() -> tuple[int, int]:
    """This worker's cores and its memory in MB."""
    worker = distributed.get_worker()
    limit_mb = (worker.memory_manager.memory_limit or 0) // 2**20 or resources.memory_limit_mb()
    return min(worker.state.nthreads, resources.usable_cores()), min(limit_mb, resources.memory_limit_mb())


def obstacle(bundle: AdapterBundle, build: bool) -> JobStatus | None:
    with _unpacked(bundle, build) as runtime:
        return runtime.obstacle


def changes(bundle: AdapterBundle, jobs: Sequence[Provenance]) -> list[str | None]:
    with _unpacked(bundle, build=False) as runtime:
        obstacle = runtime.obstacle
        return [obstacle.message] * len(jobs) if obstacle else runtime.inputs.changes(jobs, written=())


def probe(bundle: AdapterBundle, limits: Limits, options: JobOptions) -> JobStatus:
    with _unpacked(bundle) as runtime, _slot(options) as slot:
        return runtime.probe(slot, limits)


def attempt(bundle: AdapterBundle, task: Task, job: Assignment, options: JobOptions) -> Outcome:
    with _unpacked(bundle) as runtime, _slot(options) as slot:
        return runtime.attempt(slot, job.limits, job.data(task))


@contextlib.contextmanager
def _slot(options: JobOptions) -> Iterator[Slot]:
    """Opens a slot that stops its job once nobody waits for it, as when the client or the scheduler is lost."""
    worker = distributed.get_worker()
    key, ended = worker.get_current_task(), threading.Event()

    def wanted() -> bool:
        state = getattr(worker.state.tasks.get(key), "state", None)
        return state == "executing" and worker.status.name in ("running", "paused")

    def guard(slot: Slot) -> None:
        while not ended.wait(0.5) and wanted():
            pass
        slot.stop()

    with Slot(resources.allocate(1, options.cores, options.memory)[0]) as slot:
        # Other workers on this machine have jobs too.
        while not slot.claim_cores():
            if not wanted():
                raise Stopped
            time.sleep(0.2)
        threading.Thread(target=guard, args=[slot], daemon=True).start()
        try:
            yield slot
        finally:
            ended.set()
