"""Finds finished jobs on disk by their keys, and adds new ones."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from harness import atomic
from harness.cache.provenance import Provenance
from harness.results.store.job_folder import JobFolder
from harness.scoring.metric import Truth
from harness.worker.protocol import JobStatus


@dataclass(frozen=True, eq=False)
class Record:
    """One attempt at a job."""

    #: Its folder's name, which is the same in every run that reuses it: `label-KEY-attempt`.
    id: str
    report: JobStatus
    #: None if nothing ran.
    provenance: Provenance | None
    #: The parts of its key, which tell how a later job differs.
    terms: dict[str, str]
    #: Stands for the run and the state of the code in which it was made.
    origin: str
    finished: float
    #: The status and message of each failed attempt before this one.
    earlier: list[str]


class Store:
    """The jobs of the run in `folder`, and those of the runs `others` that it may borrow."""

    def __init__(self, folder: Path, others: Iterable[Path]) -> None:
        self._run = folder.resolve()
        self._by_key: dict[str, dict[str, list[JobFolder]]] = defaultdict(lambda: defaultdict(list))
        self._by_label: dict[str, list[JobFolder]] = defaultdict(list)
        for run in dict.fromkeys([self._run, *(other.resolve() for other in others)]):
            for job in JobFolder.all_in(run):
                label, key, _ = job.name.rsplit("-", 2)
                self._by_key[key][job.name].append(job)
                self._by_label[label].append(job)

    def attempts(self, key: str) -> list[Record]:
        """The attempts with this key, the newest first. Damaged ones and other runs' disturbed ones are left out."""
        found = filter(None, map(_first_whole, self._by_key.get(key, {}).values()))
        usable = [one for one, folder in found if not one.report.disturbed or folder.run == self._run]
        return sorted(usable, key=lambda record: -record.finished)

    def last_like(self, label: str) -> Record | None:
        """The newest job of this dataset, adapter, budget and repeat, whatever its key."""
        found = _first_whole(sorted(self._by_label.get(label, []), key=lambda job: -job.path.stat().st_mtime))
        return found[0] if found else None

    def add(self, record: Record, predictions: np.ndarray | None, truth: Truth, blocks: np.ndarray, log: bytes) -> None:
        JobFolder(self._run, record.id).write(json.dumps(record, default=vars), predictions, truth, blocks, log)

    def adopt(self, record: Record) -> None:
        """Copies another run's job, so that either run can be deleted without harm to the other."""
        found = _first_whole(self._by_key[record.id.split("-")[-2]][record.id])
        if found and found[1].run != self._run:
            JobFolder(self._run, record.id).copy_from(found[1])


class FreshMarks:
    """Remembers when `--fresh` last began to replace each lineage of jobs, whose older jobs are never reused."""

    def __init__(self, results: Path) -> None:
        self._folder = results / ".fresh"

    def since(self, lineage: str) -> float:
        with contextlib.suppress(OSError, ValueError):
            return float((self._folder / lineage).read_text())
        return 0.0

    def mark(self, lineage: str, since: float) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        atomic.write(self._folder / ".gitignore", "*\n")
        atomic.write(self._folder / lineage, repr(since))


def _first_whole(folders: Iterable[JobFolder]) -> tuple[Record, JobFolder] | None:
    for folder in folders:
        with contextlib.suppress(msgspec.ValidationError):
            record = msgspec.convert(folder.record(), Record)
            if record.provenance and (record.report.status != "ok" or folder.predicted()):
                return record, folder
    return None
