"""Where a run's jobs run."""

import contextlib
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

from harness.cache.packages import PackageFiles
from harness.cache.project import Project
from harness.cache.provenance import Provenance
from harness.errors import UserError
from harness.jobs import resources, scratch
from harness.jobs.adapters import AdapterSpec
from harness.jobs.installed import Attempt, Installed
from harness.jobs.plan import Job
from harness.jobs.settings import Settings
from harness.jobs.slot import Limits, Slot
from harness.worker.protocol import Report


class Host(contextlib.ExitStack):
    #: What each job gets.
    cores: int
    memory_mb: int

    @abstractmethod
    def lanes(self) -> Sequence[Hashable]:
        """One for each job that can run at this moment beside the others."""

    @abstractmethod
    def prepare(self, adapter: AdapterSpec, project: Project) -> Report | None:
        """Comes before any other call about the adapter. Tells why it cannot run, if so."""

    @abstractmethod
    def changes(self, adapter: AdapterSpec, jobs: Sequence[Provenance], written: Collection[str]) -> list[str | None]:
        """As `Inputs.changes`."""

    @abstractmethod
    def probe(self, adapter: AdapterSpec, limits: Limits) -> Report:
        """As `Installed.probe`."""

    def suits(self, lane: Any, adapter: AdapterSpec) -> bool:
        """False if the adapter is known to lack something there that another lane may have."""
        return True

    @abstractmethod
    def attempt(self, lane: Any, job: Job, on_phase: Callable[[str], None]) -> Attempt | None:
        """Runs in the lane's own thread. None if the lane was lost, and with it the job."""

    @abstractmethod
    def stop(self) -> None:
        """Makes each running `attempt` raise `Stopped`."""


class Machine(Host):
    """Runs jobs on the local machine."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        shares = resources.shares(settings.jobs, settings.cores, settings.memory)
        self.cores, self.memory_mb = len(shares[0].cores), shares[0].memory_mb
        self._slots = [self.enter_context(Slot(share)) for share in shares]
        self._build = not settings.dry_run
        self._installed: dict[AdapterSpec, Installed] = {}
        self._packages = cache(lambda interpreter: PackageFiles(interpreter.search_path()))
        scratch.sweep()

    def lanes(self) -> list[Slot]:
        return self._slots

    def prepare(self, adapter: AdapterSpec, project: Project) -> Report | None:
        self._installed[adapter] = Installed(adapter, self._build, project, self._packages)
        return self._installed[adapter].obstacle

    def changes(self, adapter: AdapterSpec, jobs: Sequence[Provenance], written: Collection[str]) -> list[str | None]:
        return self._installed[adapter].changes(jobs, written)

    def probe(self, adapter: AdapterSpec, limits: Limits) -> Report:
        for slot in self._slots:
            slot.warm(self._installed[adapter].interpreter)
        return self._installed[adapter].probe(self._slots[0], limits)

    def attempt(self, lane: Slot, job: Job, on_phase: Callable[[str], None]) -> Attempt:
        return self._installed[job.adapter].attempt(lane, job.limits, job.repeat.rows().work(job.repeat.task), on_phase)

    def stop(self) -> None:
        for slot in self._slots:
            slot.stop()


def connect(scheduler: Any, settings: Settings) -> Host:
    """`scheduler` is a Dask scheduler's address, a Dask client, or None for this machine."""
    if scheduler is None:
        return Machine(settings)
    if not find_spec("distributed"):
        raise UserError(
            "--scheduler needs Dask. Install the harness with its dask extra, or `pip install distributed`."
        )
    from harness.jobs.cluster import Cluster

    return Cluster(scheduler, settings)
