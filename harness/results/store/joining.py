"""Joins several runs into one that lives in memory. docs/joining.md gives the rules."""

import dataclasses
import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from harness.results.store import matching
from harness.results.store.folder import Join, Origin, PlannedRow, StoredRun
from harness.results.store.schema import AdapterInfo, RunInfo, Stop
from harness.text import counted, notice


@dataclass(frozen=True, eq=False)
class _Row:
    """One adapter on one dataset, in one table of the join."""

    planned: PlannedRow
    jobs: dict[int, Origin]
    stop: Stop | None

    def agrees_with(self, other: "_Row") -> bool:
        """Whether the two are one row: they hold the very same fits, or other splits on equal terms."""
        if shared := self.jobs.keys() & other.jobs.keys():
            fits = ([(row.jobs[one].job.job, row.jobs[one].job.budget) for one in shared] for row in (self, other))
            return next(fits) == next(fits)
        return self.planned.terms == other.planned.terms

    def merged(self, other: "_Row") -> "_Row":
        longer = max(self, other, key=lambda row: len(row.planned.repeats))
        planned = self.planned._replace(repeats={*self.planned.repeats, *other.planned.repeats})
        return _Row(planned, other.jobs | self.jobs, longer.stop)


@dataclass(frozen=True, eq=False)
class _Entrant:
    """An adapter of the join. Adapters of several runs make one, unless they differ or have a row each in one table."""

    adapter: str
    info: AdapterInfo
    #: By the dataset's name in the join, and the table.
    rows: dict[tuple[str, float], _Row]
    #: The name and budget of each run that it has rows from.
    sources: list[tuple[str, float]] = field(default_factory=list)

    def takes(self, other: "_Entrant") -> bool:
        shared = self.rows.keys() & other.rows.keys()
        return self.info == other.info and all(self.rows[key].agrees_with(other.rows[key]) for key in shared)

    def add(self, other: "_Entrant") -> None:
        self.sources.extend(other.sources)
        self.rows.update(
            {key: self.rows[key].merged(row) if key in self.rows else row for key, row in other.rows.items()}
        )


def join(runs: Sequence[StoredRun]) -> StoredRun:
    """The runs as one, whose datasets are shared wherever labels and splits match. One run is returned as it is."""
    parts = runs if len(runs) == 1 else _distinct([part for run in runs for part in run.parts])
    return parts[0] if len(parts) == 1 else join_named(_named(parts))


def join_named(parts: Mapping[str, StoredRun]) -> StoredRun:
    """The join of runs that are not joined themselves, each under the name that labels its rows."""
    groups, notes = matching.match({name: part.meta for name, part in parts.items()})
    datasets = {name: matching.merged(group) for name, group in groups.items()}
    renamed = {(member.run, member.name): name for name, group in groups.items() for member in group}
    entrants = _entrants(parts, renamed)

    rows, jobs, origins, stops = {}, [], {}, []
    for adapter, entrant in entrants.items():
        for (dataset, _), row in entrant.rows.items():
            rows[dataset, row.planned.terms.budget, adapter] = row.planned
            stops += [replace(row.stop, dataset=dataset, adapter=adapter)] if row.stop else []
            for origin in row.jobs.values():
                scores = {name: one for name, one in origin.job.scores.items() if name in datasets[dataset].metrics}
                jobs.append(job := replace(origin.job, dataset=dataset, adapter=adapter, scores=scores))
                origins[job.key] = origin

    notes += _notes(parts, entrants, len(jobs))
    meta = replace(
        _common_info(parts),
        datasets=datasets,
        adapters={name: entrant.info for name, entrant in entrants.items()},
        stops=stops,
    )
    anchors = (name for name, one in entrants.items() if one.adapter == parts[one.sources[0][0]].elo_anchor)
    record = Join(parts, rows, origins, notes, next(anchors, ""))
    return StoredRun(next(iter(parts.values())).folder, meta, sorted(jobs, key=lambda job: job.key), record)


def _distinct(runs: list[StoredRun]) -> list[StoredRun]:
    kept: list[StoredRun] = []
    for run in runs:
        twins = (one for one in kept if one.folder.resolve() == run.folder.resolve() and one.meta == run.meta)
        if any(one.table().equals(run.table()) for one in twins):
            notice(f"{run.folder} is named more than once, and counts once.")
        else:
            kept.append(run)
    return kept


def _named(runs: Sequence[StoredRun]) -> dict[str, StoredRun]:
    """Names each run after its folder, and after the folder above too if that tells namesakes apart."""
    folders = [run.folder.resolve() for run in runs]
    counts, named = Counter(folder.name for folder in set(folders)), dict[str, StoredRun]()
    for run, folder in zip(runs, folders, strict=True):
        name = f"{folder.parent.name}/{folder.name}" if counts[folder.name] > 1 else folder.name
        named[matching.unused(name, set(named))] = run
    return named


def _tables(parts: Mapping[str, StoredRun]) -> dict[float, float]:
    """For each budget, the table that its rows go into, which is named by a budget too.

    The run with the most budgets has a table for each, as has any run that shares one of them. Another run's rows go to
    the table with the most runs and, among those, the nearest budget.
    """
    budgets = [set(part.meta.settings.budget) for part in parts.values()]
    sizes = [(len(own), len(part.jobs), max(own)) for own, part in zip(budgets, parts.values(), strict=True)]
    first = budgets[sizes.index(max(sizes))]
    tables = Counter(budget for own in budgets if own & first for budget in own)

    def table_of(budget: float) -> float:
        distance = {table: abs(math.log((table or 1) / (budget or 1))) for table in tables}
        return budget if budget in tables else min(tables, key=lambda table: (-tables[table], distance[table], table))

    return {budget: table_of(budget) for own in budgets for budget in own}


def _entrants(parts: Mapping[str, StoredRun], datasets: Mapping[tuple[str, str], str]) -> dict[str, _Entrant]:
    """The join's adapters by name. Those that share a name but are not one get their run's name after it."""
    tables, namesakes = _tables(parts), defaultdict[str, list[_Entrant]](list)
    for name, part in parts.items():
        for new in _entrants_of(name, part, datasets, tables):
            if known := next((one for one in namesakes[new.adapter] if one.takes(new)), None):
                known.add(new)
            else:
                namesakes[new.adapter].append(new)
    named: dict[str, _Entrant] = {}
    for adapter, entrants in namesakes.items():
        runs = Counter(one.sources[0][0] for one in entrants)
        for one in entrants:
            run, budget = one.sources[0]
            suffix = ", ".join([run] * (len(runs) > 1) + [f"{budget:g} s"] * (runs[run] > 1))
            named[matching.unused(f"{adapter} [{suffix}]", {*named, *namesakes}) if suffix else adapter] = one
    return named


def _entrants_of(
    name: str, part: StoredRun, datasets: Mapping[tuple[str, str], str], tables: Mapping[float, float]
) -> list[_Entrant]:
    """One for each adapter and budget of a run."""
    jobs: dict[tuple[str, float, str], dict[int, Origin]] = defaultdict(dict)
    for job in part.jobs:
        jobs[job.row][job.repeat] = Origin(part, job)
    stops = {stop.row: stop for stop in part.meta.stops}
    found: dict[tuple[str, float], _Entrant] = {}
    for key, planned in part.rows.items():
        dataset, budget, adapter = key
        entrant = found.setdefault(
            (adapter, budget), _Entrant(adapter, part.meta.adapters[adapter], {}, [(name, budget)])
        )
        # A run on a cluster may have given each row another processor.
        used = {one.processor for one in part.provenances(origin.job for origin in jobs[key].values())}
        processor = " or ".join(sorted(used - {""})) or planned.terms.processor
        placed = PlannedRow(
            planned.repeats, dataclasses.replace(planned.terms, run=name, processor=processor), tables[budget]
        )
        entrant.rows[datasets[name, dataset], tables[budget]] = _Row(placed, jobs[key], stops.get(key))
    return list(found.values())


def _common_info(parts: Mapping[str, StoredRun]) -> RunInfo:
    """A `run.json` for the join. What holds for one part alone is left empty, and the margin is the first run's."""
    infos = [part.meta for part in parts.values()]
    # A task that one run could not get is not lacking if another run of its adapters got it.
    got = {
        (f"openml:task/{dataset.openml_task}", adapter)
        for info in infos
        for dataset in info.datasets.values()
        for adapter in info.adapters
        if not info.imported
    }
    settings = replace(
        min(infos, key=lambda info: bool(info.imported)).settings,
        budget=sorted({budget for info in infos for budget in info.settings.budget}),
        settle=any(info.settings.settle for info in infos),
    )
    return RunInfo.without_code(
        format=infos[0].format,
        started=max(info.started for info in infos),
        command=shlex.join(["leaderboard", *parts]),
        settings=settings,
        datasets={},
        adapters={},
        provenance={key: one for info in infos for key, one in info.provenance.items()},
        unavailable={
            task: why
            for info in infos
            for task, why in info.unavailable.items()
            if any((task, adapter) not in got for adapter in info.adapters)
        },
    )


def _notes(parts: Mapping[str, StoredRun], entrants: Mapping[str, _Entrant], jobs: int) -> Iterator[str]:
    if apart := [name for name, one in entrants.items() if name != one.adapter]:
        yield f"Kept apart despite their names, as their code or their fits differ: {', '.join(apart)}."
    if doubles := sum(len(part.jobs) for part in parts.values()) - jobs:
        yield f"Held by more than one run, and counted once: {counted(doubles, 'job')}."
    if len({part.meta.scoring for part in parts.values() if not part.meta.imported}) > 1:
        yield "These runs were scored by different versions of the harness's code."
