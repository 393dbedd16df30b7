"""Finds the stored results that still hold for a plan's jobs, and the reason why each other job must run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from harness.cache.contents import UNSTEADY
from harness.cache.provenance import Provenance
from harness.cache.store import FreshMarks, Record, Store
from harness.jobs.adapters import AdapterSpec
from harness.jobs.hosts import Host
from harness.jobs.plan import Job


@dataclass
class Reuse:
    #: The newest result that holds, for each job that has one.
    results: dict[Job, Record] = field(default_factory=dict)
    #: For each other job, why it has none.
    reasons: dict[Job, str] = field(default_factory=dict)


def find(jobs: Sequence[Job], store: Store, marks: FreshMarks, host: Host) -> Reuse:
    """The host must have prepared the jobs' adapters, and be able to run them."""
    attempts = {job: store.attempts(job.key) for job in jobs}
    changes = changes_since(((job, record) for job in jobs for record in attempts[job]), host)
    found = Reuse()
    for job in jobs:
        since = marks.since(job.lineage)
        current = [record for record in attempts[job] if record.finished >= since]
        if holding := [record for record in current if not changes[record]]:
            found.results[job] = holding[0]
        elif current:
            found.reasons[job] = str(changes[current[0]])
        else:
            found.reasons[job] = "a --fresh run replaced its results" if attempts[job] else _other_key(job, store)
    return found


def changes_since(results: Iterable[tuple[Job, Record]], host: Host) -> dict[Record, str | None]:
    """For each record, what is no longer as its job had it, or None."""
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
    """The files as one adapter's jobs in a run have found them, so that no row mixes two states of one."""

    def __init__(self, adapter: AdapterSpec) -> None:
        self._files = {adapter.location: adapter.source} if adapter.file else {}
        self._written: set[str] = set()

    def add(self, job: Provenance) -> str | None:
        """Names a file that this job found otherwise than the earlier ones did."""
        self._written.update(job.written_names())
        for name, state in job.files.items():
            counts = (
                state != UNSTEADY and not name.endswith("/") and name not in self._written and name not in job.named
            )
            if counts and self._files.setdefault(name, state) != state:
                return name
        return None


def _provenance(record: Record) -> Provenance:
    assert record.provenance, "A stored job has one."
    return record.provenance


def _other_key(job: Job, store: Store) -> str:
    last = store.last_like(job.label)
    changed = [name for name, value in job.terms.items() if last and last.terms.get(name) != value]
    return f"{' and '.join(changed)} changed" if changed else "no result yet"
