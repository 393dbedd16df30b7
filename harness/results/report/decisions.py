"""Confusion matrices and tables of thresholds, for choosing an adapter and where to cut its probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.results.analysis.standings import Board, Standing
from harness.results.render import formats
from harness.results.render.formats import Section
from harness.results.store.folder import StoredRun
from harness.scoring import thresholds
from harness.scoring.metric import Metric, built_in
from harness.scoring.metrics.calls import F1, KAPPA
from harness.scoring.thresholds import Cut, Sweep
from harness.text import counted

#: A matrix has at most so many classes. Of more, so many of the most frequent mistakes are listed.
_SHOWN = 12


@dataclass(frozen=True)
class Calls:
    """How one adapter calls the test rows of all its splits."""

    adapter: str
    #: Which rows those are.
    rows: str
    confusion: Section
    #: Empty unless there are two classes.
    thresholds: Section


def of_board(run: StoredRun, board: Board) -> list[Calls]:
    found = (_of_standing(run, board, standing) for standing in board.standings if board.info.classes)
    return [calls for calls in found if calls]


def metrics(definitions: Iterable[str]) -> list[Metric]:
    """Kappa, F1, and those of the defined metrics that judge a threshold in yet another way."""
    found = [KAPPA, F1]
    for metric in filter(None, map(built_in, definitions)):
        known = [(one.of_confusion, one.parameters) for one in found]
        if thresholds.can_choose(metric) and (metric.of_confusion, metric.parameters) not in known:
            found.append(metric)
    return found


def confusion(table: np.ndarray, classes: Sequence[str], intro: str) -> Section:
    """A matrix of true against called classes, or the most frequent mistakes if there are many classes."""
    true, called, places = table.sum(axis=1), table.sum(axis=0), _places(table)
    if len(classes) > _SHOWN:
        wrong = table - np.diag(table.diagonal())
        worst = zip(*np.divmod(np.argsort(-wrong, axis=None, kind="stable")[:_SHOWN], len(classes)), strict=True)
        rows = [
            [classes[one], classes[other], f"{wrong[one, other]:,.{places}f}", _share(wrong[one, other], true[one])]
            for one, other in worst
            if wrong[one, other]
        ]
        right = f"{_share(table.trace(), table.sum())} of the calls are right."
        intro = f"{intro} {right}{f' The most frequent mistakes among the {len(classes)} classes:' * bool(rows)}"
        return Section("Confusion", intro, ["true", "called", "rows", "of the true class"], rows)
    rows = [
        [f"true {name}", *(f"{cell:,.{places}f}" for cell in table[code]), _share(table[code, code], true[code])]
        for code, name in enumerate(classes)
    ]
    rows.append(["precision", *map(_share, table.diagonal(), called), ""])
    return Section("Confusion", intro, ["", *(f"called {name}" for name in classes), "recall"], rows)


def of_cuts(cuts: Sequence[Cut], judges: Sequence[Metric], positive: str, saved: float | None = None) -> Section:
    """A row for each threshold. It is marked where it is the `saved` one, or the best by one of the `judges`."""
    counts = np.array([[cut.tp, cut.fp, cut.fn, cut.tn] for cut in cuts])
    values = np.array([[cut.score(metric) for cut in cuts] for metric in judges])
    digits = [formats.decimals(own) if metric.relative else 3 for metric, own in zip(judges, values, strict=True)]
    best = [(metric.label, np.argmax(metric.direction * own)) for metric, own in zip(judges, values, strict=True)]
    rows = [
        [
            np.format_float_positional(cut.threshold, trim="-"),
            _share(cut.tp + cut.fp, counts[place].sum()),
            _share(cut.tp, cut.tp + cut.fp),
            _share(cut.tp, cut.tp + cut.fn),
            *(f"{count:,.{_places(counts)}f}" for count in counts[place]),
            *(f"{value:z.{places}f}" for value, places in zip(values[:, place], digits, strict=True)),
            ", ".join(["saved"] * (cut.threshold == saved) + [f"best {label}" for label, at in best if at == place]),
        ]
        for place, cut in enumerate(cuts)
    ]
    intro = (
        f"A row is called {positive} if its probability is the threshold or more. TP and FP are the right and wrong "
        "calls of that class, FN its rows that were missed, and TN the rest."
    )
    costs = (one.parameters for one in judges if one.name == "cost")
    intro += "".join(
        f" Cost is the mean per row, at {one['fp']:g} for an FP and {one['fn']:g} for an FN." for one in costs
    )
    labels = [metric.label for metric in judges]
    headers = ["threshold", "called", "precision", "recall", "TP", "FP", "FN", "TN", *labels, ""]
    return Section("Thresholds", intro, headers, rows)


def _of_standing(run: StoredRun, board: Board, standing: Standing) -> Calls | None:
    classes = board.info.classes
    table, splits, count = np.zeros((len(classes), len(classes))), [], 0
    for folder in (run.folder_of(job) for job in standing.jobs if job.ok):
        if (found := folder.predicted()) and found[1].shape[1:] == (len(classes),):
            (y, probabilities), weights = found, folder.array("weights", needed=board.info.weighted)
            table += thresholds.confusion(y, probabilities.argmax(axis=1), len(classes), weights)
            splits.append((y, probabilities[:, 1], np.ones(len(y)) if weights is None else weights))
            count += len(y)
    if not splits:
        return None
    cuts = Section()
    if len(classes) == 2 and table.sum(axis=1).all():
        judges = metrics([board.info.main.definition])
        cuts = of_cuts(Sweep.of(*map(np.concatenate, zip(*splits, strict=True))).overview(judges), judges, classes[1])
    used = f"{len(splits)} of " * (len(splits) < len(standing.jobs)) + counted(len(standing.jobs), "split")
    matrix = confusion(table, classes, "Each row is called its most probable class.")
    return Calls(standing.adapter, f"{counted(count, 'prediction')} on {used}", matrix, cuts)


def _places(counts: np.ndarray) -> int:
    """The decimal places for numbers of rows, which with weights may have fractions."""
    return 0 if (counts % 1 == 0).all() else formats.decimals([counts.max()])


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else ""
