"""Ranks the adapters on each dataset, and across datasets."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.results.folder import DISTURBED, Run
from harness.scoring import METRICS, direction
from harness.scoring.statistics import ALPHA, Estimate, estimate

Job = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Standing:
    """One adapter on one dataset."""

    adapter: str
    #: Its rows of `scores.csv`, on the splits that all adapters have.
    jobs: list[Job]
    #: Each metric on each of those splits, with a constant predictor's in place of a failed job's.
    values: dict[str, np.ndarray]
    estimates: dict[str, Estimate]
    #: Adapters with one score share the mean of their places.
    rank: float
    #: From the leader, paired by split. The leader is the best adapter that never failed.
    difference: Estimate
    #: "leader", "level", "behind", "failed", or "" with one repeat.
    verdict: str

    @property
    def failed(self) -> list[Job]:
        return [job for job in self.jobs if job["status"] != "ok"]

    @property
    def provisional(self) -> bool:
        """Whether a job that was disturbed is among its scores."""
        return any(job["disturbed"] for job in self.jobs)

    def cost(self, column: str) -> float:
        """The mean of a time, or the greatest peak of memory."""
        known = [job[column] for job in self.jobs if not math.isnan(job[column])]
        return math.nan if not known else max(known) if column == "peak_memory_mb" else sum(known) / len(known)


@dataclass(frozen=True, eq=False)
class Board:
    """One dataset at one budget."""

    dataset: str
    budget: float
    #: The dataset's entry in `run.json`.
    facts: dict[str, Any]
    repeats: list[int]
    #: The best first.
    standings: list[Standing]
    #: Why each adapter that is not ranked is not.
    unranked: dict[str, str]
    #: The scores of a simulation's true probabilities.
    ceiling: dict[str, Estimate] | None

    @property
    def metric(self) -> str:
        return str(self.facts["metric"])

    @property
    def test_to_train(self) -> float:
        return _test_to_train([self.facts["splits"][repeat] for repeat in self.repeats])


@dataclass(frozen=True, eq=False)
class Summary:
    """The ranks across datasets at one budget."""

    budget: float
    datasets: list[str]
    #: Of each adapter that is ranked on all those datasets, among those adapters. The best mean comes first.
    ranks: dict[str, list[float]]


def jobs_by_row(run: Run) -> dict[tuple[str, float, str], dict[int, Job]]:
    """For each planned dataset, budget and adapter, its finished jobs by repeat.

    A job that was disturbed before it had a score is as good as not run.
    """
    planned = itertools.product(run.info["datasets"], run.info["settings"]["budget"], run.info["adapters"])
    found: dict[tuple[str, float, str], dict[int, Job]] = {row: {} for row in planned}
    for job in run.scores[run.scores["status"] != DISTURBED].to_dict("records"):
        found[job["dataset"], job["budget"], job["adapter"]][job["repeat"]] = job
    return found


def boards(run: Run) -> list[Board]:
    found = jobs_by_row(run)
    return [
        _board(name, budget, facts, {adapter: found[name, budget, adapter] for adapter in run.info["adapters"]})
        for name, facts in run.info["datasets"].items()
        for budget in run.info["settings"]["budget"]
    ]


def summaries(all_boards: Sequence[Board]) -> list[Summary]:
    """Simulations count only where a run has no real data."""
    real = [board for board in all_boards if not board.facts["simulated"]] or all_boards
    found = []
    for budget in sorted({board.budget for board in real}):
        counted = [board for board in real if board.budget == budget and board.standings]
        places = [{standing.adapter: standing.rank for standing in board.standings} for board in counted]
        everywhere = [name for name in places[0] if all(name in place for place in places)] if places else []
        by_board = [_ranks([place[name] for name in everywhere]) for place in places]
        ranks = {name: [each[index] for each in by_board] for index, name in enumerate(everywhere)}
        ordered = dict(sorted(ranks.items(), key=lambda item: (sum(item[1]), item[0])))
        found.append(Summary(budget, [board.dataset for board in counted], ordered))
    return found


def step_of(metric: str, dataset: dict[str, Any]) -> float:
    """The least by which a metric can move on a dataset, or 0 where that is too little to matter."""
    return float(dataset["splits"][0]["kappa_step"]) if metric.startswith("kappa") else 0.0


def _board(name: str, budget: float, facts: dict[str, Any], jobs: dict[str, dict[int, Job]]) -> Board:
    # An adapter that skips only some splits has failed on them: it must not get to pick its own.
    unranked = {
        adapter: f"skipped: {next(iter(own.values()))['message']}" if own else "has no result yet"
        for adapter, own in jobs.items()
        if all(job["status"] == "skipped" for job in own.values())
    }
    ranked = {adapter: own for adapter, own in jobs.items() if adapter not in unranked}
    repeats = sorted(set.intersection(*map(set, ranked.values()))) if ranked else []
    splits = [facts["splits"][repeat] for repeat in repeats]
    metric = facts["metric"]
    if not any(metric in split["constant"] for split in splits):
        why = (
            f"has no {METRICS[metric]}, which these test rows' classes leave undefined"
            if splits
            else "shares no split yet"
        )
        return Board(name, budget, facts, repeats, [], unranked | dict.fromkeys(ranked, why), None)

    ratio = _test_to_train(splits)
    shared = {adapter: [own[repeat] for repeat in repeats] for adapter, own in ranked.items()}
    values = {
        adapter: _columns([job if job["status"] == "ok" else s["constant"] for job, s in zip(own, splits, strict=True)])
        for adapter, own in shared.items()
    }
    estimates = {adapter: _estimates(own, ratio) for adapter, own in values.items()}
    failed = {adapter: any(job["status"] != "ok" for job in own) for adapter, own in shared.items()}
    loss = {adapter: -direction(metric) * own[metric].mean for adapter, own in estimates.items()}
    order = sorted(ranked, key=lambda adapter: (loss[adapter], failed[adapter], adapter))

    # A stand-in's scores widen every interval, so that beside a failed adapter nothing could be told apart.
    leader = next((adapter for adapter in order if not failed[adapter]), order[0])

    standings = []
    for adapter, rank in zip(order, _ranks([loss[adapter] for adapter in order]), strict=True):
        difference = estimate(values[adapter][metric] - values[leader][metric], ratio, step_of(metric, facts))
        verdict = "failed" if failed[adapter] else _verdict(difference, leads=adapter == leader)
        standings.append(
            Standing(adapter, shared[adapter], values[adapter], estimates[adapter], rank, difference, verdict)
        )
    ceiling = _estimates(_columns([split["ceiling"] for split in splits]), ratio) if facts["simulated"] else None
    return Board(name, budget, facts, repeats, standings, unranked, ceiling)


def _verdict(difference: Estimate, leads: bool) -> str:
    if leads:
        return "leader"
    return "" if difference.repeats < 2 else "behind" if difference.p_value < ALPHA else "level"


def _columns(scores: Sequence[dict[str, Any]]) -> dict[str, np.ndarray]:
    return {metric: np.array([one.get(metric, math.nan) for one in scores]) for metric in METRICS}


def _estimates(columns: dict[str, np.ndarray], ratio: float) -> dict[str, Estimate]:
    return {metric: estimate(column, ratio) for metric, column in columns.items()}


def _test_to_train(splits: Sequence[dict[str, Any]]) -> float:
    return float(sum(split["test"] for split in splits) / sum(split["train"] for split in splits))


def _ranks(losses: Sequence[float]) -> list[float]:
    return [sum(other < loss for other in losses) + (losses.count(loss) + 1) / 2 for loss in losses]
