"""Sets two runs side by side, row by row."""

import math
import re
from collections.abc import Iterable, Sequence

from harness.results.analysis import verdicts
from harness.results.analysis.gate import ComparedRow, Gap
from harness.results.analysis.pairing import RowJobs, pairs, unpaired
from harness.results.analysis.verdicts import Pairing
from harness.results.store.folder import StoredRun
from harness.results.store.schema import JobRow

#: A cost is shown if it changes by half and by at least this much.
_COSTS = {
    "fit_seconds": ("fit", "s", 1),
    "predict_seconds": ("prediction", "s", 0.5),
    "peak_memory_mb": ("memory", "MB", 100),
}


def compared_rows(a: StoredRun, b: StoredRun, metric: str | None, margin: float) -> list[ComparedRow]:
    """Compares each dataset, adapter and budget of either run. A dataset that lacks `metric` is judged by its own."""
    rows_before, rows_after = RowJobs.all_of(a), RowJobs.all_of(b)
    rows, paired = [], []
    for dataset, info in (a.meta.datasets | b.meta.datasets).items():
        judged = metric if metric and metric in info.metrics else info.metric
        for old_budget, new_budget in _budgets(a.meta.settings.budget, b.meta.settings.budget):
            for old, new in matched_adapters(a, b):
                before, after = rows_before.get((dataset, old_budget, old)), rows_after.get((dataset, new_budget, new))
                if before is None and after is None:
                    continue
                rows.append(row := ComparedRow(dataset, new or old, new_budget or old_budget, judged))
                if found := unpaired(before, after, judged):
                    row.before = _score(before.jobs.values() if before else (), judged)
                    row.after = _score(after.jobs.values() if after else (), judged)
                    row.verdict, row.reason, row.gap = found
                else:
                    assert before and after
                    row.gap = before.gap or after.gap
                    paired.append((row, Pairing(judged, info, pairs(before, after))))

    for (row, pairing), verdict in zip(paired, verdicts.judge([one for _, one in paired], margin), strict=True):
        _measure(row, pairing)
        row.verdict, row.p_value = verdict.word, verdict.p_value
        row.reason = "; ".join(filter(None, [row.gap, verdict.reason]))
        if verdict.word == "not comparable" and not row.gap:
            row.gap = Gap.ONE_REPEAT if verdicts.ONE_REPEAT in row.reason else Gap.OTHER_TERMS
    # Rows that fail on both sides are no news, but a comparison of nothing else has compared nothing.
    for row in rows if all(math.isnan(row.after) for row in rows) else ():
        row.gap = row.gap or Gap.UNSCORED
    return rows


def matched_adapters(a: StoredRun, b: StoredRun) -> list[tuple[str, str]]:
    """Each adapter's name in both runs, with "" where one lacks it.

    One that is left over once on each side is the same adapter, with other parameters or another version.
    """
    before, after = a.meta.adapters, b.meta.adapters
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
    """The two runs' budgets in pairs, with 0 for one that a run does not have."""
    if len(before) == len(after) and not set(before) & set(after):
        return list(zip(before, after, strict=True))
    return [(one * (one in before), one * (one in after)) for one in sorted({*before, *after})]


def _measure(row: ComparedRow, pairing: Pairing) -> None:
    """Fills in the scores and costs over the splits that both runs scored, or else over those that each did."""
    before, after = zip(*(pairing.scored or pairing.pairs), strict=True)
    costs = []
    for column, (name, unit, least) in _COSTS.items() if pairing.scored else ():
        old, new = (_mean([getattr(job, column) for job in jobs]) for jobs in (before, after))
        if abs(new - old) >= least and max(old, new) >= 1.5 * min(old, new):
            costs.append(f"{name} {old:.{int(unit == 's')}f} → {new:.{int(unit == 's')}f} {unit}")
    row.before, row.after, row.cost = _score(before, row.metric), _score(after, row.metric), ", ".join(costs)
    difference = pairing.difference
    row.difference, row.difference_ci, row.repeats = difference.mean, difference.half_width, difference.repeats


def _score(jobs: Iterable[JobRow], metric: str) -> float:
    return _mean([job.score(metric) for job in jobs])


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return sum(known) / len(known) if known else math.nan
