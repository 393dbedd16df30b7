"""Finds the stored results that still hold for a plan's jobs, and the reason why each other job must run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.contents import UNSTEADY
from harness.cache.provenance import Provenance
from harness.cache.store import FreshMarks, Record, Store
from harness.execution.hosts.host import Host
from harness.results.store.folder import RESULTS
from harness.results.store.schema import FAILURES, Status
from harness.running.plan import Job
from harness.running.settings import Settings
from harness.text import notice
from harness.worker.protocol import JobStatus


@dataclass
class Partition:
    #: Why each adapter that cannot run here cannot.
    obstacles: dict[AdapterSpec, JobStatus | None]
    #: The newest result that holds, for each job that has one.
    finished: dict[Job, Record] = field(default_factory=dict)
    #: The jobs to run, in their order, each with the reason.
    pending: dict[Job, str] = field(default_factory=dict)
    #: The jobs without a result whose adapter cannot run.
    blocked: dict[Job, JobStatus] = field(default_factory=dict)


def partition_jobs(
    jobs: Sequence[Job],
    settings: Settings,
    fresh: bool,
    store: Store,
    host: Host,
    obstacles: dict[AdapterSpec, JobStatus | None],
) -> Partition:
    """Sorts the jobs into finished ones, those to run, and blocked ones. The host must have prepared their adapters."""
    found, marks = Partition(obstacles), FreshMarks(RESULTS)
    attempts, changes = _attempts([job for job in jobs if not obstacles[job.adapter]], store, host)
    missing, again = {}, {}
    for job in jobs:
        since = marks.since(job.lineage)
        current = [record for record in attempts.get(job, ()) if record.finished >= since]
        if record := next((record for record in current if not changes[record]), None):
            found.finished[job] = record
            if record.report.disturbed:
                again[job] = f"disturbed by {record.report.disturbed}"
            elif settings.retry_failed and record.report.status in FAILURES:
                again[job] = "--retry-failed"
        elif fresh or current:
            missing[job] = "--fresh" if fresh else str(changes[current[0]])
        else:
            missing[job] = "a --fresh run replaced its results" if attempts.get(job) else _other_key(job, store)
    wanted = {job: reason for job, reason in (missing | again).items() if job.repeat.wanted}

    for adapter, limits in {job.adapter: job.limits for job in wanted}.items():
        report = obstacles[adapter] or host.probe(adapter, limits)
        if report.status != Status.OK:
            notice(f"{adapter.name}: {report.status}: {report.full_message}")
        # A failure to load is left to the jobs, where it is a result with a log.
        if report.status == Status.SKIPPED:
            obstacles[adapter] = report
    for job, reason in wanted.items():
        if not (obstacle := obstacles[job.adapter]):
            found.pending[job] = reason
        elif job not in found.finished:
            found.blocked[job] = obstacle
    return found


def _attempts(
    jobs: Sequence[Job], store: Store, host: Host
) -> tuple[dict[Job, list[Record]], dict[Record, str | None]]:
    """Each job's attempts, the newest first, and what has changed since each.

    Other runs' attempts need not be read where they are older than one that holds.
    """
    attempts = {job: store.own(job.key) for job in jobs}
    changes = changes_since(((job, record) for job in jobs for record in attempts[job]), host)
    # The latest one usually holds, which spares reading the rest.
    for most in (1, None):
        for job, known in attempts.items():
            since = max((record.finished for record in known if not changes[record]), default=0)
            if not (since and most):
                found = [*known, *store.borrowable(job.key, known, since, most)]
                attempts[job] = sorted(found, key=lambda record: -record.finished)
        if sum(map(len, attempts.values())) > len(changes):
            changes = changes_since(((job, record) for job in jobs for record in attempts[job]), host)
    return attempts, changes


def changes_since(results: Iterable[tuple[Job, Record]], host: Host) -> dict[Record, str | None]:
    """Names, for each record, what has changed since its job ran. None means that it still holds."""
    records: dict[AdapterSpec, list[Record]] = defaultdict(list)
    for job, record in results:
        records[job.adapter].append(record)
    provenances = {adapter: [_provenance(record) for record in own] for adapter, own in records.items()}
    written = {path for own in provenances.values() for provenance in own for path in provenance.written}
    return {
        record: change
        for adapter, own in records.items()
        for record, change in zip(own, host.changes(adapter, provenances[adapter], written), strict=True)
    }


class RowState:
    """Tracks the files that one adapter's jobs read in a run, so that no row mixes two versions of a file."""

    def __init__(self, adapter: AdapterSpec) -> None:
        self._files = {adapter.location: adapter.source} if adapter.file else {}
        self._written: set[str] = set()

    def add(self, job: Provenance) -> str | None:
        """Notes a job's files, and names one that differs from what the earlier jobs read, if any."""
        self._written.update(job.written_names())
        for name, state in job.files.items():
            exempt = state == UNSTEADY or name.endswith("/") or name in self._written or name in job.named
            if not exempt and self._files.setdefault(name, state) != state:
                return name
        return None


def _provenance(record: Record) -> Provenance:
    assert record.provenance, "A stored job has one."
    return record.provenance


def _other_key(job: Job, store: Store) -> str:
    last = store.last_like(job.label)
    changed = [name for name, value in job.terms.items() if last and last.terms.get(name) != value]
    return f"{' and '.join(changed)} changed" if changed else "no result yet"
