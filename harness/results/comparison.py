"""Sets two runs side by side, row by row."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.errors import UserError, unknown
from harness.results import formats, verdicts
from harness.results.differences import differences
from harness.results.folder import Run
from harness.results.formats import Section
from harness.results.standings import Job, jobs_by_row, step_of
from harness.results.verdicts import Pairing
from harness.scoring import METRICS
from harness.text import counted

MARGIN = 0.002
_COLUMNS = [
    *("dataset", "adapter", "budget", "metric", "before", "after", "difference", "difference_ci", "p_value"),
    *("repeats", "verdict", "reason", "cost"),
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
    #: One row per dataset, adapter and budget. `difference_ci` is half a 95% interval.
    rows: pd.DataFrame
    #: What differs between the runs, in words.
    differences: list[str]

    @property
    def regressed(self) -> bool:
        return bool(self.rows["verdict"].isin(verdicts.REGRESSIONS).any())

    def render(self, format: str = "markdown") -> str:
        """As "markdown", "csv" or "json"."""
        return formats.render(format, list(self._sections()), self.rows)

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


def compare(a: Run, b: Run, metric: str | None = None, margin: float = MARGIN) -> Comparison:
    if metric is not None and metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    if not 0 <= margin < math.inf:
        raise UserError(f"--margin must be 0 or more, not {margin}.")
    adapters = _matched(list(a.info["adapters"]), list(b.info["adapters"]))
    jobs_before, jobs_after = jobs_by_row(a), jobs_by_row(b)

    rows, paired = [], []
    for dataset, facts in (a.info["datasets"] | b.info["datasets"]).items():
        for old_budget, new_budget in _budgets(a.info["settings"]["budget"], b.info["settings"]["budget"]):
            for old, new in adapters:
                before = jobs_before.get((dataset, old_budget, old))
                after = jobs_after.get((dataset, new_budget, new))
                if before is None and after is None:
                    continue
                judged = metric or facts["metric"]
                row = {"dataset": dataset, "adapter": new or old, "budget": new_budget or old_budget, "metric": judged}
                rows.append(row)
                if verdict := _unpaired(a, b, dataset, before, after):
                    scores = (_mean(list((side or {}).values()), judged) for side in (before, after))
                    row |= dict(zip(("before", "after", "verdict", "reason"), (*scores, *verdict), strict=True))
                else:
                    assert before and after
                    pairs = [(before[one], after[one]) for one in before if one in after]
                    paired.append((row, Pairing(judged, pairs, step_of(judged, facts))))

    for (row, pairing), found in zip(paired, verdicts.judge([one for _, one in paired], margin), strict=True):
        row |= _measures(pairing) | {"verdict": found.word, "reason": found.reason, "p_value": found.p_value}
    table = pd.DataFrame([{"cost": "", "repeats": 0} | row for row in rows], columns=_COLUMNS).round(6)
    return Comparison(a, b, margin, table, differences(a, b, [(old, new) for old, new in adapters if old and new]))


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
    return re.split(":|==", adapter)[0]


def _budgets(before: list[float], after: list[float]) -> list[tuple[float, float]]:
    """0 stands for a budget that a run does not have."""
    if len(before) == len(after) and not set(before) & set(after):
        return list(zip(before, after, strict=True))
    return [(one * (one in before), one * (one in after)) for one in sorted({*before, *after})]


def _unpaired(
    a: Run, b: Run, dataset: str, before: dict[int, Job] | None, after: dict[int, Job] | None
) -> tuple[str, str] | None:
    """The verdict on a row whose jobs cannot be paired."""
    if after is None:
        return "removed", ""
    failed = [job for job in after.values() if job["status"] != "ok"]
    failing = f"{failed[0]['status']}: {failed[0]['message']}" if failed else ""
    if before is None:
        return "added", failing
    if any(job["disturbed"] for side in (before, after) for job in side.values()) and not failed:
        return "not comparable", "disturbed"
    if not before.keys() & after.keys():
        return "not comparable", "not run yet"
    if all(job["status"] == "skipped" for job in before.values()):
        skipped = all(job["status"] == "skipped" for job in after.values())
        return ("not comparable", "skipped in both") if skipped else ("added", failing or "was skipped")

    old, new = a.info["datasets"][dataset], b.info["datasets"][dataset]
    common = sorted(before.keys() & after.keys())
    same = {
        "labels": old["labels"] == new["labels"],
        "splits": all(old["splits"][one]["fingerprint"] == new["splits"][one]["fingerprint"] for one in common),
        "budget": before[common[0]]["budget"] == after[common[0]]["budget"],
        "cores": a.info["settings"]["cores"] == b.info["settings"]["cores"],
    }
    if others := [name for name, holds in same.items() if not holds]:
        alike = all(a.info["settings"][name] == b.info["settings"][name] for name in ("seed", "test_size", "split"))
        regrouped = alike and same["labels"] and not same["splits"] and old["features"] != new["features"]
        hint = "where new features tell identical rows apart, use --group or --split random" if regrouped else ""
        return "not comparable", "; ".join(filter(None, [f"other {', '.join(others)}", hint, failing]))
    return None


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
