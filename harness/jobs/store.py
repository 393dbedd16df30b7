"""Finished jobs on disk: one folder each, under a run's `jobs`, which appears whole or not at all."""

import dataclasses
import io
import json
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness import files
from harness.jobs.provenance import Provenance
from harness.worker.protocol import Report


@dataclass(frozen=True, eq=False)
class Record:
    """One attempt at a job."""

    #: Its folder's name, which is the same in every run that reuses it: `words-KEY-attempt`.
    id: str
    report: Report
    #: None if nothing ran.
    provenance: Provenance | None
    #: Stands for the run and the state of the code in which it was made.
    origin: str
    finished: float
    #: The status and message of each failed attempt before this one.
    earlier: list[str]


class Store:
    """The jobs of the run in `folder`, and those of the runs `others` that it may borrow."""

    def __init__(self, folder: Path, others: Iterable[Path]) -> None:
        self._jobs = folder / "jobs"
        self._attempts: dict[str, list[Path]] = defaultdict(list)
        for run in dict.fromkeys([folder.resolve(), *(other.resolve() for other in others)]):
            for job in (run / "jobs").glob("[!.]*-*-*"):
                self._attempts[job.name.split("-")[-2]].append(job)

    def attempts(self, key: str) -> Iterator[tuple[Record, Path]]:
        """The run's own come first, then the newest. One that is damaged is passed over, and so is run again."""
        found = [(record, path) for path in self._attempts.get(key, ()) if (record := _read(path))]
        own = self._jobs.resolve()
        yield from sorted(found, key=lambda pair: (pair[1].parent != own, -pair[0].finished))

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
        files.write(partial / "job.json", json.dumps(dataclasses.asdict(record)))
        partial.rename(self._jobs / record.id)

    def adopt(self, job: Path) -> None:
        """Copies another run's job, so that either run can be deleted without harm to the other."""
        if not _read(self._jobs / job.name):
            shutil.rmtree(self._jobs / job.name, ignore_errors=True)
            shutil.copytree(job, self._partial(job.name)).rename(self._jobs / job.name)

    def tidy(self) -> None:
        for partial in self._jobs.glob(".*.partial"):
            shutil.rmtree(partial, ignore_errors=True)

    def _partial(self, name: str) -> Path:
        return self._jobs / f".{name}.partial"


def _read(job: Path) -> Record | None:
    try:
        fields = json.loads((job / "job.json").read_bytes())
        record = Record(
            **fields | {"report": Report(**fields["report"]), "provenance": Provenance(**fields["provenance"])}
        )
        if record.report.status == "ok":
            np.load(job / "predictions.npy", mmap_mode="r")
    except (OSError, ValueError, TypeError, KeyError, EOFError):
        return None
    return record
