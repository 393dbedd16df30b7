"""Ranks the adapters on each dataset, and across datasets."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from harness.results.store.folder import StoredRun
from harness.results.store.schema import DatasetInfo, JobRow, SplitInfo, Status
from harness.scoring.statistics import ALPHA, Estimate, estimate


@dataclass(frozen=True, eq=False)
class Standing:
    """One adapter on one dataset."""

    adapter: str
    #: Its jobs on the splits that all adapters have.
    jobs: list[JobRow]
    #: Each metric on each of those splits, with a constant predictor's in place of a failed job's.
    values: dict[str, np.ndarray]
    estimates: dict[str, Estimate]
    #: Adapters with one score share the mean of their places.
    rank: float = math.nan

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
    #: "ahead", "behind", "level", "failed", "leader", or "" with one repeat.
    verdict: str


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

    @property
    def metric(self) -> str:
        return self.info.metric

    @property
    def splits(self) -> list[SplitInfo]:
        return [self.info.splits[repeat] for repeat in self.repeats]

    @property
    def ceiling(self) -> dict[str, Estimate] | None:
        """The scores of a simulation's true probabilities."""
        known = self.info.simulated and self.standings
        return self.standing("", [], [split.ceiling for split in self.splits]).estimates if known else None

    def standing(self, adapter: str, jobs: list[JobRow], scores: Sequence[Mapping[str, float]]) -> Standing:
        """An unranked standing, from the scores on each of the board's splits."""
        values = {metric: np.array([one.get(metric, math.nan) for one in scores]) for metric in self.info.metrics}
        return Standing(adapter, jobs, values, {metric: self.estimate(each) for metric, each in values.items()})

    def pair(self, row: Standing, other: Standing) -> Pair:
        """How one adapter compares with another in the main metric."""
        difference = self.estimate(row.values[self.metric] - other.values[self.metric], self.info.step(self.metric))
        if row.failed or other.failed:
            # A stand-in's scores widen the interval, so that a crash would pass for a draw.
            return Pair(difference, "failed")
        if difference.p_value < ALPHA and difference.repeats > 1:
            return Pair(difference, "ahead" if self.info.main.direction * difference.mean > 0 else "behind")
        return Pair(difference, "leader" if row is other else "level" if difference.repeats > 1 else "")

    def against_leader(self, row: Standing) -> Pair:
        """How an adapter compares with the best one that never failed."""
        return self.pair(row, next((one for one in self.standings if not one.failed), self.standings[0]))

    def estimate(self, values: np.ndarray, step: float = 0.0) -> Estimate:
        """The mean of a value on each split, with an error that allows for the splits' overlap."""
        test_to_train = sum(split.test for split in self.splits) / sum(split.train for split in self.splits)
        return estimate(values, test_to_train * self.info.overlapping, step)


@dataclass(frozen=True, eq=False)
class Summary:
    """The ranks across datasets at one budget."""

    budget: float
    datasets: list[str]
    #: The ranks of each adapter that is ranked on all those datasets, among those adapters. The best mean comes first.
    ranks: dict[str, list[float]]


def jobs_by_row(run: StoredRun) -> dict[tuple[str, float, str], dict[int, JobRow]]:
    """For each planned dataset, budget and adapter, its finished jobs by repeat.

    A job that was disturbed before it had a score is as good as not run.
    """
    planned = itertools.product(run.meta.datasets, run.meta.settings.budget, run.meta.adapters)
    found: dict[tuple[str, float, str], dict[int, JobRow]] = {row: {} for row in planned}
    for job in (job for job in run.jobs if job.status != Status.DISTURBED):
        found[job.dataset, job.budget, job.adapter][job.repeat] = job
    return found


def boards(run: StoredRun) -> list[Board]:
    found = jobs_by_row(run)
    return [
        _board(name, budget, info, {adapter: found[name, budget, adapter] for adapter in run.meta.adapters})
        for name, info in run.meta.datasets.items()
        for budget in run.meta.settings.budget
    ]


def summaries(all_boards: Sequence[Board]) -> list[Summary]:
    """One for each budget. Simulations count only where a run has no real data."""
    real = [board for board in all_boards if not board.info.simulated] or all_boards
    found = []
    for budget in sorted({board.budget for board in real}):
        counted = [board for board in real if board.budget == budget and board.standings]
        places = [{standing.adapter: standing.rank for standing in board.standings} for board in counted]
        everywhere = [name for name in places[0] if all(name in place for place in places)] if places else []
        by_board = [rankdata([place[name] for name in everywhere]).tolist() for place in places]
        ranks = {name: [each[index] for each in by_board] for index, name in enumerate(everywhere)}
        ordered = dict(sorted(ranks.items(), key=lambda item: (sum(item[1]), item[0])))
        found.append(Summary(budget, [board.dataset for board in counted], ordered))
    return found


def _board(name: str, budget: float, info: DatasetInfo, jobs: dict[str, dict[int, JobRow]]) -> Board:
    # An adapter that skips only some splits has failed on them: it must not get to pick its own.
    unranked = {
        adapter: f"skipped: {next(iter(own.values())).message}" if own else "has no result yet"
        for adapter, own in jobs.items()
        if all(job.status == Status.SKIPPED for job in own.values())
    }
    ranked = {adapter: own for adapter, own in jobs.items() if adapter not in unranked}
    repeats = sorted(set.intersection(*map(set, ranked.values()))) if ranked else []
    board = Board(name, budget, info, repeats, [], unranked)
    if not any(info.metric in split.constant for split in board.splits):
        undefined = f"has no {info.main.label}, which these test rows' labels leave undefined"
        return replace(
            board, unranked=unranked | dict.fromkeys(ranked, undefined if repeats else "shares no split yet")
        )

    rows = []
    for adapter, own in ranked.items():
        shared = [own[repeat] for repeat in repeats]
        scores = [job.scores if job.ok else info.splits[job.repeat].constant for job in shared]
        rows.append(board.standing(adapter, shared, scores))
    ranks = rankdata([-info.main.direction * row.estimates[info.metric].mean for row in rows]).tolist()
    rows = [replace(row, rank=rank) for row, rank in zip(rows, ranks, strict=True)]
    return replace(board, standings=sorted(rows, key=lambda row: (row.rank, bool(row.failed), row.adapter)))
