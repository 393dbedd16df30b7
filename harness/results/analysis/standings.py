"""Ranks the adapters on each dataset, and says which differences are settled."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from harness.results.analysis import evidence
from harness.results.store.folder import StoredRun
from harness.results.store.schema import DatasetInfo, JobRow, RunInfo, SplitInfo, Status, Stop
from harness.scoring.statistics import Design, Estimate, Sample, behind_level, estimate, level

#: Each adapter's jobs on one dataset at one budget, by repeat.
Jobs = Mapping[str, Mapping[int, JobRow]]


@dataclass(frozen=True, eq=False)
class Standing:
    """One adapter on one dataset."""

    adapter: str
    #: Its jobs on the board's splits. With `--settle`, those may be only the first.
    jobs: list[JobRow]
    #: Each metric on each of the board's splits, with a constant predictor's in place of a failed job's.
    samples: dict[str, Sample]
    design: Design
    #: Adapters with one score share the mean of their places.
    rank: float = math.nan
    #: With `--settle`, why it got no further repeats.
    stopped: str = ""

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        return {metric: sample.values for metric, sample in self.samples.items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each metric's mean. A perfect score may be off by a row's worth."""
        return {
            metric: estimate(sample, self.design, 1 / self.design.rows if evidence.is_perfect(sample) else 0.0)
            for metric, sample in self.samples.items()
        }

    @property
    def failed(self) -> list[JobRow]:
        return [job for job in self.jobs if not job.ok]

    @property
    def provisional(self) -> bool:
        """Whether a job that was disturbed is among its scores."""
        return any(job.disturbed for job in self.jobs)

    @property
    def ignored_weights(self) -> bool:
        return any(job.ignored_weights for job in self.jobs)

    def cost(self, column: str) -> float:
        """The mean of a time, or the greatest peak of memory."""
        known = [value for job in self.jobs if not math.isnan(value := getattr(job, column))]
        return math.nan if not known else max(known) if column == "peak_memory_mb" else sum(known) / len(known)


class Pair(NamedTuple):
    #: One adapter's score less another's, paired by split.
    difference: Estimate
    #: "ahead", "behind", "tied", "unclear", "failed" or "leader".
    verdict: str
    #: For "unclear": about how many more repeats would settle it, with infinity for none, and NaN if that is unknown.
    more_repeats: float = math.nan


@dataclass(frozen=True, eq=False)
class Board:
    """One dataset at one budget."""

    dataset: str
    budget: float
    info: DatasetInfo
    repeats: list[int]
    #: The best first.
    standings: list[Standing]
    #: Why each adapter that is not ranked is not.
    unranked: dict[str, str]
    margin: float
    #: How often the verdicts may have been looked at to decide whether to go on.
    looks: int = 1

    @property
    def metric(self) -> str:
        return self.info.metric

    @property
    def splits(self) -> list[SplitInfo]:
        return [self.info.splits[repeat] for repeat in self.repeats]

    @cached_property
    def design(self) -> Design:
        return evidence.on_new_data(self.info, self.repeats)

    @cached_property
    def ceiling(self) -> dict[str, Estimate] | None:
        """The scores of a simulation's true probabilities."""
        known = self.info.simulated and self.standings
        return self.stand_in([(one.ceiling, one.ceiling_jackknife) for one in self.splits]).estimates if known else None

    @cached_property
    def leader(self) -> Standing:
        """The best adapter that has every split, and if possible never failed."""
        whole = [one for one in self.standings if len(one.jobs) == len(self.repeats)]
        return next((one for one in whole if not one.failed), whole[0])

    @property
    def alpha(self) -> float:
        """The chance of a wrong `behind` for one pair, such that it is `ALPHA` over all rivals and looks."""
        return behind_level(self.looks, len(self.standings))

    def stand_in(self, scored: list[evidence.Scored]) -> Standing:
        """A standing without jobs, from the scores on each of the board's splits."""
        return Standing("", [], evidence.samples(self.info.metrics, scored), self.design)

    def difference(self, row: Standing, other: Standing) -> Estimate:
        return evidence.difference(row.samples, other.samples, self.metric, self.info, self.design)

    def margin_between(self, *rows: Standing) -> float:
        """The difference in the main metric that is too small to matter."""
        return self.margin * (
            min(abs(one.estimates[self.metric].mean) for one in rows) if self.info.main.relative else 1
        )

    def pair(self, row: Standing, other: Standing) -> Pair:
        """How one adapter compares with another in the main metric."""
        difference = self.difference(row, other)
        if row.failed or other.failed:
            # A stand-in's scores widen the interval, so that a crash would pass for a draw.
            return Pair(difference, "failed")
        if row is other:
            return Pair(difference, "leader")
        size, margin, tie_chance = abs(difference.mean), self.margin_between(row, other), level(self.looks)
        if self._may_agree_by_luck(row, other, difference):
            # No tie is shown until one of the rows that were tested weighs less than the margin.
            totals = range(difference.repeats, self.info.most_repeats + 1)
            enough = (
                total for total in totals if margin * self.design.rows * min(total, self.info.parts or total) >= 1
            )
            if more := next(enough, math.inf) - difference.repeats:
                return Pair(replace(difference, scales=np.full(1, np.nan)), "unclear", more)
        to_tie, to_part = difference.reach(tie_chance), difference.reach(self.alpha)
        if size + to_tie <= margin:
            return Pair(difference, "tied")
        if size > to_part:
            return Pair(difference, "ahead" if self.info.main.direction * difference.mean > 0 else "behind")
        if math.isnan(to_part):
            return Pair(difference, "unclear")
        settling = (
            total - difference.repeats
            for total in range(difference.repeats + 1, self.info.most_repeats + 1)
            if size > difference.reach_with(total, to_part, self.alpha)
            or size + difference.reach_with(total, to_tie, tie_chance) <= margin
        )
        return Pair(difference, "unclear", next(settling, math.inf))

    def _may_agree_by_luck(self, row: Standing, other: Standing, difference: Estimate) -> bool:
        """Whether two adapters have one and the same score, with no sign that they are one and the same model."""
        if difference.mean or difference.half_width or self.info.main.relative:
            return False
        perfect = any(evidence.is_perfect(one.samples[self.metric]) for one in (row, other))
        return perfect or evidence.differ(row.samples, other.samples)

    @cached_property
    def against_leader(self) -> dict[str, Pair]:
        """How each adapter compares with the leader. One that had stopped must catch up before it can be ahead."""
        pairs = {one.adapter: self.pair(one, self.leader) for one in self.standings}
        for one in (one for one in self.standings if pairs[one.adapter].verdict == "ahead"):
            pairs[one.adapter] = Pair(pairs[one.adapter].difference, "unclear", len(self.repeats) - len(one.jobs))
        return pairs


def jobs_by_row(run: StoredRun) -> dict[tuple[str, float, str], dict[int, JobRow]]:
    """For each planned dataset, budget and adapter, its finished jobs by repeat.

    A job that was disturbed before it had a score is as good as not run.
    """
    found: dict[tuple[str, float, str], dict[int, JobRow]] = {row: {} for row in run.meta.planned_repeats()}
    for job in (job for job in run.jobs if job.status != Status.DISTURBED):
        found[job.row][job.repeat] = job
    return found


def boards(run: StoredRun) -> list[Board]:
    found, meta = jobs_by_row(run), run.meta
    return [
        board(
            meta,
            name,
            budget,
            {adapter: found[name, budget, adapter] for adapter in meta.adapters},
            {stop.adapter: stop for stop in meta.stops if (stop.dataset, stop.budget) == (name, budget)},
        )
        for name in meta.datasets
        for budget in meta.settings.budget
    ]


def board(meta: RunInfo, name: str, budget: float, jobs: Jobs, stops: Mapping[str, Stop]) -> Board:
    """Ranks the adapters on the splits that all of them have, apart from those that had stopped by then."""
    info = meta.datasets[name]
    # An adapter that skips only some splits has failed on them: it must not get to pick its own.
    unranked = {
        adapter: f"skipped: {next(iter(own.values())).message}" if own else "has no result yet"
        for adapter, own in jobs.items()
        if all(job.status == Status.SKIPPED for job in own.values())
    }
    last = {adapter: stop.repeats for adapter, stop in stops.items()}
    ranked = {
        adapter: {repeat: job for repeat, job in own.items() if repeat < last.get(adapter, math.inf)}
        for adapter, own in jobs.items()
        if adapter not in unranked
    }
    repeats = [
        repeat
        for repeat in sorted(set().union(*ranked.values()))
        if all(repeat in own or repeat >= last.get(adapter, math.inf) for adapter, own in ranked.items())
    ]
    looks = len(info.splits) if meta.settings.settle and stops else 1
    empty = Board(name, budget, info, repeats, [], unranked, meta.settings.margin, looks)
    if not any(info.metric in split.constant for split in empty.splits):
        undefined = f"has no {info.main.label}, which these test rows' labels leave undefined"
        return replace(
            empty, unranked=unranked | dict.fromkeys(ranked, undefined if repeats else "shares no split yet")
        )

    rows = []
    for adapter, own in ranked.items():
        row = empty.stand_in([_scored(own.get(repeat), info) for repeat in repeats])
        shared, stopped = [own[one] for one in repeats if one in own], stops[adapter].reason if adapter in stops else ""
        rows.append(replace(row, adapter=adapter, jobs=shared, stopped=stopped))
    # Rows with different splits can be ranked only by their differences from one that has them all.
    whole = [row.values[info.metric] for row in rows if len(row.jobs) == len(repeats)]
    best = max(whole, key=lambda values: info.main.direction * np.nanmean(values))
    gaps = [np.ma.masked_invalid(best - row.values[info.metric]).mean() or 0.0 for row in rows]
    ranks = rankdata([float(f"{info.main.direction * gap:.9g}") for gap in gaps]).tolist()
    rows = [replace(row, rank=rank) for row, rank in zip(rows, ranks, strict=True)]
    return replace(empty, standings=sorted(rows, key=lambda row: (row.rank, bool(row.failed), row.adapter)))


def _scored(job: JobRow | None, info: DatasetInfo) -> evidence.Scored:
    if job is None:
        return {}, ""
    return (job.scores, job.jackknife) if job.ok else (info.splits[job.repeat].constant, "")
