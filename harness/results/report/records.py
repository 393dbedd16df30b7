"""The report's tables of facts: what was built, what failed, and what it all ran on."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from msgspec.structs import asdict

from harness.results.analysis.standings import Board
from harness.results.render.formats import Section
from harness.results.report import artifacts
from harness.results.report.history import Entry
from harness.results.store.folder import StoredRun
from harness.results.store.schema import FAILURES, JobRow, Status
from harness.text import counted

#: The most logs that are shown for one adapter on one dataset.
_LOGS = 5


@dataclass(frozen=True)
class Failure:
    job: JobRow
    #: The end of the log, or None with `absent` as the reason.
    log: str | None
    absent: str


def built(run: StoredRun, board: Board) -> Section:
    rows = []
    for job in (job for job in board.jobs if job.ok):
        told = artifacts.described(run.folder_of(job).description() or {"missing": job.missing})
        model, metric = told.pop("model", job.model), told.pop("metric", "")
        details = "; ".join(f"{name}: {text}" for name, text in told.items())
        if model or metric or details:
            rows.append([job.adapter, str(job.repeat), model, metric, details[:2000]])
    return Section(headers=["adapter", "repeat", "model", "optimised", "details"], rows=rows)


def failures(run: StoredRun, logs: bool) -> Iterator[Failure]:
    """The jobs that failed, now or before a retry, and the skipped ones of an adapter that ran on other splits."""
    for _, row in itertools.groupby(sorted(run.jobs, key=lambda job: job.key), lambda job: (job.dataset, job.adapter)):
        jobs, shown = list(row), 0
        statuses = (*FAILURES, Status.IMPUTED, *[Status.SKIPPED] * any(job.status != Status.SKIPPED for job in jobs))
        for job in (job for job in jobs if job.status in statuses or job.earlier_failures):
            if job.status not in FAILURES or _is_imported(run, job):
                yield Failure(job, None, "")
            elif not logs:
                yield Failure(job, None, "A log may quote the data, so only a report made with --logs shows it.")
            elif shown == _LOGS:
                yield Failure(job, None, f"Only the first {_LOGS} logs of an adapter on a dataset are shown.")
            else:
                log = artifacts.log_end(run.folder_of(job))
                shown += bool(log)
                yield Failure(job, log, "Its log is not here." if log is None else "Its log is empty.")


def provenance(run: StoredRun, entries: Sequence[Entry]) -> list[Section]:
    info = run.meta
    datasets = [
        [name, one.source, ", ".join(one.classes), one.labels, one.features] for name, one in info.datasets.items()
    ]
    adapters, users = [], dict[tuple[str, str], list[str]]()
    for name, one in info.adapters.items():
        adapters.append([name, ", ".join(f"{k}={v}" for k, v in one.parameters.items()), one.source])
        for part, seen in run.versions(run.jobs_of(name)).items():
            for version in seen:
                users.setdefault((part, version), []).append(name)
    versions = [
        [*part, "all adapters" if len(users[part]) == len(adapters) else ", ".join(users[part])]
        for part in sorted(users, key=lambda part: (part[0] not in ("processor", "Python", "Java"), part))
    ]
    runs = [[one.name, one.folder.resolve().name, one.meta.started] for one in entries]
    return [
        *(
            replace(_facts(part), title=f"Run {name}")
            for name, part in (run.joined.parts if run.joined else {}).items()
        ),
        *([] if run.joined else [_facts(run)]),
        Section("Datasets", headers=["dataset", "source", "classes", "labels", "features"], rows=datasets),
        Section("Adapters", headers=["adapter", "parameters", "code"], rows=adapters),
        Section("Versions", headers=["part", "version", "used by"], rows=versions),
        Section("Runs beside this one", headers=["name", "folder", "started"], rows=runs if len(runs) > 1 else []),
    ]


def gaps(run: StoredRun, datasets: Collection[str]) -> Iterator[str]:
    """Warns of what the report lacks, because the run is unfinished or the files of these datasets' jobs are gone."""
    if not run.finished:
        yield f"This run is unfinished: it has {len(run.jobs)} of {counted(run.planned, 'job')}."
    shown = (job for job in run.jobs if job.dataset in datasets and job.provenance and not _is_imported(run, job))
    ran = [(job, run.folder_of(job)) for job in shown]
    if absent := sum(folder.description() is None or (job.ok and not folder.predicted()) for job, folder in ran):
        yield (
            f"The files of {absent} of {counted(len(ran), 'job')} are missing or damaged. Git does not keep them. "
            "Their curves, thresholds, tuning trials, model details and logs are left out. The scores are complete."
        )


def _is_imported(run: StoredRun, job: JobRow) -> bool:
    return bool(run.origin(job).run.meta.imported)


def _facts(run: StoredRun) -> Section:
    """How one run was made, or where it was imported from."""
    info = run.meta
    if info.imported:
        facts = {"source": info.imported.source, "layout": info.imported.layout, "file": info.imported.fingerprint}
    else:
        commit = f"{info.commit}{', with uncommitted changes' if info.dirty else ''}" if info.commit else "none"
        facts = {"command": info.command, "started": info.started, "commit": commit}
        facts |= {
            name: "default" if one is None else artifacts.short(one) for name, one in asdict(info.settings).items()
        }
    return Section("Run", headers=["setting", "value"], rows=list(facts.items()))
