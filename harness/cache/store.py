"""Finds finished jobs on disk by their keys, and adds new ones."""

import contextlib
import itertools
import json
import os
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from harness import atomic
from harness.cache.contents import COARSE_SECONDS
from harness.cache.provenance import Provenance
from harness.results.store.job_folder import JOBS, JobFolder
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

    def __init__(self, folder: Path, others: Iterable[Path], keys: Container[str]) -> None:
        """`keys` are all that it will be asked for."""
        self._run = folder.resolve()
        self._by_key: dict[str, list[tuple[Path, str]]] = defaultdict(list)
        self._by_label: dict[str, list[tuple[Path, str]]] = defaultdict(list)
        for run in dict.fromkeys([self._run, *(other.resolve() for other in others)]):
            for name in JobFolder.names_in(run):
                label, key, _ = name.rsplit("-", 2)
                self._by_label[label].append(job := (run, name))
                if key in keys:
                    self._by_key[key].append(job)
        #: Where each record was read from.
        self._folders: dict[Record, JobFolder] = {}

    def own(self, key: str) -> list[Record]:
        """This run's attempts with this key, but for damaged ones."""
        found = (self._first_whole([job]) for job in self._by_key.get(key, ()) if job[0] == self._run)
        return list(filter(None, found))

    def borrowable(self, key: str, known: Iterable[Record], since: float, most: int | None) -> list[Record]:
        """Other runs' whole and undisturbed attempts with this key, of the `most` that were last written to.

        Some that ended before `since` may be left out.
        """
        copies, own = defaultdict(list), {record.id for record in known}
        for run, name in self._by_key.get(key, ()):
            # A folder is written after its job ends, and its time is much quicker to read than its record.
            if name not in own and (not since or _written((run, name)) >= since - COARSE_SECONDS):
                copies[name].append((run, name))
        latest = sorted(copies.values(), key=lambda jobs: -_written(jobs[0]))[:most]
        return [one for one in map(self._first_whole, latest) if one and not one.report.disturbed]

    def last_like(self, label: str) -> Record | None:
        """The newest job of this dataset, adapter, budget and repeat, whatever its key."""
        return self._first_whole(sorted(self._by_label.get(label, []), key=_written, reverse=True))

    def add(self, record: Record, predictions: np.ndarray | None, truth: Truth, blocks: np.ndarray, log: bytes) -> None:
        JobFolder(self._run, record.id).write(json.dumps(record, default=vars), predictions, truth, blocks, log)

    def adopt(self, record: Record) -> None:
        """Copies another run's job, so that either run can be deleted without harm to the other."""
        if (found := self._folders[record]).run != self._run:
            JobFolder(self._run, record.id).copy_from(found)

    def _first_whole(self, jobs: Iterable[tuple[Path, str]]) -> Record | None:
        for folder in itertools.starmap(JobFolder, jobs):
            with contextlib.suppress(msgspec.ValidationError):
                record = msgspec.convert(folder.record(), Record)
                if record.provenance and (record.report.status != "ok" or folder.predicted()):
                    self._folders[record] = folder
                    return record
        return None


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


def _written(job: tuple[Path, str]) -> float:
    """When a run's job was last written to, or 0 if it has just been removed."""
    with contextlib.suppress(OSError):
        return os.path.getmtime(f"{job[0]}/{JOBS}/{job[1]}")  # noqa: PTH204
    return 0.0
