"""What the datasets' own tables would have warned of, for a run with too many of them to show."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harness.results.analysis.standings import Board
from harness.results.render import notes, terms
from harness.results.render.formats import Section
from harness.results.store.folder import StoredRun
from harness.results.store.schema import FAILURES, JobRow, Status
from harness.text import counted

#: The most datasets that are named in one cell or line.
_NAMED = 3


def section(run: StoredRun, boards: Sequence[Board]) -> Section:
    """One row for each adapter and budget with failed jobs, and under them all warnings about datasets and adapters."""
    by_row = defaultdict[tuple[float, str], list[JobRow]](list)
    for job in run.jobs:
        by_row[job.budget, job.adapter].append(job)
    rows = []
    for (budget, adapter), jobs in sorted(by_row.items()):
        if failed := [job for job in jobs if job.status in (*FAILURES, Status.IMPUTED)]:
            kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(job.status for job in failed).most_common())
            datasets = [name for name, _ in Counter(job.dataset for job in failed).most_common()]
            rows.append(
                [adapter, f"{budget:g}" if budget else "", f"{len(failed)} of {len(jobs)}", kinds, _first(datasets)]
            )
    return Section(
        title="Failures and warnings",
        intro="No job failed." * (not rows),
        headers=["adapter", "budget s", "jobs", "how", "mostly on"],
        rows=rows,
        notes=[*_of_datasets(boards), *_of_adapters(run, by_row)],
    )


def _first(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def _of_datasets(boards: Sequence[Board]) -> Iterator[str]:
    warned, unranked = defaultdict[str, dict[str, None]](dict), defaultdict[tuple[str, str], dict[str, None]](dict)
    for board in boards:
        for warning in board.info.warnings:
            warned[warning][board.dataset] = None
        for row in board.unranked.items():
            unranked[row][board.dataset] = None
    yield from (f"{', '.join(names)}: {warning}" for warning, names in warned.items())
    yield from (f"On {_first(list(names))}, {adapter} {why.rstrip('.')}." for (adapter, why), names in unranked.items())


def _of_adapters(run: StoredRun, by_row: dict[tuple[float, str], list[JobRow]]) -> Iterator[str]:
    several = len({budget for budget, _ in by_row}) > 1
    for (budget, adapter), jobs in sorted(by_row.items()):
        name = f"{adapter} at {terms.seconds(budget)}" if several else adapter
        yield from (f"{name} {remark}" for remark in notes.remarks(run, jobs))
        if unweighted := {job.dataset for job in jobs if job.ignored_weights}:
            yield f"{name} was fitted without the weights on {counted(len(unweighted), 'dataset')}."
