"""The `Comparison` that the Python interface returns, and the choice of its two runs."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from harness.errors import CannotTell
from harness.results import rescoring
from harness.results.analysis import gate
from harness.results.analysis.comparison import compared_rows, matched_adapters
from harness.results.analysis.differences import differences
from harness.results.analysis.gate import ComparedRow, ExitStatus
from harness.results.render import formats
from harness.results.render.formats import Section
from harness.results.run import Run
from harness.results.store import locate
from harness.results.store.folder import StoredRun, runs
from harness.results.store.locate import Side
from harness.results.store.schema import MetricInfo
from harness.text import command, counted


class Comparison:
    def __init__(self, before: StoredRun, after: StoredRun, metric: Any, margin: float) -> None:
        if metric and metric not in (*before.meta.metrics, *after.meta.metrics):
            (before, _), (after, metric) = (rescoring.ranked_by(run, metric) for run in (before, after))
        self.before, self.after, self.margin = Run.of(before), Run.of(after), margin
        self._rows = compared_rows(before, after, metric, margin)
        if not (before.is_plain and after.is_plain) and {row.verdict for row in self._rows} <= {"added", "removed"}:
            together = command("leaderboard", *(part.folder for run in (before, after) for part in run.parts))
            raise CannotTell(f"No adapter has one dataset and budget in both runs. To rank them together: {together}")
        #: One row per dataset, adapter and budget, with the fields of `ComparedRow`.
        self.rows = pd.DataFrame([asdict(row) | {"gap": str(row.gap)} for row in self._rows])
        self.rows = self.rows.round(max(6, *(self._digits(row) + 2 for row in self._rows)))
        #: What differs between the runs, in words.
        self.differences = differences(before, after, list(filter(all, matched_adapters(before, after))))
        #: 0 if every row of the baseline was compared and none got worse, 1 if one did or newly fails, and else 3.
        self.status = gate.exit_status(self._rows)
        self.regressed = self.status == ExitStatus.REGRESSED
        #: The outcome in one line, with what to do about it.
        self.headline = gate.headline(self._rows)

    def render(self, format: str = "markdown") -> str:
        """The comparison as "markdown", "csv" or "json"."""
        text = formats.render(format, list(self._sections()), self.rows)
        return f"{self.headline}\n\n{text}" if format == "markdown" else text

    def _metric(self, row: ComparedRow) -> MetricInfo:
        return (self.before.meta.datasets | self.after.meta.datasets)[row.dataset].metrics[row.metric]

    def _digits(self, row: ComparedRow) -> int:
        return 1 + (formats.decimals([row.before, row.after]) if self._metric(row).relative else 3)

    def _sections(self) -> Iterator[Section]:
        table, notes = [], []
        for row in self._rows:
            name = row.adapter + (f" at {row.budget:g} s" if self.rows["budget"].nunique() > 1 else "")
            digits = self._digits(row)
            change = _number(row.difference, digits, sign="+") + _number(row.difference_ci, digits, "±")
            scores = [_number(row.before, digits), _number(row.after, digits), change]
            # Only a short remark leaves the table narrow enough for a terminal.
            remark = "; ".join(filter(None, [row.reason, row.cost]))
            if len(remark) > 28:
                notes.append(f"{row.dataset}, {name}: {remark}")
                remark = "see below"
            table.append([row.dataset, name, self._metric(row).label, *scores, row.verdict, remark])
        counts = ", ".join(f"{count} {word}" for word, count in Counter(row.verdict for row in self._rows).items())
        yield Section(
            title=f"{_name(self.before)} → {_name(self.after)}",
            intro=f"{counts}.",
            headers=["dataset", "adapter", "metric", "before", "after", "difference", "verdict", "remark"],
            rows=table,
            notes=notes,
        )
        folders = ([part.folder.resolve() for part in run.parts] for run in (self.before, self.after))
        same = next(folders) == next(folders)
        nothing = "Nothing: both sides are one and the same run." if same else "Nothing that the runs record."
        yield Section("What differs", notes=self.differences or [nothing])
        unfinished = (run for run in (self.before, self.after) if not run.finished)
        relative = dict.fromkeys(one.label for one in map(self._metric, self._rows) if one.relative)
        share = f" (in {', '.join(relative)}, {100 * self.margin:g}% of the score before)" if relative else ""
        tested = self.rows["p_value"].count()
        holm = f", with Holm's correction for the {counted(tested, 'row')} rerun" if tested > 1 else ""
        yield Section(
            "Method",
            notes=[
                *(f"{run.folder.name} is unfinished: {len(run.jobs)} of {run.planned} jobs." for run in unfinished),
                "Differences are paired by split, ± half a 95% interval. Better or worse needs a change above "
                f"{self.margin:g}{share} and a test at 5%{holm}. Too noisy means that a change as small as that would "
                "not show.",
            ],
        )


def existing_pair(a: Side, b: Side) -> tuple[StoredRun, StoredRun]:
    """The two runs of a comparison. Raises `CannotTell` if a side has none, or one run would hide a difference."""
    before, after = locate.best_pair(a, b)
    if before is None or after is None:
        missing = a if before is None else b
        raise CannotTell(f"No run was made with the code of {missing}. {_remedy(a, b)}\n{locate.listing()}")
    if before == after and a.tree and b.tree:
        if changed := a.tree.differences(b.tree):
            raise CannotTell(f"Only {after} fits both sides, which differ in {', '.join(changed[:3])}. {_remedy(a, b)}")
        if a.given != b.given:
            _refuse_if_replaced(b.load(after))
    if a.tree and b.tree and after in a.runs and b.tree.code not in b.runs[after].code:
        # The run fits only as it used nothing that changed, and so says nothing about the change.
        for touched in (folder for folder in a.runs if folder not in b.runs):
            raise CannotTell(f"{touched} used files that differ in {b}, and has not been repeated. {_remedy(a, b)}")
    return a.load(before), b.load(after)


def _refuse_if_replaced(run: StoredRun) -> None:
    """Refuses to compare a run with itself if that hides a change which git cannot see, as of a package's version."""
    earlier = sorted(runs(run.folder / "earlier"), key=lambda folder: (len(folder.name), folder.name))
    for folder in earlier[-1:]:
        old = StoredRun.load(folder)
        shared = [(name, name) for name in run.meta.adapters if name in old.meta.adapters]
        if found := [line for line in differences(old, run, shared) if not line.startswith("Setting")]:
            raise CannotTell(
                f"Both sides mean {run.folder}, whose earlier results differ. Compare the two: "
                f"{command('compare', folder, run.folder)}\n{found[0]}"
            )


def _remedy(a: Side, b: Side) -> str:
    if not locate.all_runs() and a.tree and b.tree:
        return "Make a run of the working tree, and then add --run-missing."
    named = (str(side) for side in (a, b) if side.given is not None)
    return f"To make what is missing: {command('compare', *named, '--run-missing')}"


def _number(value: float, digits: int, prefix: str = "", sign: str = "") -> str:
    return "" if math.isnan(value) else f"{prefix}{value:{sign}z.{digits}f}"


def _name(run: StoredRun) -> str:
    commit, name = (run.meta.commit or "")[:7], run.name
    return name if commit in name else f"{name} ({commit})"
