"""Runs jobs on the local machine."""

from collections.abc import Callable, Collection, Sequence
from functools import cache

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.packages import PackageFiles
from harness.cache.project import Project
from harness.cache.provenance import Provenance
from harness.data.task import Task
from harness.execution import resources, scratch
from harness.execution.hosts.host import Assignment, Host
from harness.execution.options import JobOptions
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import Limits, Outcome, Slot
from harness.worker.protocol import JobStatus


class Machine(Host):
    def __init__(self, scheduler: None, options: JobOptions, jobs: int, build: bool) -> None:
        super().__init__()
        allocations = resources.allocate(jobs, options.cores, options.memory)
        self.cores, self.memory_mb, self._build = len(allocations[0].cores), allocations[0].memory_mb, build
        self._slots = [self.enter_context(Slot(allocation)) for allocation in allocations]
        self._runtimes: dict[AdapterSpec, AdapterRuntime] = {}
        self._packages = cache(PackageFiles)
        scratch.sweep()

    def lanes(self) -> list[Slot]:
        return self._slots

    def prepare(self, adapter: AdapterSpec, project: Project) -> JobStatus | None:
        self._runtimes[adapter] = AdapterRuntime(adapter, self._build, project, self._packages)
        return self._runtimes[adapter].obstacle

    def changes(self, adapter: AdapterSpec, jobs: Sequence[Provenance], written: Collection[str]) -> list[str | None]:
        return self._runtimes[adapter].inputs.changes(jobs, written)

    def probe(self, adapter: AdapterSpec, limits: Limits) -> JobStatus:
        for slot in self._slots:
            slot.warm(adapter, self._runtimes[adapter].interpreter)
        return self._runtimes[adapter].probe(self._slots[0], limits)

    def attempt(self, lane: Slot, task: Task, job: Assignment, on_phase: Callable[[str], None]) -> Outcome:
        return self._runtimes[job.adapter].attempt(lane, job.limits, job.data(task), on_phase)

    def stop(self) -> None:
        for slot in self._slots:
            slot.stop()
