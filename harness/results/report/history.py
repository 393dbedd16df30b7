"""The scores of the runs that lie beside this one, commit by commit."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.results.analysis import standings
from harness.results.analysis.standings import Board
from harness.results.report import scores
from harness.results.report.canvas import Looks, Panel
from harness.results.store import revisions
from harness.results.store.folder import StoredRun, read_info, runs
from harness.results.store.schema import MetricInfo, RunInfo
from harness.results.store.selection import restricted

#: The most runs in one plot.
_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Entry:
    """A run in the history."""

    #: Its label on the x axis.
    name: str
    folder: Path
    meta: RunInfo
    #: Empty for a run that is in no plot, since only its `run.json` is read.
    boards: list[Board]


def read(run: StoredRun, datasets: Collection[str]) -> tuple[list[Entry], list[str]]:
    """The runs here that have any of these datasets, the oldest first, and a line for each that cannot be read."""
    own, passed_over = run.folder.resolve(), dict[Path, str]()
    infos = {own: run.meta}
    for folder in (folder for folder in runs(own.parent) if folder.resolve() != own):
        with _passing_over(folder, passed_over):
            if not (info := read_info(folder)).imported and info.datasets.keys() & datasets:
                infos[folder] = info

    entries, seen = [], Counter[str]()
    for folder in _in_order(infos, own):
        commit = infos[folder].commit
        name = f"{commit[:7]}{'*' if infos[folder].dirty else ''}" if commit else folder.resolve().name
        seen[name] += 1
        entries.append(Entry(name if seen[name] == 1 else f"{name} ({seen[name]})", folder, infos[folder], []))

    tables = itertools.product(datasets, run.meta.settings.budget)
    plotted = {entry for table in tables for entry in _window(_comparable(entries, run, *table), run)}
    for entry in (entry for entry in entries if entry in plotted):
        with _passing_over(entry.folder, passed_over):
            loaded = run if entry.folder == own else StoredRun.load(entry.folder)
            entry.boards.extend(standings.boards(restricted(loaded, datasets)))
    return [entry for entry in entries if entry.folder not in passed_over], list(passed_over.values())


def panel(run: StoredRun, board: Board, entries: list[Entry], looks: Looks) -> Panel | None:
    """Plots a board's scores over time, if another run has one of its adapters on its dataset and budget."""
    found = _comparable(entries, run, board.dataset, board.budget)
    if not found:
        return None
    shown = [
        (entry, other)
        for entry in _window(found, run)
        for other in entry.boards
        if (other.dataset, other.budget) == (board.dataset, board.budget)
        and any(one.adapter in looks for one in other.standings)
    ]
    if len(shown) < 2:
        return None
    own, steps = _terms(run.meta, board), []
    caption = f"This run is {found[_place(found, run)].name}."
    caption += " Lines join runs with the same labels, splits, budget, cores and processors."
    if any(entry.meta.dirty for entry, _ in shown):
        caption += " A star marks uncommitted changes."
    for entry, other in shown:
        terms = _terms(entry.meta, other)
        steps.append(scores.Step(entry.name, other, tuple(terms.values())))
        if differing := [name for name in own if own[name] != terms[name]]:
            caption += f" {entry.name} has other {' and '.join(differing)}."
    if len(shown) < len(found):
        caption += f" Shown are {len(shown)} of {len(found)} runs."
    return scores.trend("History", caption, board.info, "commit" if run.meta.commit else "run", steps, looks)


@contextmanager
def _passing_over(folder: Path, lines: dict[Path, str]) -> Iterator[None]:
    """Turns an error in reading this run into one of the `lines`."""
    try:
        yield
    except (UserError, OSError, LookupError, TypeError, ValueError) as error:
        cause = str(error) if isinstance(error, UserError) else f"its files do not fit together ({error!r})."
        lines[folder] = f"The history passes over {folder.name}: {cause.replace(f'{folder}{os.sep}', '')}"


def _comparable(entries: list[Entry], run: StoredRun, dataset: str, budget: float) -> list[Entry]:
    """The entries that have one of the run's adapters on this dataset at this budget, with the same metrics."""
    info = run.meta.datasets[dataset]

    def definitions(metrics: Mapping[str, MetricInfo]) -> list[str | None]:
        return [metrics[name].definition if name in metrics else None for name in info.shown]

    return [
        entry
        for entry in entries
        if dataset in entry.meta.datasets
        and budget in entry.meta.settings.budget
        and entry.meta.adapters.keys() & run.meta.adapters
        and definitions(entry.meta.datasets[dataset].metrics) == definitions(info.metrics)
    ]


def _place(entries: list[Entry], run: StoredRun) -> int:
    return [entry.folder for entry in entries].index(run.folder.resolve())


def _window(entries: list[Entry], run: StoredRun) -> list[Entry]:
    """As many as one plot holds: the latest, or else those from the run on."""
    return entries[max(0, min(_place(entries, run), len(entries) - _SHOWN)) :][:_SHOWN]


def _terms(meta: RunInfo, board: Board) -> dict[str, Any]:
    return {
        "labels": board.info.labels,
        "splits": tuple(split.fingerprint for split in board.splits),
        "cores": meta.settings.cores,
        "processors": tuple(meta.processors),
    }


def _in_order(infos: Mapping[Path, RunInfo], where: Path) -> list[Path]:
    """The runs by starting time, except that those whose commits git knows swap places to follow its history."""
    commits = {folder: str(info.commit) for folder, info in infos.items()}
    asked = sorted({commit for commit in commits.values() if re.fullmatch(r"[0-9a-f]{40,64}", commit)})
    listed = revisions.git("-C", where, "rev-list", "--ignore-missing", "--date-order", "--reverse", *asked, "--")
    places = {commit: place for place, commit in enumerate((listed or "").split())}
    by_time = sorted(infos, key=lambda folder: (infos[folder].started, folder.resolve().name))
    known = [folder for folder in by_time if commits[folder] in places]
    by_history = iter(sorted(known, key=lambda folder: (places[commits[folder]], infos[folder].dirty)))
    return [next(by_history) if commits[folder] in places else folder for folder in by_time]
