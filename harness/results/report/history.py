"""The scores of the runs that lie beside this one, commit by commit."""

import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from harness.errors import UserError
from harness.results.analysis import standings
from harness.results.analysis.standings import Board
from harness.results.report import scores
from harness.results.report.canvas import Looks, Panel
from harness.results.store import revisions
from harness.results.store.folder import StoredRun, read_info, runs
from harness.results.store.selection import restricted

#: The most runs in one plot.
_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Entry:
    #: The run's label on the x axis.
    name: str
    run: StoredRun
    boards: list[Board]


def read(run: StoredRun, datasets: Collection[str]) -> tuple[list[Entry], list[str]]:
    """The runs here that have any of these datasets, the oldest first, and a line for each that cannot be read."""
    own = run.folder.resolve()
    found, passed_over = {run: standings.boards(restricted(run, datasets))}, []
    for folder in (folder for folder in runs(own.parent) if folder.resolve() != own):
        try:
            if not (info := read_info(folder)).imported and info.datasets.keys() & datasets:
                sibling = restricted(StoredRun.load(folder), datasets)
                found[sibling] = standings.boards(sibling)
        except (UserError, OSError, LookupError, TypeError, ValueError) as error:
            cause = str(error) if isinstance(error, UserError) else f"its files do not fit together ({error!r})."
            passed_over.append(f"The history passes over {folder.name}: {cause.replace(f'{folder}{os.sep}', '')}")

    entries, seen = [], Counter[str]()
    for one in _in_order(list(found), str(own)):
        commit = one.meta.commit
        name = f"{commit[:7]}{'*' if one.meta.dirty else ''}" if commit else one.folder.resolve().name
        seen[name] += 1
        entries.append(Entry(name if seen[name] == 1 else f"{name} ({seen[name]})", one, found[one]))
    return entries, passed_over


def panel(run: StoredRun, board: Board, entries: list[Entry], looks: Looks) -> Panel | None:
    """Plots a board's scores over time, if another run has one of its adapters on its dataset and budget."""
    found = [
        (entry, other)
        for entry in entries
        for other in entry.boards
        if (other.dataset, other.budget) == (board.dataset, board.budget)
        and all(_definition(other, name) == _definition(board, name) for name in board.info.shown)
        and any(one.adapter in looks for one in other.standings)
    ]
    if len(found) < 2:
        return None
    place = [entry.run for entry, _ in found].index(run)
    shown = found[max(0, min(place, len(found) - _SHOWN)) :][:_SHOWN]
    own, steps = _terms(run, board), []
    caption = f"This run is {found[place][0].name}."
    caption += " Lines join runs with the same labels, splits, budget, cores and processors."
    if any(entry.run.meta.dirty for entry, _ in shown):
        caption += " A star marks uncommitted changes."
    for entry, other in shown:
        terms = _terms(entry.run, other)
        steps.append(scores.Step(entry.name, other, tuple(terms.values())))
        if differing := [name for name in own if own[name] != terms[name]]:
            caption += f" {entry.name} has other {' and '.join(differing)}."
    if len(shown) < len(found):
        caption += f" Shown are {len(shown)} of {len(found)} runs."
    return scores.trend("History", caption, board.info, "commit" if run.meta.commit else "run", steps, looks)


def _definition(board: Board, metric: str) -> str | None:
    return board.info.metrics[metric].definition if metric in board.info.metrics else None


def _terms(run: StoredRun, board: Board) -> dict[str, Any]:
    return {
        "labels": board.info.labels,
        "splits": tuple(split.fingerprint for split in board.splits),
        "cores": run.meta.settings.cores,
        "processors": tuple(run.meta.processors),
    }


def _in_order(found: list[StoredRun], where: str) -> list[StoredRun]:
    """The runs by starting time, except that those whose commits git knows swap places to follow its history."""
    commits = {run: str(run.meta.commit) for run in found}
    asked = sorted({commit for commit in commits.values() if re.fullmatch(r"[0-9a-f]{40,64}", commit)})
    listed = revisions.git("-C", where, "rev-list", "--ignore-missing", "--date-order", "--reverse", *asked, "--")
    places = {commit: place for place, commit in enumerate((listed or "").split())}
    by_time = sorted(found, key=lambda run: (run.meta.started, run.folder.resolve().name))
    known = [run for run in by_time if commits[run] in places]
    by_history = iter(sorted(known, key=lambda run: (places[commits[run]], run.meta.dirty)))
    return [next(by_history) if run in known else run for run in by_time]
