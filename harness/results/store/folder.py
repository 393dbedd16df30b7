"""Reads and writes a run's `run.json` and `scores.csv`, and finds the runs under `results`."""

import contextlib
import csv
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import pandas as pd

from harness import atomic
from harness.errors import UserError
from harness.results.store import migrations
from harness.results.store.job_folder import JOBS, JobFolder
from harness.results.store.schema import FORMAT, JobRow, ProvenanceInfo, RunInfo
from harness.results.store.terms import Terms
from harness.scoring import jackknife
from harness.tables.writing import to_csv, unguard
from harness.text import command, notice

RESULTS = Path("results")
#: The files of a run that are committed.
TABLES = ("run.json", "scores.csv", "leaderboard.md")
_LAST_USED = Path(JOBS, ".last-used")


class PlannedRow(NamedTuple):
    """What a run has of one adapter on one dataset at one budget, once it is finished."""

    repeats: Collection[int]
    terms: Terms
    #: The budget that names the table which the row is ranked in. Only in a join can that be another than its own.
    table: float


class Origin(NamedTuple):
    """The run that a job was made or imported in, and the job under its names there."""

    run: "StoredRun"
    job: JobRow


@dataclass(frozen=True, eq=False)
class Join:
    """What a joined run keeps of its parts."""

    parts: Mapping[str, "StoredRun"]
    rows: Mapping[tuple[str, float, str], PlannedRow]
    #: By each job's key in the join.
    origins: Mapping[tuple[str, str, float, int], Origin]
    #: What was renamed, kept apart or counted once.
    notes: list[str]
    elo_anchor: str


@dataclass(frozen=True, eq=False, repr=False)
class StoredRun:
    #: Of a join, the first part's.
    folder: Path
    meta: RunInfo
    jobs: list[JobRow]
    joined: Join | None = None

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder = Path(folder)
        if not (folder / "run.json").is_file():
            raise UserError(f"{folder} is not a run's folder: it has no run.json. {describe_runs()}")
        meta = read_info(folder)
        return cls(folder, meta, _read_jobs(folder / "scores.csv", meta))

    def save(self) -> None:
        if self.joined:
            raise UserError("A join of runs cannot be saved. Name its runs again to get it back.")
        # In this order, a kill between two files leaves no row that run.json cannot explain.
        info = json.dumps(msgspec.to_builtins(self.meta), indent=1, ensure_ascii=False)
        atomic.write(self.folder / "run.json", info + "\n")
        table = self.table()
        table["budget"] = [int(one) if one % 1 == 0 else one for one in table["budget"]]
        atomic.write(self.folder / "scores.csv", to_csv(table))

    def table(self) -> pd.DataFrame:
        """The jobs in the columns of `scores.csv`."""
        rows = [msgspec.structs.asdict(job) | job.scores | {"status": job.status.value} for job in self.jobs]
        columns = _columns(self.meta)
        return pd.DataFrame(rows, columns=list(columns)).astype(columns)

    @property
    def parts(self) -> list["StoredRun"]:
        """The runs that were joined into this one, or else the run itself."""
        return list(self.joined.parts.values()) if self.joined else [self]

    @property
    def is_plain(self) -> bool:
        """Whether it was made by `run` alone, and is neither imported nor joined."""
        return not self.joined and not self.meta.imported

    @property
    def elo_anchor(self) -> str:
        """The adapter whose Elo is 1000, or "" for the median one."""
        record = self.joined or self.meta.imported
        return record.elo_anchor if record else ""

    @cached_property
    def rows(self) -> Mapping[tuple[str, float, str], PlannedRow]:
        """Each row of the leaderboard, by dataset, budget and adapter."""
        if self.joined:
            return self.joined.rows
        if self.meta.imported:
            return self._imported_rows(self.meta.imported.fingerprint, self.meta.imported.source)
        cores, processor = self.meta.settings.cores, " or ".join(self.meta.processors)
        terms = {budget: Terms(budget, cores, processor, run=self.name) for budget in self.meta.settings.budget}
        planned = self.meta.planned_repeats()
        return {row: PlannedRow(range(count), terms[row[1]], row[1]) for row, count in planned.items()}

    @property
    def name(self) -> str:
        return " + ".join(self.joined.parts) if self.joined else self.folder.resolve().name

    def _imported_rows(self, publication: str, source: str) -> dict[tuple[str, float, str], PlannedRow]:
        """An adapter has a row on each dataset of its budget. That has no repeats where the file has no result."""
        repeats, machines, name = defaultdict[tuple[str, float, str], set[int]](set), {}, self.name
        usual: dict[tuple[float, str], str] = {}
        for job in self.jobs:
            repeats[job.row].add(job.repeat)
            machines[job.row] = usual[job.budget, job.adapter] = job.provenance
        tables, rows = {row[:2] for row in repeats}, {}
        for row in itertools.product(self.meta.datasets, self.meta.settings.budget, self.meta.adapters):
            if row[:2] in tables and row[1:] in usual:
                machine = self.meta.provenance.get(machines.get(row, usual[row[1:]]))
                facts = (row[1], machine.cores, machine.processor) if machine else (row[1], 0, "")
                terms = Terms(*facts, "" if all(facts) else publication, name, source)
                rows[row] = PlannedRow(repeats.get(row, ()), terms, row[1])
        return rows

    @cached_property
    def planned(self) -> int:
        """The number of jobs that the run has once it is finished."""
        # A row that has stopped keeps any later jobs that were finished already.
        later = sum(job.repeat not in self.rows[job.row].repeats for job in self.jobs)
        return sum(len(row.repeats) for row in self.rows.values()) + later

    @property
    def finished(self) -> bool:
        return len(self.jobs) >= self.planned

    def folder_of(self, job: JobRow) -> JobFolder:
        return JobFolder(self.origin(job).run.folder, job.job)

    def origin(self, job: JobRow) -> Origin:
        return self.joined.origins[job.key] if self.joined else Origin(self, job)

    def jobs_of(self, adapter: str) -> list[JobRow]:
        return [job for job in self.jobs if job.adapter == adapter]

    def provenances(self, jobs: Iterable[JobRow]) -> list[ProvenanceInfo]:
        """The distinct provenances of these jobs. A job that never ran has none."""
        return [self.meta.provenance[key] for key in dict.fromkeys(job.provenance for job in jobs) if key]

    def versions(self, jobs: Iterable[JobRow]) -> dict[str, list[str]]:
        """The processors, and the versions of Python, Java and each package, that these jobs ran with."""
        seen = defaultdict[str, set[str]](set)
        for one in self.provenances(jobs):
            machine = {"processor": one.processor, "Python": one.python, "Java": one.java}
            for name, version in (machine | one.packages).items():
                seen[name] |= {version} if version else set()
        return {name: sorted(each) for name, each in sorted(seen.items()) if each}


def read_info(folder: Path) -> RunInfo:
    path = folder / "run.json"
    try:
        info = json.loads(path.read_bytes())
        if info["format"] > FORMAT:
            raise UserError(
                f"{path} has results format {info['format']}, and this harness reads up to {FORMAT}. "
                "Upgrade the harness."
            )
        return msgspec.convert(migrations.info_from_format_1(info) if info["format"] == 1 else info, RunInfo)
    except KeyError as error:
        raise _damaged(path, f"it lacks {error}") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise _damaged(path, str(error)) from None


def runs(root: Path = RESULTS) -> list[Path]:
    return sorted(path.parent for path in root.glob("*/run.json"))


def describe_runs() -> str:
    found = runs()
    return f"Runs here: {', '.join(map(str, found))}." if found else "There is no run under results/ here."


def latest() -> Path:
    """The run that a command last used here. Failing that, as in a fresh clone, the one that started last."""
    if not (found := runs()):
        raise UserError(f"{describe_runs()} Make one with `{command('run')}`, or name its folder.")
    if used := [folder for folder in found if _used_at(folder)]:
        return max(used, key=_used_at)
    newest = max(found, key=last_used)
    if len(found) > 1:
        notice(f"No run was made here, so this is {newest}, which started last. {describe_runs()}")
    return newest


def mark_used(folder: Path) -> None:
    """Makes a run the latest one, unless it has no jobs, as in a fresh clone."""
    if (folder / JOBS).is_dir():
        (folder / _LAST_USED).write_text(repr(time.time()))


def last_used(folder: Path) -> tuple[float, str]:
    """Orders runs by the last command that used them here, and else by their start."""
    return (moment, "") if (moment := _used_at(folder)) else (0, read_info(folder).started)


def _used_at(folder: Path) -> float:
    """When a command last used the run here, or 0 if none has."""
    with contextlib.suppress(OSError, ValueError):
        return float((folder / _LAST_USED).read_text())
    return 0


def _columns(meta: RunInfo) -> dict[str, type]:
    """The columns of `scores.csv` in their order, each with its type."""
    columns: dict[str, type] = {}
    for name, kind in JobRow.__annotations__.items():
        columns |= dict.fromkeys(meta.metrics, float) if name == "scores" else {name: str if name == "status" else kind}
    return columns


def _read_jobs(path: Path, meta: RunInfo) -> list[JobRow]:
    jobs: dict[object, JobRow] = {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *lines = list(csv.reader(file)) or [[]]
    except (OSError, ValueError, csv.Error) as error:
        raise _damaged(path, str(error)) from None
    if lacking := [name for name in _columns(meta) if name not in (*header, *migrations.COLUMNS_SINCE_FORMAT_2)]:
        raise _damaged(path, f"it lacks the column {lacking[0]}")
    for number, line in enumerate(filter(None, lines), 2):
        cells = {name: unguard(cell) for name, cell in zip(header, line, strict=False) if cell}
        try:
            job = msgspec.convert(cells, JobRow, strict=False)
            known = meta.datasets[job.dataset].metrics if _is_planned(job, meta) else None
            job.scores = {name: float(cells[name]) for name in known or () if name in cells}
            jackknife.from_text(job.jackknife)
        except ValueError as error:
            raise _damaged(path, f"in row {number}, {error}") from None
        faults = {
            "a job that run.json does not know": known is None,
            "a job that an earlier row has too": job.key in jobs,
            "too few cells": len(line) < len(header),
            "no score": job.ok and not job.scores,
        }
        for fault in filter(faults.get, faults):
            raise _damaged(path, f"row {number} has {fault}")
        if "disturbed" not in header:
            migrations.mark_crowded_in_format_1(job)
        jobs[job.key] = job
    return list(jobs.values())


def _is_planned(job: JobRow, meta: RunInfo) -> bool:
    named = job.dataset in meta.datasets and job.adapter in meta.adapters and job.budget in meta.settings.budget
    repeats = len(meta.datasets[job.dataset].splits) if named else 0
    return 0 <= job.repeat < repeats and (not job.provenance or job.provenance in meta.provenance)


def _damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path} is damaged: {cause}. Restore it from git, or delete it and repeat the run's command.")
