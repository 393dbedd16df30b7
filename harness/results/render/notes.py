"""What a reader must know beside the figures: about a row's jobs, and about how the runs were made."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.results.analysis.standings import Board
from harness.results.render import terms
from harness.results.render.figures import listed
from harness.results.store.folder import StoredRun
from harness.results.store.schema import JobRow, Status, allowed_seconds
from harness.text import counted

#: What no check for reuse covers in a user's adapter.
UNSEEN = (
    "The harness cannot see what it gets from a network or a clock, or what its compiled code and child processes "
    "read outside its project or in hidden folders. If that has changed, use --fresh."
)
PROVISIONAL, UNWEIGHTED = "†", "‡"


def stand_in(boards: Sequence[Board]) -> str:
    """What a failed job counts as on these boards."""
    lacking = [board.lacks_constant for board in boards]
    if not any(lacking):
        return "a constant predictor"
    return "just below the worst score" if all(lacking) else "a constant predictor or, where none is known, as last"


def failures(board: Board, jobs: Sequence[JobRow]) -> Iterator[str]:
    """Tells of the failed and the imputed among a row's jobs. Each line goes after the adapter's name."""
    splits = counted(len(jobs), "split")
    if failed := [job for job in jobs if job.status not in (Status.OK, Status.IMPUTED)]:
        yield (
            f"counts as {stand_in([board])} on {len(failed)} of {splits}, where it failed. "
            f"Repeat {failed[0].repeat}: {failed[0].status}: {failed[0].message}"
        )
    if imputed := [job for job in jobs if job.status == Status.IMPUTED]:
        yield f"has no result of its own on {len(imputed)} of {splits}, and is imputed there: {imputed[0].message}."


def remarks(run: StoredRun, jobs: Sequence[JobRow]) -> Iterator[str]:
    """All else that bears on the scores of one adapter's jobs. Each line goes after its name."""
    if any(job.reused and not job.ok for job in jobs):
        yield "keeps a failure from an earlier run, which --retry-failed would run again."
    if not run.meta.adapters[jobs[0].adapter].shipped and any(job.reused for job in jobs):
        yield f"is reused from an earlier run. {UNSEEN}"
    if retried := [job for job in jobs if job.earlier_failures]:
        yield f"was retried on {counted(len(retried), 'split')}, after {retried[0].earlier_failures}"
    passed = [job for job in jobs if job.ok and not job.disturbed]
    if late := [job.fit_seconds for job in passed if job.budget and job.fit_seconds > allowed_seconds(job.budget)]:
        yield f"overran its budget on {counted(len(late), 'split')}, taking up to {max(late):.1f} s."
    whole = (job for job in passed if job.message and len(job.scores) == len(run.meta.datasets[job.dataset].metrics))
    if troubled := next(whole, None):
        yield f"gave its predictions, and then: {troubled.message}"
    if missing := sorted({job.missing for job in jobs} - {""}):
        yield f"ran without: {'; '.join(missing)}."
    if mixed := [f"{name} {' and '.join(seen)}" for name, seen in run.versions(jobs).items() if len(seen) > 1]:
        yield f"mixes {'; '.join(mixed)}."


def gaps(run: StoredRun) -> Iterator[str]:
    """One line for all the jobs that were disturbed, and one for each reason why tasks could not be had."""
    if jobs := [job for job in run.jobs if job.disturbed]:
        causes = ", ".join(
            f"{count} by {cause}" for cause, count in Counter(job.disturbed for job in jobs).most_common()
        )
        adapters = ", ".join(dict.fromkeys(job.adapter for job in jobs))
        yield (
            f"Disturbed, and so provisional: {counted(len(jobs), 'job')} of {adapters} "
            f"({causes}). A row with such a score is marked {PROVISIONAL}, and a split where such a job has none is "
            "left out. The same command runs only those jobs again."
        )
    yield from unavailable(run)


def unavailable(run: StoredRun) -> Iterator[str]:
    tasks: dict[str, list[str]] = {}
    for task, why in run.meta.unavailable.items():
        tasks.setdefault(why, []).append(task)
    yield from (f"Could not be had, and so not run: {', '.join(names)}. {why}" for why, names in tasks.items())


def setting(run: StoredRun) -> Iterator[str]:
    """How the run, or each run of a join, was made."""
    if not run.finished:
        yield f"Unfinished: {len(run.jobs)} of {run.planned} jobs. A table uses the splits that all its rows have."
    if not run.joined:
        yield from _made(run)
    else:
        made: dict[str, list[str]] = {}
        for name, part in run.joined.parts.items():
            budgets = listed([terms.seconds(one) for one in part.meta.settings.budget])
            made.setdefault(f"at {budgets}. {' '.join(_made(part))}", []).append(name)
        yield from (f"{listed(names)}: {words}" for words, names in made.items())
        yield from run.joined.notes
    jobs: dict[str, list[JobRow]] = {name: [] for name in run.meta.adapters}
    for job in run.jobs:
        jobs[job.adapter].append(job)
    lines = []
    for name, adapter in sorted(run.meta.adapters.items()):
        package, builds = adapter.package or "", adapter.builds
        if seen := run.versions(jobs[name]).get(package):
            lines.append(f"{name} ran {package} {' and '.join(seen)}{_build(builds.get(package))}")
        lines += [f"{name} had {other}{_build(build)}" for other, build in builds.items() if other != package]
    if lines:
        yield f"Versions: {'; '.join(lines)}."


def _build(label: str | None) -> str:
    return f" from {label}" if label else ""


def _made(run: StoredRun) -> Iterator[str]:
    info, settings, processors = run.meta, run.meta.settings, run.meta.processors
    if info.imported:
        machines = " or ".join(dict.fromkeys(terms.hardware(row.terms) for row in run.rows.values()))
        yield f"Imported from {info.imported.source} ({info.imported.layout}). Its jobs ran with {machines}."
        if not all(settings.budget):
            yield "No budget is stated, so its rows are ranked together whatever time each had."
        yield from info.imported.notes
        return
    commit = f" Commit {info.commit[:7]}{' with changes' if info.dirty else ''}." if info.commit else ""
    splits = f" Splits: {settings.split}, {settings.test_size:.0%} for testing, seed {settings.seed}."
    if all(dataset.resampling for dataset in info.datasets.values()):
        splits = f" Seed {settings.seed}."
    yield (
        f"Each job had {counted(settings.cores, 'core')} and {settings.memory_mb} MB"
        f"{' on ' if processors else ''}{' or '.join(processors)}.{splits}{commit}"
    )
    if len(processors) > 1:
        yield "This run mixes processors, so its jobs did not all get the same amount of computing."
    if not all(provenance.pinned for provenance in info.provenance.values()):
        yield "This platform cannot hold a job to its cores: they were only asked for."
