"""Keeps a run's tables up to date as its jobs finish."""

import itertools
import math
import threading
import time
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from harness import atomic
from harness.cache.store import Record
from harness.fingerprint import fingerprint
from harness.privacy import public_text, public_value
from harness.results.analysis import settling
from harness.results.run import Run
from harness.results.store.job_folder import JobFolder
from harness.results.store.schema import FAILURES, FORMAT, AdapterInfo, JobRow, RunInfo, RunSettings, Status
from harness.running import grading
from harness.running.plan import Job
from harness.running.settings import Settings
from harness.running.suite import Suite
from harness.running.usage import Usage
from harness.scoring.metric import Scores

#: The tables are due so many seconds after they were last written, or later if writing them is slow.
_SAVE_SECONDS = 3


def describe(settings: Settings, suite: Suite, usage: Usage) -> RunInfo:
    """Builds a run's `run.json` as it is before any split or job."""
    return RunInfo(
        format=FORMAT,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=suite.command,
        commit=usage.tree.commit if usage.tree else None,
        dirty=usage.is_dirty(),
        code=[usage.tree.code] if usage.tree else [],
        used={},
        data=usage.names(suite.data),
        loaders=usage.names(suite.loaders),
        scoring=grading.code(),
        settings=msgspec.convert(vars(settings) | {"memory_mb": settings.memory, "repeats": 0}, RunSettings),
        datasets=suite.datasets,
        adapters={
            adapter.name: AdapterInfo(
                {name: repr(public_value(name, value)) for name, value in adapter.parameters.items()},
                adapter.source,
                adapter.package,
                adapter.shipped,
                {build.package: build.label for build in adapter.builds if build.label},
            )
            for adapter in suite.adapters
        },
        provenance={},
        unavailable=suite.unavailable,
    )


class RunWriter:
    """Turns finished jobs into rows, and saves the run. It may be used from several threads."""

    def __init__(self, folder: Path, meta: RunInfo, usage: Usage) -> None:
        self.folder, self._meta, self._usage = folder, meta, usage
        #: A job of another origin is marked as reused.
        self.origin = fingerprint(folder.resolve().name, meta.code[:1], msgspec.to_builtins(meta.adapters))
        self._rows: dict[Job, JobRow] = {}
        #: With `--settle`, how far each dataset and budget has got. An entry goes when one of its jobs is added.
        self._progress: dict[tuple[str, float], settling.Progress] = {}
        self._lock = threading.RLock()
        #: When the tables were last written, and the seconds that it took.
        self._unsaved, self._saved, self._saving = True, -math.inf, 0.0

    def add(self, job: Job, record: Record) -> JobRow:
        report, folder = record.report, JobFolder(self.folder, record.id)
        scores = self._scores(job, folder) if report.status == Status.OK else Scores()
        seconds = {phase: round(value, 3) for phase, value in report.seconds.items()}
        summary = record.provenance.summary(report.pinned) if record.provenance else None
        log = f" (log: {folder.log_path.relative_to(self.folder)})" if summary and report.status in FAILURES else ""
        missing = report.description.get("missing") or ""
        status = Status.INVALID if scores.failed else Status(report.status)
        weighted = self._meta.datasets[job.repeat.dataset].weighted
        row = JobRow(
            dataset=job.repeat.dataset,
            adapter=job.adapter.name,
            budget=job.limits.budget,
            repeat=job.repeat.number,
            status=Status.DISTURBED if report.disturbed and status != Status.OK else status,
            scores=scores.values,
            fit_seconds=seconds.get("fit", math.nan),
            predict_seconds=seconds.get("predict", math.nan),
            peak_memory_mb=round(report.peak_memory_mb) or math.nan,
            message=_line("; ".join(filter(None, [report.message, scores.reason]))) + log,
            startup_seconds=round(seconds.get("import", math.nan) + seconds.get("start", 0), 3),
            others_cpu=round(report.others_cpu, 2) if seconds else math.nan,
            reused=record.origin != self.origin,
            earlier_failures=_line(" | ".join(record.earlier)),
            model=_line(str(report.description.get("model", "")))[:200],
            missing=_line(", ".join(map(str, missing)) if isinstance(missing, list) else str(missing)),
            provenance=fingerprint(msgspec.to_builtins(summary))[:8] if summary else "",
            disturbed=report.disturbed,
            ignored_weights=weighted and status == Status.OK and not report.used_weights,
            job=record.id,
            jackknife=scores.jackknife,
        )
        with self._lock:
            if record.provenance and summary:
                self._usage.add(job.adapter, record.provenance)
                self._meta.provenance[row.provenance] = summary
            self._rows[job], self._unsaved = row, True
            self._progress.pop((row.dataset, row.budget), None)
        return row

    def awaits(self, job: Job) -> bool:
        """Whether the run needs this job now, or has a result of it that is to be replaced."""
        if not self._meta.settings.settle or job in self._rows:
            return True
        return (job.adapter.name, job.repeat.number) in self._settled(job.repeat.dataset, job.limits.budget).awaited

    def _settled(self, dataset: str, budget: float) -> settling.Progress:
        with self._lock:
            if (dataset, budget) not in self._progress:
                rows = (row for row in self._rows.values() if (row.dataset, row.budget) == (dataset, budget))
                self._progress[dataset, budget] = settling.replay(self._meta, dataset, budget, rows)
            return self._progress[dataset, budget]

    def run(self) -> Run:
        """A snapshot of the run with the rows that it has so far."""
        with self._lock:
            used, provenance = (dict(sorted(each.items())) for each in (self._usage.used, self._meta.provenance))
            boards = itertools.product(self._meta.datasets, self._meta.settings.budget)
            stops = [stop for board in boards if self._meta.settings.settle for stop in self._settled(*board).stops]
            meta = msgspec.structs.replace(self._meta, used=used, provenance=provenance, stops=stops)
            return Run(self.folder, meta, sorted(self._rows.values(), key=lambda row: row.key))

    def save_if_due(self, within: float = 0) -> None:
        """Writes the tables if they are due now or `within` so many seconds. Writing gets a tenth of the time."""
        if time.monotonic() + within >= self._saved + max(_SAVE_SECONDS, 9 * self._saving):
            self.save()

    def save(self) -> None:
        """Writes the tables, if they have changed."""
        with self._lock:
            began = time.monotonic()
            if self._unsaved:
                (run := self.run()).save()
                atomic.write(self.folder / "leaderboard.md", run.leaderboard(dataset="all" if run.finished else None))
                self._unsaved, self._saved = False, time.monotonic()
                self._saving = self._saved - began

    def _scores(self, job: Job, folder: JobFolder) -> Scores:
        """Scores the predictions in a job's folder, and keeps the scores there for the next command.

        A user's metric is called again by every command, since it can depend on anything.
        """
        metrics = self._meta.datasets[job.repeat.dataset].metrics.values()
        scoring = fingerprint(self._meta.scoring, [metric.definition for metric in metrics])
        if kept := folder.scores(scoring):
            return Scores(**kept)
        predicted, (task, split, _) = folder.predicted(), job.repeat.load()
        assert predicted, "A job that is ok has them."
        scores = grading.of_predictions(task, split, predicted[1])
        if not task.metric.behaviour:
            folder.keep_scores(scoring, asdict(scores))
        return scores


def _line(text: str) -> str:
    return public_text(" ".join(text.split())).encode(errors="replace").decode()
