"""Turns a file of published results into a run."""

import dataclasses
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from harness.errors import UserError, naming, unknown
from harness.fingerprint import fingerprint, of_files
from harness.privacy import public_text
from harness.results.store import amlb, duplicates, published_datasets, tabarena
from harness.results.store.duplicates import Counted
from harness.results.store.folder import TABLES, StoredRun, read_info
from harness.results.store.published import Publication, Result, Table
from harness.results.store.schema import (
    FORMAT,
    AdapterInfo,
    DatasetInfo,
    ImportInfo,
    JobRow,
    ProvenanceInfo,
    RunInfo,
    RunSettings,
)
from harness.tables.columns import quoted
from harness.text import counted

#: The columns that each layout needs, and its reader.
_LAYOUTS: dict[tuple[str, ...], Callable[[Table], Publication]] = {
    amlb.NATIVE: amlb.read_native,
    amlb.TRIMMED: amlb.read_trimmed,
    tabarena.NEEDED: tabarena.read,
}


@dataclasses.dataclass(frozen=True)
class Stated:
    """What a user says about a file. The budget, cores and processor hold for the rows that do not say their own."""

    source: str = ""
    budget: float = 0
    cores: int = 0
    processor: str = ""
    #: Only the rows with this constraint are taken.
    constraint: str = ""
    encoding: str = ""


def imported(path: Path, folder: Path, stated: Stated) -> StoredRun:
    """The run, not yet saved. Refuses a folder that holds tables, unless they were imported from this very file."""
    table = Table.read(path, (*amlb.COLUMNS, *tabarena.COLUMNS), stated.encoding or None)
    _check_free(folder, content := of_files([path]))
    with naming(path.name):
        publication = _read(table)
        results = published_datasets.named(_completed(publication.results, stated))
        kept, notes = duplicates.resolve(results)
        datasets = published_datasets.describe([one.result for one in kept], publication, content)

    provenances = {_machine(one.result): _provenance(one.result) for one in kept}
    keys = {machine: fingerprint(msgspec.to_builtins(one))[:8] for machine, one in provenances.items()}
    jobs = [_job(one, datasets[one.result.dataset], keys[_machine(one.result)]) for one in kept]
    versions = defaultdict(set)
    for result, _ in kept:
        versions[result.adapter].add(result.version)
    cores = {one.cores for one in results}
    options = [f"--{name}={value}" for name, value in dataclasses.asdict(stated).items() if value]
    meta = RunInfo.without_code(
        format=FORMAT,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        command=public_text(shlex.join(["import", path.name, *options])),
        settings=RunSettings(
            grace=None,
            repeats=max(len(info.splits) for info in datasets.values()),
            seed=0,
            test_size=0,
            split="given",
            fresh=False,
            budget=sorted({job.budget for job in jobs}),
            cores=cores.pop() if len(cores) == 1 else 0,
            memory_mb=0,
        ),
        datasets=datasets,
        adapters={
            name: AdapterInfo({}, " ".join(["imported", *sorted(own - {""})]), "version", False, {})
            for name, own in versions.items()
        },
        provenance={keys[machine]: one for machine, one in provenances.items()},
        imported=ImportInfo(
            source=public_text(stated.source or path.name),
            layout=publication.layout,
            fingerprint=content,
            notes=[*publication.notes, *notes, *_gaps(jobs, datasets)],
            elo_anchor=publication.elo_anchor if publication.elo_anchor in versions else "",
        ),
    )
    return StoredRun(folder, meta, sorted(jobs, key=lambda job: job.key))


def _check_free(folder: Path, content: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give --out a new folder.")
    earlier = read_info(folder).imported if (folder / "run.json").exists() else None
    taken = [name for name in TABLES if (folder / name).exists()]
    if taken and not (earlier and earlier.fingerprint == content):
        raise UserError(f"{folder} already holds {taken[0]}. Give another --out, or remove it.")


def _read(table: Table) -> Publication:
    needed = min(_LAYOUTS, key=lambda needed: len(set(needed) - table.columns.keys()))
    if lacking := [name for name in needed if name not in table.columns]:
        layouts = "; or ".join(", ".join(columns) for columns in _LAYOUTS)
        raise UserError(f"It lacks {quoted(lacking)}. Results of AMLB or TabArena have the columns {layouts}.")
    if not table.lines:
        raise UserError("It has no rows.")
    return _LAYOUTS[needed](table)


def _completed(results: list[Result], stated: Stated) -> list[Result]:
    """The rows that are taken, with what the user stated, and with nothing private in their texts."""
    if stated.constraint:
        if stated.constraint not in (known := {one.constraint for one in results}):
            raise unknown("constraint", stated.constraint, known - {""})
        results = [one for one in results if one.constraint == stated.constraint]
    if len(vague := sorted({one.constraint for one in results if not one.budget})) > 1:
        raise UserError(
            f"The constraints {quoted(vague)} do not say their budgets, which may differ. Import each as a run of its "
            "own, with --constraint NAME and --budget SECONDS."
        )
    for name in ("budget", "cores", "processor"):
        own, given = {getattr(one, name) for one in results}, getattr(stated, name)
        if given and all(own) and own != {given}:
            shown = ", ".join(f"{one:g}" if name == "budget" else str(one) for one in sorted(own))
            raise UserError(f"Each row states its own {name} ({shown}). Leave out --{name}.")
    texts = {text for one in results for text in (one.message, one.version, one.parameters, one.processor)}
    public = {text: public_text(" ".join(text.split())) for text in (*texts, stated.processor)}
    return [
        dataclasses.replace(
            one,
            budget=float(one.budget or stated.budget),
            cores=one.cores or stated.cores,
            processor=public[one.processor or stated.processor],
            message=public[one.message],
            version=public[one.version],
            parameters=public[one.parameters],
        )
        for one in results
    ]


def _machine(result: Result) -> tuple[str, int, str]:
    return result.processor, result.cores, result.version


def _provenance(result: Result) -> ProvenanceInfo:
    packages = {"version": result.version} if result.version else {}
    return ProvenanceInfo("", result.processor, None, packages, {}, {}, pinned=True, cores=result.cores)


def _job(one: Counted, info: DatasetInfo, provenance: str) -> JobRow:
    result = one.result
    scores = {name: result.scores[name] for name in info.metrics if result.scores}
    # What is the same in any copy of the row, so that a join can tell that two files hold one fit.
    fit = (result.version, result.status, result.scores.get(info.metric), result.fit_seconds, result.predict_seconds)
    return JobRow(
        dataset=result.dataset,
        adapter=result.adapter,
        budget=result.budget,
        repeat=result.fold,
        status=result.status,
        scores=scores,
        fit_seconds=result.fit_seconds,
        predict_seconds=result.predict_seconds,
        message=result.message,
        earlier_failures=" | ".join(f"{failed.status}: {failed.message}" for failed in one.failures),
        provenance=provenance,
        disturbed=result.disturbed,
        job=f"imported-{fingerprint(fit)[:8]}",
    )


def _gaps(jobs: list[JobRow], datasets: dict[str, DatasetInfo]) -> Iterator[str]:
    """Tells of rows that lack a split which others have, and of datasets that no other run can be matched with."""
    folds = defaultdict(set)
    for job in jobs:
        folds[job.dataset, job.budget].add(job.repeat)
    lacking = Counter[str]()
    for (dataset, budget, adapter), count in Counter(job.row for job in jobs).items():
        lacking[adapter] += len(folds[dataset, budget]) - count
    if short := [f"{counted(count, 'row')} of {adapter}" for adapter, count in lacking.items() if count]:
        yield f"The file lacks {', '.join(short)}. A table uses the splits that all its rows have."
    if unmatched := [name for name, info in datasets.items() if not info.openml_task]:
        yield f"Without an OpenML task, and so never ranked together with another run's rows: {quoted(unmatched)}."
