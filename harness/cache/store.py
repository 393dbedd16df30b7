"""Finished jobs on disk: one folder each, under a run's `jobs`, which appears whole or not at all."""

import contextlib
import dataclasses
import io
import json
import shutil
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import files
from harness.cache.provenance import Provenance
from harness.worker.protocol import Report


@dataclass(frozen=True, eq=False)
class Record:
    """One attempt at a job."""

    #: Its folder's name, which is the same in every run that reuses it: `label-KEY-attempt`.
    id: str
    report: Report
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
        self._jobs = folder.resolve() / "jobs"
        self._by_key: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        self._by_label: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for run in dict.fromkeys([folder.resolve(), *(other.resolve() for other in others)]):
            for job in (run / "jobs").glob("[!.]*-*-*"):
                label, key, _ = job.name.rsplit("-", 2)
                self._by_key[key][job.name].append(job)
                self._by_label[label][job.name].append(job)

    def attempts(self, key: str) -> list[Record]:
        """The newest comes first. One that is damaged is passed over, and a disturbed one is never lent."""
        found = (self._first_whole(copies) for copies in self._by_key.get(key, {}).values())
        usable = [one for one, path in filter(None, found) if not one.report.disturbed or path.parent == self._jobs]
        return sorted(usable, key=lambda record: -record.finished)

    def last_like(self, label: str) -> Record | None:
        """The newest job of this dataset, adapter, budget and repeat, whatever its key."""
        attempts = sorted(self._by_label.get(label, {}).values(), key=lambda copies: -copies[0].stat().st_mtime)
        return next((found[0] for copies in attempts if (found := self._first_whole(copies))), None)

    def add(self, record: Record, predictions: np.ndarray | None, labels: np.ndarray, log: bytes) -> None:
        """The test rows' labels are kept with the predictions, so that curves can be drawn without the dataset."""
        partial = self._partial(record.id)
        partial.mkdir()
        if predictions is not None:
            for name, array in (("predictions", predictions), ("labels", labels.astype(np.int16))):
                buffer = io.BytesIO()
                np.save(buffer, array)
                files.write(partial / f"{name}.npy", buffer.getvalue())
        files.write(partial / "log.txt", log)
        files.write(partial / "job.json", json.dumps(record, default=vars))
        partial.rename(self._jobs / record.id)

    def adopt(self, record: Record) -> None:
        """Copies another run's job, so that either run can be deleted without harm to the other."""
        found = self._first_whole(self._by_key[record.id.split("-")[-2]][record.id])
        if found and found[1].parent != self._jobs:
            shutil.rmtree(self._jobs / record.id, ignore_errors=True)
            shutil.copytree(found[1], self._partial(record.id)).rename(self._jobs / record.id)

    def tidy(self) -> None:
        for partial in self._jobs.glob(".*.partial"):
            shutil.rmtree(partial, ignore_errors=True)

    def _partial(self, name: str) -> Path:
        return self._jobs / f".{name}.partial"

    @staticmethod
    def _first_whole(copies: list[Path]) -> tuple[Record, Path] | None:
        return next(((record, path) for path in copies if (record := _read(path))), None)


class FreshMarks:
    """When `--fresh` last began to replace each lineage of jobs. Its older jobs are never reused."""

    def __init__(self, results: Path) -> None:
        self._folder = results / ".fresh"

    def since(self, lineage: str) -> float:
        with contextlib.suppress(OSError, ValueError):
            return float((self._folder / lineage).read_text())
        return 0.0

    def mark(self, lineage: str, since: float) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        files.write(self._folder / ".gitignore", "*\n")
        files.write(self._folder / lineage, repr(since))


def _read(job: Path) -> Record | None:
    try:
        fields = json.loads((job / "job.json").read_bytes())
        record = Record(**fields)
        record = dataclasses.replace(
            record, report=Report(**fields["report"]), provenance=Provenance(**fields["provenance"])
        )
        if record.report.status == "ok":
            np.load(job / "predictions.npy", mmap_mode="r")
    except (OSError, ValueError, TypeError, KeyError, EOFError):
        return None
    return record
