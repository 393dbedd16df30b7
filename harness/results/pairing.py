"""Decides whether one row's jobs in two runs can be set against each other, and which of them."""

from dataclasses import dataclass
from typing import NamedTuple

from harness.results.folder import FAILURES, NO_JOB, Run
from harness.results.gate import Gap
from harness.results.standings import Job, jobs_by_row


@dataclass(frozen=True, eq=False)
class RowJobs:
    """One adapter on one dataset at one budget, in one run."""

    run: Run
    dataset: str
    budget: float
    #: The undisturbed ones, by repeat.
    jobs: dict[int, Job]
    disturbed: bool

    @classmethod
    def all_of(cls, run: Run) -> dict[tuple[str, float, str], "RowJobs"]:
        """By dataset, budget and adapter."""
        marked = run.scores[run.scores["disturbed"] != ""]
        disturbed = set(zip(marked["dataset"], marked["budget"], marked["adapter"], strict=True))
        return {
            row: cls(run, *row[:2], {n: job for n, job in jobs.items() if not job["disturbed"]}, row in disturbed)
            for row, jobs in jobs_by_row(run).items()
        }

    @property
    def gap(self) -> str:
        """Why it lacks results that its run planned, or ""."""
        unfinished = len(self.jobs) < self.run.info["settings"]["repeats"]
        return Gap.DISTURBED if self.disturbed else Gap.UNFINISHED if unfinished else ""

    @property
    def failed(self) -> list[Job]:
        return [job for job in self.jobs.values() if job["status"] != "ok"]

    @property
    def skipped(self) -> bool:
        return bool(self.jobs) and all(job["status"] == "skipped" for job in self.jobs.values())

    @property
    def processors(self) -> set[str]:
        keys = {job["provenance"] for job in self.jobs.values()} - {""}
        return {self.run.info["provenance"][key]["processor"] for key in keys}


class Unpaired(NamedTuple):
    verdict: str
    reason: str
    gap: str = ""


def pairs(before: RowJobs, after: RowJobs) -> list[tuple[Job, Job]]:
    return [(job, after.jobs[repeat]) for repeat, job in before.jobs.items() if repeat in after.jobs]


def unpaired(before: RowJobs | None, after: RowJobs | None) -> Unpaired | None:
    """The verdict on a row that is not judged by its pairs of jobs. A new failure comes before any other."""
    if after is None:
        return Unpaired("removed", "", "" if before and before.skipped else Gap.MISSING)
    if before is None or before.skipped:
        if crashed := [job for job in after.failed if job["status"] in FAILURES]:
            return _newly_failing(after, crashed[0])
        if before and after.skipped:
            return Unpaired("not comparable", "skipped in both", Gap.UNSCORED)
        return Unpaired("added", "was skipped" if before else "skipped" if after.skipped else "", after.gap)

    # A job that never began, as after a failed install, is no result to improve on.
    if any(job["job"] == NO_JOB for job in before.failed if job["status"] == "error"):
        crashed = [job for job in after.failed if job["job"] != NO_JOB]
        reason = f"the baseline never ran: {before.failed[0]['message']}"
        return _newly_failing(after, crashed[0]) if crashed else Unpaired("not comparable", reason, Gap.UNSCORED)
    obstacle = _obstacle(before, after)
    # Where splits cannot be matched, a failure is new if the row fails more often than it did.
    unmatched = [job for job in after.failed if obstacle or job["repeat"] not in before.jobs]
    if unmatched and len(after.failed) * max(1, len(before.jobs)) > len(before.failed) * len(after.jobs):
        return _newly_failing(after, unmatched[0])
    return obstacle


def _newly_failing(row: RowJobs, job: Job) -> Unpaired:
    return Unpaired(
        "newly failing", f"fails on {len(row.failed)} of {len(row.jobs)}; {job['status']}: {job['message']}"
    )


def _obstacle(before: RowJobs, after: RowJobs) -> Unpaired | None:
    a, b = before.run.info, after.run.info
    old, new = a["datasets"][before.dataset], b["datasets"][after.dataset]
    common = sorted(before.jobs.keys() & after.jobs.keys())
    same = {
        "labels": old["labels"] == new["labels"],
        "splits": all(old["splits"][one]["fingerprint"] == new["splits"][one]["fingerprint"] for one in common),
        "budget": before.budget == after.budget,
        "cores": a["settings"]["cores"] == b["settings"]["cores"],
    }
    if others := [name for name, holds in same.items() if not holds]:
        alike = all(a["settings"][name] == b["settings"][name] for name in ("seed", "test_size", "split"))
        regrouped = alike and same["labels"] and not same["splits"] and old["features"] != new["features"]
        hint = "; where new features tell identical rows apart, use --group or --split random" if regrouped else ""
        return Unpaired("not comparable", f"other {', '.join(others)}{hint}", Gap.OTHER_TERMS)
    if not common:
        return Unpaired("not comparable", gap := after.gap or before.gap, gap)
    if before.processors and after.processors and before.processors != after.processors:
        return Unpaired("not comparable", "another processor", Gap.PROCESSOR)
    return None
