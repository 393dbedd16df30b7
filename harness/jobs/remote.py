"""What runs inside a Dask worker: the same slot and warden as on one machine."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import distributed

from harness import plugins
from harness.cache.provenance import Provenance
from harness.data.task import Task
from harness.errors import UserError
from harness.fingerprint import of_files
from harness.jobs import builds, resources
from harness.jobs.bundle import AdapterBundle
from harness.jobs.installed import Attempt, Installed
from harness.jobs.plan import SplitRows
from harness.jobs.scratch import Scratch
from harness.jobs.settings import Settings
from harness.jobs.slot import Limits, Slot, Stopped
from harness.worker.protocol import Report


@dataclass(frozen=True, eq=False)
class Parcel:
    """An adapter's bundle, with what the worker must have as the client does."""

    bundle: AdapterBundle
    #: The client's `harness_code`.
    harness: str

    @contextlib.contextmanager
    def unpacked(self, build: bool = True) -> Iterator[Installed]:
        # Dask's nanny sets this. It would cost a small network 45% more CPU time than a local job takes.
        os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
        if self.harness != harness_code():
            raise UserError(
                "A worker has other harness code than this machine. Install the same on all, and restart them."
            )
        for one in (one for one in self.bundle.adapter.builds if one.identity and not one.fault):
            if builds.identify(one.requirement).identity != one.identity:
                raise UserError(f"A worker lacks {one.requirement} as it is here. Copy it, or use a git address.")
        with contextlib.closing(Scratch()) as scratch:
            adapter, project = self.bundle.unpack(scratch.path)
            yield Installed(adapter, build, project)


def harness_code() -> str:
    """A fingerprint of the harness's code, but for the adapters' own files, which travel."""
    package = Path(__file__).parent.parent
    folders = [package / name for name in ("cache", "data", "jobs", "toolkit", "worker")]
    folders += [package, *(plugins.builtin_folder("adapters") / name for name in ("learners", "support"))]
    return "".join(of_files(folder.glob("*.py")) for folder in folders)


def capacity() -> tuple[int, int]:
    """This worker's cores and its memory in MB."""
    worker = distributed.get_worker()
    limit_mb = (worker.memory_manager.memory_limit or 0) // 2**20 or resources.memory_limit_mb()
    return min(worker.state.nthreads, resources.usable_cores()), min(limit_mb, resources.memory_limit_mb())


def obstacle(parcel: Parcel, build: bool) -> Report | None:
    with parcel.unpacked(build) as installed:
        return installed.obstacle


def changes(parcel: Parcel, jobs: Sequence[Provenance]) -> list[str | None]:
    with parcel.unpacked(build=False) as installed:
        obstacle = installed.obstacle
        return [obstacle.message] * len(jobs) if obstacle else installed.changes(jobs, written=())


def probe(parcel: Parcel, limits: Limits, settings: Settings) -> Report:
    with parcel.unpacked() as installed, _slot(settings) as slot:
        return installed.probe(slot, limits)


def attempt(parcel: Parcel, task: Task, rows: SplitRows, limits: Limits, settings: Settings) -> Attempt:
    with parcel.unpacked() as installed, _slot(settings) as slot:
        return installed.attempt(slot, limits, rows.work(task))


@contextlib.contextmanager
def _slot(settings: Settings) -> Iterator[Slot]:
    """Stops its job once nobody waits for it, as when the client or the scheduler is lost."""
    worker = distributed.get_worker()
    key, ended = worker.get_current_task(), threading.Event()

    def wanted() -> bool:
        state = getattr(worker.state.tasks.get(key), "state", None)
        return state == "executing" and worker.status.name in ("running", "paused")

    def guard(slot: Slot) -> None:
        while not ended.wait(0.5) and wanted():
            pass
        slot.stop()

    with Slot(resources.shares(1, settings.cores, settings.memory)[0]) as slot:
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
