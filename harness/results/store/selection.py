"""Takes a part of a run: some of its datasets, adapters or budgets."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

from msgspec.structs import replace

from harness.data.task_kinds import KINDS
from harness.errors import UserError, unknown
from harness.results.store import joining
from harness.results.store.folder import StoredRun

#: Names in a list, or in one text with commas.
Names = str | Iterable[str]


@dataclasses.dataclass(frozen=True)
class Selection:
    """Each field is a list, or text with commas. One that is empty leaves everything in."""

    dataset: Any = None
    task: Any = None
    adapters: Any = None
    without: Any = None
    budget: Any = None

    def of(self, run: StoredRun) -> StoredRun:
        """The run with only what is selected. Budgets are chosen before a join, and all else by its names in it."""
        run = self._at_budgets(run) if self.budget not in (None, "") else run
        datasets = set(chosen("dataset", self.dataset, run.meta.datasets))
        if self.task:
            kinds = [kind for name in chosen("kind of task", self.task, KINDS) for kind in KINDS[name]]
            datasets = {name for name in datasets if run.meta.datasets[name].task in kinds}
        adapters = set(chosen("adapter", self.adapters, run.meta.adapters))
        adapters -= set(chosen("adapter", self.without, run.meta.adapters) if self.without else ())
        return restricted(run, datasets, adapters)

    def _at_budgets(self, run: StoredRun) -> StoredRun:
        known = {f"{budget:g}": budget for budget in run.meta.settings.budget}
        given = self.budget if isinstance(self.budget, str | Iterable) else [self.budget]
        spelt = given if isinstance(given, str) else [one if isinstance(one, str) else f"{one:g}" for one in given]
        budgets = {known[name] for name in chosen("budget", spelt, known)}
        if not run.joined:
            return restricted(run, budgets=budgets)
        parts = {
            name: restricted(part, budgets=budgets)
            for name, part in run.joined.parts.items()
            if budgets.intersection(part.meta.settings.budget)
        }
        return joining.join_named(parts)


def chosen(kind: str, given: Names | None, known: Collection[str]) -> list[str]:
    """The known names that are given, or every one for "all" or nothing. Raises a `UserError` for another name.

    A name may hold commas itself, so the longest one that fits is taken.
    """
    pieces, names = given.split(",") if isinstance(given, str) else [] if given is None else list(map(str, given)), []
    if pieces in ([], [""], ["all"]):
        return list(known)
    while pieces:
        ends = (end for end in range(len(pieces), 0, -1) if ",".join(pieces[:end]).strip() in known)
        if (end := next(ends, 0)) == 0:
            raise unknown(kind, pieces[0].strip(), known)
        names.append(",".join(pieces[:end]).strip())
        pieces = pieces[end:]
    return list(dict.fromkeys(names))


def restricted(
    run: StoredRun,
    datasets: Collection[str] | None = None,
    adapters: Collection[str] | None = None,
    budgets: Collection[float] | None = None,
) -> StoredRun:
    """The run with only the rows of these datasets, adapters and budgets. None stands for all of them."""
    rows = {
        row: planned
        for row, planned in run.rows.items()
        if all(kept is None or own in kept for own, kept in zip(row, (datasets, budgets, adapters), strict=True))
    }
    if len(rows) == len(run.rows):
        return run
    if not any(planned.repeats for planned in rows.values()):
        raise UserError("The run has no result for this choice of datasets, adapters and budgets.")
    kept_datasets, kept_budgets, kept_adapters = map(set, zip(*rows, strict=True))
    meta = replace(
        run.meta,
        settings=replace(run.meta.settings, budget=[one for one in run.meta.settings.budget if one in kept_budgets]),
        datasets={name: info for name, info in run.meta.datasets.items() if name in kept_datasets},
        adapters={name: info for name, info in run.meta.adapters.items() if name in kept_adapters},
        stops=[stop for stop in run.meta.stops if stop.row in rows],
    )
    joined = run.joined and dataclasses.replace(run.joined, rows=rows)
    return dataclasses.replace(run, meta=meta, jobs=[job for job in run.jobs if job.row in rows], joined=joined)
