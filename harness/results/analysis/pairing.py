"""Decides whether one row's jobs in two runs can be set against each other, and which of them."""

from dataclasses import dataclass
from typing import NamedTuple

from harness.results.analysis.gate import Gap
from harness.results.analysis.standings import jobs_by_row
from harness.results.store.folder import StoredRun
from harness.results.store.schema import FAILURES, NO_JOB, SPLITTING, JobRow, Status
from harness.results.store.terms import Terms


@dataclass(frozen=True, eq=False)
class RowJobs:
    """One run's jobs of one adapter on one dataset at one budget."""

    run: StoredRun
    dataset: str
    budget: float
    #: The undisturbed jobs, by repeat.
    jobs: dict[int, JobRow]
    disturbed: bool
    planned: int
    terms: Terms

    @classmethod
    def all_of(cls, run: StoredRun) -> dict[tuple[str, float, str], "RowJobs"]:
        """All of a run's rows, by dataset, budget and adapter, but for those that an imported file lacks."""
        disturbed, rows = {job.row for job in run.jobs if job.disturbed}, {}
        for row, jobs in jobs_by_row(run).items():
            repeats, terms, _ = run.rows[row]
            if repeats or not terms.source:
                calm = {repeat: job for repeat, job in jobs.items() if not job.disturbed}
                rows[row] = cls(run, *row[:2], calm, row in disturbed, len(repeats), terms)
        return rows

    @property
    def gap(self) -> str:
        """Why the row lacks results that its run planned, or "" if it has them all."""
        unfinished = len(self.jobs) < self.planned
        return Gap.DISTURBED if self.disturbed else Gap.UNFINISHED if unfinished else ""

    @property
    def failed(self) -> list[JobRow]:
        return [job for job in self.jobs.values() if not job.ok]

    @property
    def skipped(self) -> bool:
        return bool(self.jobs) and all(job.status == Status.SKIPPED for job in self.jobs.values())

    @property
    def processors(self) -> set[str]:
        return {one.processor for one in self.run.provenances(self.jobs.values())}


class Unpaired(NamedTuple):
    verdict: str
    reason: str
    gap: str = ""


def pairs(before: RowJobs, after: RowJobs) -> list[tuple[JobRow, JobRow]]:
    return [(job, after.jobs[repeat]) for repeat, job in before.jobs.items() if repeat in after.jobs]


def unpaired(before: RowJobs | None, after: RowJobs | None, metric: str) -> Unpaired | None:
    """The verdict on a row that cannot be judged pair by pair, or None if it can. A new failure takes precedence."""
    if after is None:
        return Unpaired("removed", "", "" if before and before.skipped else Gap.MISSING)
    if before is None or before.skipped:
        if crashed := [job for job in after.failed if job.status in FAILURES]:
            return _newly_failing(after, crashed[0])
        if before and after.skipped:
            if all(job.unsuited for job in after.jobs.values()):
                return Unpaired("not comparable", "not made for this task")
            return Unpaired("not comparable", "skipped in both", Gap.UNSCORED)
        return Unpaired("added", "was skipped" if before else "skipped" if after.skipped else "", after.gap)

    # A job that never began, as after a failed install, is no result to improve on.
    if any(job.job == NO_JOB for job in before.failed if job.status == Status.ERROR):
        crashed = [job for job in after.failed if job.job != NO_JOB]
        reason = f"the baseline never ran: {before.failed[0].message}"
        return _newly_failing(after, crashed[0]) if crashed else Unpaired("not comparable", reason, Gap.UNSCORED)
    obstacle = _obstacle(before, after, metric)
    # Where splits cannot be matched, a failure is new if the row fails more often than it did.
    unmatched = [job for job in after.failed if obstacle or job.repeat not in before.jobs]
    if unmatched and len(after.failed) * max(1, len(before.jobs)) > len(before.failed) * len(after.jobs):
        return _newly_failing(after, unmatched[0])
    return obstacle


def _newly_failing(row: RowJobs, job: JobRow) -> Unpaired:
    return Unpaired("newly failing", f"fails on {len(row.failed)} of {len(row.jobs)}; {job.status}: {job.message}")


def _obstacle(before: RowJobs, after: RowJobs, metric: str) -> Unpaired | None:
    a, b = before.run.meta, after.run.meta
    old, new = a.datasets[before.dataset], b.datasets[after.dataset]
    common = sorted(before.jobs.keys() & after.jobs.keys())
    same = {
        "labels": old.same_labels(new),
        "splits": old.same_splits(new, common),
        "metric": metric in old.metrics and old.metrics[metric].definition == new.metrics[metric].definition,
        "budget": before.budget == after.budget,
        "cores": before.terms.cores == after.terms.cores,
    }
    if others := [name for name, holds in same.items() if not holds]:
        alike = a.settings.pick(*SPLITTING) == b.settings.pick(*SPLITTING)
        regrouped = alike and others[0] == "splits" and old.features != new.features
        hint = "; where new features tell identical rows apart, use --group or --split random" if regrouped else ""
        return Unpaired("not comparable", f"other {', '.join(others)}{hint}", Gap.OTHER_TERMS)
    if not common:
        return Unpaired("not comparable", gap := after.gap or before.gap, gap)
    if before.processors and after.processors and before.processors != after.processors:
        return Unpaired("not comparable", "another processor", Gap.PROCESSOR)
    if before.terms.publication != after.terms.publication:
        return Unpaired("not comparable", "unstated budget or hardware", Gap.OTHER_TERMS)
    return None
