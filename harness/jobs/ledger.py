"""Keeps a run's tables up to date as its jobs finish."""

import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.cache.store import Record
from harness.fingerprint import fingerprint
from harness.jobs import grading
from harness.jobs.plan import Job, Repeat
from harness.jobs.settings import Settings
from harness.jobs.suite import Suite
from harness.jobs.usage import Usage
from harness.privacy import public_text, public_value
from harness.results import folder as results
from harness.scoring.metrics import Scores


def describe(settings: Settings, suite: Suite, usage: Usage) -> dict[str, Any]:
    """A run's `run.json`, before any split or job."""
    return {
        "format": results.FORMAT,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": suite.command,
        "commit": usage.tree and usage.tree.commit,
        "dirty": usage.is_dirty(),
        "code": [usage.tree.code] if usage.tree else [],
        "used": {},
        "data": usage.names(suite.data),
        "loaders": usage.names(filter(None, [*suite.loaders, suite.config])),
        "scoring": grading.code(),
        "settings": {
            **{name: getattr(settings, name) for name in ("grace", "repeats", "seed", "test_size", "split", "fresh")},
            "budget": list(settings.budget),
            "cores": settings.cores,
            "memory_mb": settings.memory,
            "jobs": settings.jobs,
        },
        "datasets": {
            task.name: {
                "source": public_text(task.source),
                "rows": len(task.y),
                "columns": task.X.shape[1],
                "classes": list(task.classes),
                "metric": task.metric,
                "simulated": task.truth is not None,
                "labels": task.labels_fingerprint,
                "features": task.features_fingerprint,
                "warnings": list(map(public_text, task.warnings)),
                "splits": [],
            }
            for task in suite.tasks
        },
        "adapters": {
            adapter.name: {
                "parameters": {name: repr(public_value(name, value)) for name, value in adapter.parameters.items()},
                "source": adapter.source,
                "package": adapter.package,
                "shipped": adapter.shipped,
                "builds": {build.package: build.label for build in adapter.builds if build.label},
            }
            for adapter in suite.adapters
        },
        "provenance": {},
    }


class Ledger:
    """May be used from several threads."""

    def __init__(self, folder: Path, info: dict[str, Any], repeats: Sequence[Repeat], usage: Usage) -> None:
        self._folder, self._info, self._usage = folder, info, usage
        #: A job of another origin is marked as reused.
        self.origin = fingerprint(folder.resolve().name, info["code"][:1], info["adapters"])
        self._rows: dict[Job, dict[str, Any]] = {}
        self._lock = threading.RLock()
        self._unsaved = False
        self._next_save = 0.0
        for repeat in repeats:
            splits = info["datasets"][repeat.task.name]["splits"]
            if repeat.fingerprint not in [known["fingerprint"] for known in splits[repeat.number : repeat.number + 1]]:
                splits[repeat.number :] = [grading.of_split(repeat)]

    def add(self, job: Job, record: Record) -> dict[str, Any]:
        report, description = record.report, record.report.description
        scores = grading.of_job(job.repeat, self._folder / "jobs" / record.id) if report.status == "ok" else Scores()
        seconds = {phase: round(value, 3) for phase, value in report.seconds.items()}
        summary = record.provenance.summary() | {"pinned": report.pinned} if record.provenance else None
        log = f" (log: jobs/{record.id}/log.txt)" if summary and report.status in results.FAILURES else ""
        missing = description.get("missing") or ""
        row = {
            "dataset": job.repeat.task.name,
            "adapter": job.adapter.name,
            "budget": job.limits.budget,
            "repeat": job.repeat.number,
            "status": results.DISTURBED if report.disturbed and report.status != "ok" else report.status,
            **scores.values,
            "fit_seconds": seconds.get("fit"),
            "predict_seconds": seconds.get("predict"),
            "peak_memory_mb": round(report.peak_memory_mb) or None,
            "message": _line("; ".join(filter(None, [report.message, scores.reason]))) + log,
            "startup_seconds": round(seconds["import"] + seconds.get("start", 0), 3) if seconds else None,
            "others_cpu": round(report.others_cpu, 2) if seconds else None,
            "reused": record.origin != self.origin,
            "earlier_failures": _line(" | ".join(record.earlier)),
            "model": _line(str(description.get("model", "")))[:200],
            "missing": _line(", ".join(map(str, missing)) if isinstance(missing, list) else str(missing)),
            "provenance": fingerprint(summary)[:8] if summary else "",
            "disturbed": report.disturbed,
            "job": record.id,
        }
        with self._lock:
            if record.provenance and summary:
                self._usage.add(job.adapter, record.provenance)
                self._info["provenance"][row["provenance"]] = summary
            self._rows[job], self._unsaved = row, True
        return row

    def run(self) -> results.Run:
        with self._lock:
            growing = {"used": self._usage.used, "provenance": self._info["provenance"]}
            info = self._info | {name: dict(sorted(entries.items())) for name, entries in growing.items()}
            return results.Run(self._folder, info, results.table(list(self._rows.values())))

    def save(self, when_due: bool = False) -> None:
        """The jobs' own folders are the record. The tables follow as often as fits into a tenth of the time."""
        with self._lock:
            began = time.monotonic()
            if self._unsaved and not (when_due and began < self._next_save):
                self.run().save()
                self._unsaved, self._next_save = False, began + 10 * (time.monotonic() - began)


def _line(text: str) -> str:
    return public_text(" ".join(text.split())).encode(errors="replace").decode()
