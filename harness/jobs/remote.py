"""What runs inside a Dask worker: the same slot and warden as on one machine."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import distributed

from harness import plugins
from harness.data.task import Task
from harness.errors import UserError
from harness.fingerprint import fingerprint, of_files
from harness.jobs import imports, resources
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Environment
from harness.jobs.installed import Attempt, Installed
from harness.jobs.plan import Repeat
from harness.jobs.provenance import worker_code
from harness.jobs.scratch import Scratch
from harness.jobs.settings import Settings
from harness.jobs.slot import Limits, Slot, Stopped
from harness.worker.protocol import Report
from harness.worker.trace import content_of


@dataclass(frozen=True, eq=False)
class Parcel:
    """An adapter with its file and the local modules that it imports, for a machine that shares no disk."""

    adapter: AdapterSpec
    files: dict[str, bytes]
    #: The sender's `harness_code`.
    harness: str

    @classmethod
    def of(cls, adapter: AdapterSpec) -> "Parcel":
        folder = Path(adapter.target).parent
        paths = imports.closure([adapter.file], folder)[0] if adapter.file else ()
        files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        return cls(adapter, files, harness_code())

    @contextlib.contextmanager
    def unpacked(self, build: bool = True) -> Iterator[Installed]:
        if self.harness != harness_code():
            raise UserError(
                "A worker has other harness code than this machine. Install the same on all, and restart them."
            )
        builtin = plugins.builtin_folder("adapters") / Path(self.adapter.target).name
        with contextlib.closing(Scratch()) as scratch:
            for name, content in self.files.items():
                (scratch.path / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch.path / name).write_bytes(content)
            here = builtin if content_of(builtin) == self.adapter.source else scratch.path / builtin.name
            yield Installed(dataclasses.replace(self.adapter, target=str(here)) if self.files else self.adapter, build)


def harness_code() -> str:
    package = Path(__file__).parent.parent
    adapters = plugins.builtin_folder("adapters")
    folders = [package / "jobs", package / "toolkit", adapters / "learners", adapters / "support"]
    return fingerprint(worker_code(), [of_files(folder.glob("*.py")) for folder in folders])


def capacity() -> tuple[int, int]:
    """This worker's cores and its memory in MB."""
    worker = distributed.get_worker()
    limit_mb = (worker.memory_manager.memory_limit or 0) // 2**20 or resources.memory_limit_mb()
    return min(worker.state.nthreads, resources.usable_cores()), min(limit_mb, resources.memory_limit_mb())


def environment(parcel: Parcel, build: bool) -> Environment | Report:
    with parcel.unpacked(build) as installed:
        return installed.environment


def probe(parcel: Parcel, limits: Limits, settings: Settings) -> Report:
    with parcel.unpacked() as installed, _slot(settings) as slot:
        return installed.probe(slot, limits)


def attempt(parcel: Parcel, task: Task, repeat: int, limits: Limits, settings: Settings) -> Attempt:
    with parcel.unpacked() as installed, _slot(settings) as slot:
        return installed.attempt(slot, limits, Repeat.of(task, repeat, settings).work())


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
