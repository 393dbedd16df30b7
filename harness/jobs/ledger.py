"""Scores finished jobs, and keeps a run's tables up to date."""

import contextlib
import dataclasses
import json
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from harness import files
from harness.data.task import Task
from harness.fingerprint import fingerprint, of_files
from harness.jobs.adapters import AdapterSpec
from harness.jobs.plan import Job, Repeat
from harness.jobs.settings import Settings
from harness.jobs.store import Record
from harness.results import folder as results
from harness.results.revisions import Code
from harness.scoring import metrics
from harness.text import without_paths


def describe(
    settings: Settings, tasks: Sequence[Task], adapters: Sequence[AdapterSpec], code: Code, command: str
) -> dict[str, Any]:
    """A run's `run.json`, before any split or job."""
    return {
        "format": results.FORMAT,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": without_paths(command),
        "commit": code.commit,
        "dirty": code.dirty,
        "code": list(code.fingerprints),
        "scoring": _scoring_code(),
        "settings": {
            **{name: getattr(settings, name) for name in ("grace", "repeats", "seed", "test_size", "split", "fresh")},
            "budget": list(settings.budget),
            "cores": settings.cores,
            "memory_mb": settings.memory,
            "jobs": settings.jobs,
        },
        "datasets": {
            task.name: {
                "source": without_paths(task.source),
                "rows": len(task.y),
                "columns": task.X.shape[1],
                "classes": list(task.classes),
                "metric": task.metric,
                "simulated": task.truth is not None,
                "labels": task.labels_fingerprint,
                "features": task.features_fingerprint,
                "warnings": list(map(without_paths, task.warnings)),
                "splits": [],
            }
            for task in tasks
        },
        "adapters": {
            adapter.name: {
                "parameters": {name: without_paths(repr(value)) for name, value in adapter.parameters.items()},
                "source": adapter.source,
                "package": adapter.package,
            }
            for adapter in adapters
        },
        "provenance": {},
    }


class Ledger:
    """May be used from several threads."""

    def __init__(self, folder: Path, info: dict[str, Any], repeats: Sequence[Repeat]) -> None:
        self._folder, self._info = folder, info
        #: A job of another origin is marked as reused.
        self.origin = fingerprint(folder.resolve().name, info["code"][:1], info["adapters"])
        self._rows: dict[Job, dict[str, Any]] = {}
        self._lock = threading.RLock()
        self._unsaved = False
        self._next_save = 0.0
        for repeat in repeats:
            splits = info["datasets"][repeat.task.name]["splits"]
            if repeat.fingerprint not in [known["fingerprint"] for known in splits[repeat.number : repeat.number + 1]]:
                splits[repeat.number :] = [_describe_split(repeat)]

    def add(self, job: Job, record: Record) -> dict[str, Any]:
        report, description = record.report, record.report.description
        scores = self._scores(job, record) if report.status == "ok" else metrics.Scores()
        seconds = {phase: round(value, 3) for phase, value in report.seconds.items()}
        summary = record.provenance.summary() | {"pinned": report.pinned} if record.provenance else None
        log = f" (log: jobs/{record.id}/log.txt)" if summary and report.status in results.FAILURES else ""
        missing = description.get("missing") or ""
        row = {
            "dataset": job.repeat.task.name,
            "adapter": job.adapter.name,
            "budget": job.limits.budget,
            "repeat": job.repeat.number,
            "status": report.status,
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
            "job": record.id,
        }
        with self._lock:
            if summary:
                self._info["provenance"][row["provenance"]] = summary
            self._rows[job], self._unsaved = row, True
        return row

    def run(self) -> results.Run:
        with self._lock:
            info = self._info | {"provenance": dict(sorted(self._info["provenance"].items()))}
            return results.Run(self._folder, info, results.table(list(self._rows.values())))

    def save(self, when_due: bool = False) -> None:
        """The jobs' own folders are the record. The tables follow as often as fits into a tenth of the time."""
        with self._lock:
            began = time.monotonic()
            if self._unsaved and not (when_due and began < self._next_save):
                self.run().save()
                self._unsaved, self._next_save = False, began + 10 * (time.monotonic() - began)

    def _scores(self, job: Job, record: Record) -> metrics.Scores:
        folder = self._folder / "jobs" / record.id
        kept = folder / f"scores-{_scoring_code()}.json"
        with contextlib.suppress(OSError, ValueError):
            return metrics.Scores(**json.loads(kept.read_bytes()))
        scores = _score(job.repeat, np.load(folder / "predictions.npy"))
        files.write(kept, json.dumps(dataclasses.asdict(scores)))
        return scores


@cache
def _scoring_code() -> str:
    return fingerprint(of_files([Path(__file__), Path(metrics.__file__)]), version("scikit-learn"))


def _score(repeat: Repeat, probabilities: np.ndarray) -> metrics.Scores:
    task, test = repeat.task, repeat.split.test
    return metrics.score(task.y[test], probabilities, _shares(repeat), None if task.lists is None else task.lists[test])


def _shares(repeat: Repeat) -> np.ndarray:
    return np.bincount(repeat.task.y[repeat.split.train]) / len(repeat.split.train)


def _describe_split(repeat: Repeat) -> dict[str, Any]:
    """With the score of a constant, which stands in for a failed job, and of a simulation's true probabilities."""
    split, truth = repeat.split, repeat.task.truth
    references = {"constant": np.tile(_shares(repeat), (len(split.test), 1))}
    if truth is not None:
        references["ceiling"] = np.column_stack([1 - truth[split.test], truth[split.test]])
    scores = {name: _score(repeat, probabilities).values for name, probabilities in references.items()}
    # What one more right call adds to kappa.
    step = round(1 / len(split.test) / float(1 - _shares(repeat) @ _shares(repeat)), 8)
    sizes = {"train": len(split.train), "test": len(split.test), "kappa_step": step}
    return {"fingerprint": repeat.fingerprint, **sizes, **scores}


def _line(text: str) -> str:
    return without_paths(" ".join(text.split())).encode(errors="replace").decode()
