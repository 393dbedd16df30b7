"""Sets two runs side by side, row by row."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.errors import UserError, unknown
from harness.results import formats, gate, verdicts
from harness.results.differences import differences
from harness.results.folder import Run
from harness.results.formats import Section
from harness.results.gate import ExitStatus, Gap
from harness.results.pairing import RowJobs, pairs, unpaired
from harness.results.standings import Job, step_of
from harness.results.verdicts import Pairing
from harness.scoring import METRICS
from harness.text import counted

MARGIN = 0.002
_COLUMNS = [
    *("dataset", "adapter", "budget", "metric", "before", "after", "difference", "difference_ci", "p_value"),
    *("repeats", "verdict", "reason", "cost", "gap"),
]
#: A cost is shown if it changes by half and by at least this much.
_COSTS = {
    "fit_seconds": ("fit", "s", 1),
    "predict_seconds": ("prediction", "s", 0.5),
    "peak_memory_mb": ("memory", "MB", 100),
}


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Run
    after: Run
    margin: float
    #: One row per dataset, adapter and budget. `difference_ci` is half a 95% interval, and `gap` says why a row
    #: of the baseline was not wholly compared.
    rows: pd.DataFrame
    #: What differs between the runs, in words.
    differences: list[str]

    @property
    def status(self) -> ExitStatus:
        """0 if every row of the baseline was compared and none got worse, 1 if one did or newly fails, and else 3."""
        return gate.exit_status(self.rows)

    @property
    def regressed(self) -> bool:
        return self.status == ExitStatus.REGRESSED

    @property
    def headline(self) -> str:
        """The outcome in one line, with what to do about it."""
        return gate.headline(self.rows)

    def render(self, format: str = "markdown") -> str:
        """As "markdown", "csv" or "json"."""
        text = formats.render(format, list(self._sections()), self.rows)
        return f"{self.headline}\n\n{text}" if format == "markdown" else text

    def _sections(self) -> Iterator[Section]:
        rows, table, notes = self.rows.to_dict("records"), [], []
        for row in rows:
            name = row["adapter"] + (f" at {row['budget']:g} s" if self.rows["budget"].nunique() > 1 else "")
            spread = _number(row["difference_ci"], "±")
            scores = [_number(row["before"]), _number(row["after"]), _number(row["difference"], sign="+") + spread]
            # Only a short remark leaves the table narrow enough for a terminal.
            remark = "; ".join(filter(None, [row["reason"], row["cost"]]))
            if len(remark) > 28:
                notes.append(f"{row['dataset']}, {name}: {remark}")
                remark = "see below"
            table.append([row["dataset"], name, METRICS[row["metric"]], *scores, row["verdict"], remark])
        counts = ", ".join(f"{count} {word}" for word, count in Counter(self.rows["verdict"]).items())
        yield Section(
            title=f"{_name(self.before)} → {_name(self.after)}",
            intro=f"{counts}.",
            headers=["dataset", "adapter", "metric", "before", "after", "difference", "verdict", "remark"],
            rows=table,
            notes=notes,
        )
        same = self.before.folder.resolve() == self.after.folder.resolve()
        nothing = "Nothing: both sides are one and the same run." if same else "Nothing that the runs record."
        yield Section("What differs", notes=self.differences or [nothing])
        unfinished = (run for run in (self.before, self.after) if len(run.scores) < run.planned)
        yield Section(
            "Method",
            notes=[
                *(f"{run.folder.name} is unfinished: {len(run.scores)} of {run.planned} jobs." for run in unfinished),
                "Differences are paired by split, ± half a 95% interval. Better or worse needs a change above "
                f"{self.margin:g} and a paired t-test at 5%, with Holm's correction for the "
                f"{counted(self.rows['p_value'].count(), 'row')} rerun. Too noisy means that a change as small as "
                "that would not show.",
            ],
        )


def check(metric: str | None, margin: float) -> None:
    if metric is not None and metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if not 0 <= margin < math.inf:
        raise UserError(f"--margin must be 0 or more, not {margin}.")


def compare(a: Run, b: Run, metric: str | None = None, margin: float = MARGIN) -> Comparison:
    adapters = _matched(list(a.info["adapters"]), list(b.info["adapters"]))
    rows_before, rows_after = RowJobs.all_of(a), RowJobs.all_of(b)

    rows, paired = [], []
    for dataset, facts in (a.info["datasets"] | b.info["datasets"]).items():
        for old_budget, new_budget in _budgets(a.info["settings"]["budget"], b.info["settings"]["budget"]):
            for old, new in adapters:
                before, after = rows_before.get((dataset, old_budget, old)), rows_after.get((dataset, new_budget, new))
                if before is None and after is None:
                    continue
                judged = metric or facts["metric"]
                row = {"dataset": dataset, "adapter": new or old, "budget": new_budget or old_budget, "metric": judged}
                rows.append(row)
                if found := unpaired(before, after):
                    scores = [_mean(list(side.jobs.values()), judged) if side else math.nan for side in (before, after)]
                    row |= dict(zip(("before", "after", "verdict", "reason", "gap"), (*scores, *found), strict=True))
                else:
                    assert before and after
                    row["gap"] = before.gap or after.gap
                    paired.append((row, Pairing(judged, pairs(before, after), step_of(judged, facts))))

    for (row, pairing), verdict in zip(paired, verdicts.judge([one for _, one in paired], margin), strict=True):
        reason = "; ".join(filter(None, [row["gap"], verdict.reason]))
        row |= _measures(pairing) | {"verdict": verdict.word, "reason": reason, "p_value": verdict.p_value}
        if verdict.word == "not comparable" and not row["gap"]:
            row["gap"] = Gap.ONE_REPEAT if verdicts.ONE_REPEAT in reason else Gap.OTHER_TERMS
    if all(math.isnan(row["after"]) for row in rows):
        # Rows that fail on both sides are no news, but a comparison of nothing else has compared nothing.
        rows = [row | {"gap": row["gap"] or Gap.UNSCORED} for row in rows]
    table = pd.DataFrame(
        [{"cost": "", "repeats": 0} | row | {"gap": str(row["gap"])} for row in rows], columns=_COLUMNS
    )
    names = [(old, new) for old, new in adapters if old and new]
    return Comparison(a, b, margin, table.round(6), differences(a, b, names))


def _matched(before: list[str], after: list[str]) -> list[tuple[str, str]]:
    """By name. An adapter that is left over once on each side is the same one, with other parameters or version."""
    gone, come = [name for name in before if name not in after], [name for name in after if name not in before]
    renamed = {}
    for new in come:
        olds, news = ([name for name in side if _base(name) == _base(new)] for side in (gone, come))
        if len(olds) == len(news) == 1:
            renamed[new] = olds[0]
    pairs = [(name if name in before else renamed.get(name, ""), name) for name in after]
    return pairs + [(name, "") for name in gone if name not in renamed.values()]


def _base(adapter: str) -> str:
    return re.split(":|==|@", adapter)[0]


def _budgets(before: list[float], after: list[float]) -> list[tuple[float, float]]:
    """0 stands for a budget that a run does not have."""
    if len(before) == len(after) and not set(before) & set(after):
        return list(zip(before, after, strict=True))
    return [(one * (one in before), one * (one in after)) for one in sorted({*before, *after})]


def _measures(pairing: Pairing) -> dict[str, Any]:
    """Over the splits that both runs scored, or else over those that each did."""
    before, after = zip(*(pairing.scored or pairing.pairs), strict=True)
    costs = []
    for column, (name, unit, least) in _COSTS.items() if pairing.scored else ():
        old, new = _mean(before, column), _mean(after, column)
        if abs(new - old) >= least and max(old, new) >= 1.5 * min(old, new):
            costs.append(f"{name} {old:.{int(unit == 's')}f} → {new:.{int(unit == 's')}f} {unit}")
    difference = pairing.difference
    return {
        "before": _mean(before, pairing.metric),
        "after": _mean(after, pairing.metric),
        "difference": difference.mean,
        "difference_ci": difference.half_width,
        "repeats": difference.repeats,
        "cost": ", ".join(costs),
    }


def _mean(jobs: Sequence[Job], column: str) -> float:
    known = [job[column] for job in jobs if not math.isnan(job[column])]
    return sum(known) / len(known) if known else math.nan


def _number(value: float, prefix: str = "", sign: str = "") -> str:
    return "" if math.isnan(value) else f"{prefix}{round(value, 4) + 0.0:{sign}.4f}"


def _name(run: Run) -> str:
    commit = (run.info["commit"] or "")[:7]
    name = run.folder.resolve().name
    return name if commit in name else f"{name} ({commit})"
