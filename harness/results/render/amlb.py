"""Writes a run as AMLB's `results.csv`, which its analysis notebooks and `import` read."""

import math
from typing import Any

import pandas as pd

from harness.results.store import amlb
from harness.results.store.folder import StoredRun
from harness.results.store.schema import JobRow, Status
from harness.tables.writing import to_csv

_COLUMNS = (
    *("id", "task", "framework", "constraint", "fold", "type", "result", "metric", "mode", "version", "params"),
    *("app_version", "utc", "duration", "training_duration", "predict_duration", "models_count", "seed", "info"),
)
_THEIR_NAMES = {own: theirs for theirs, own in amlb.METRICS.items()}


def render(run: StoredRun) -> str:
    """One row per job, but for those that were disturbed before they had a score, which are as good as not run."""
    places = {name: place for place, name in enumerate(run.meta.datasets)}
    jobs = sorted(run.jobs, key=lambda job: places[job.dataset])
    rows = [_row(run, job) for job in jobs if job.status != Status.DISTURBED]
    metrics = sorted(_THEIR_NAMES[name] for name in run.meta.metrics if name in _THEIR_NAMES)
    return to_csv(pd.DataFrame(rows, columns=[*_COLUMNS, *metrics, "constant_result", "processor"]))


def _row(run: StoredRun, job: JobRow) -> dict[str, Any]:
    info, adapter, terms = run.meta.datasets[job.dataset], run.meta.adapters[job.adapter], run.rows[job.row].terms
    sign, machine = info.main.direction, run.meta.provenance.get(job.provenance)
    told = f"{Status.DISTURBED}: {job.disturbed}" if job.disturbed else ""
    if not job.ok:
        told = f"{job.status}: {job.message}"
    elif info.metric not in job.scores:
        told = f"{Status.INVALID}: {job.message}"
    times = [time for time in (job.startup_seconds, job.fit_seconds, job.predict_seconds) if not math.isnan(time)]
    parameters = ", ".join(f"{name!r}: {value}" for name, value in adapter.parameters.items())
    return {
        "id": f"openml.org/t/{info.openml_task}" if info.openml_task else job.dataset,
        "task": job.dataset,
        "framework": job.adapter,
        "constraint": amlb.constraint(job.budget, terms.cores),
        "fold": job.repeat,
        "type": info.task,
        "result": sign * job.score(info.metric),
        "metric": "neg_" * (sign < 0) + _THEIR_NAMES.get(info.metric, info.metric),
        "mode": "imported" if terms.source else "local",
        "version": machine.packages.get(adapter.package or "", "") if machine else "",
        "params": f"{{{parameters}}}" if parameters else "",
        "app_version": "" if terms.source else "harness",
        "utc": "" if terms.source else run.origin(job).run.meta.started[:19],
        "duration": round(sum(times), 3) if times else math.nan,
        "training_duration": job.fit_seconds,
        "predict_duration": job.predict_seconds,
        "info": told,
        **{_THEIR_NAMES[name]: score for name, score in job.scores.items() if name in _THEIR_NAMES},
        "constant_result": sign * info.splits[job.repeat].constant.get(info.metric, math.nan),
        # In one file, the rows of two imports would pass for equals if neither named a processor.
        "processor": terms.processor or (f"unstated, in {terms.run}" if run.joined else ""),
    }
