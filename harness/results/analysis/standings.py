"""Ranks the adapters on each dataset, and says which differences are settled."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import structs

from harness.results.analysis import evidence
from harness.results.analysis.standing import Standing as Standing
from harness.results.store.folder import PlannedRow, StoredRun
from harness.results.store.schema import DatasetInfo, JobRow, RunInfo, SplitInfo, Status, Stop
from harness.results.store.terms import Terms
from harness.scoring.statistics import Design, Estimate, behind_level, level

#: Each adapter's jobs on one dataset at one budget, by repeat.
Jobs = Mapping[str, Mapping[int, JobRow]]
#: In the place of a verdict between rows with other budgets or hardware.
UNEQUAL = "unequal"


class Pair(NamedTuple):
    #: One adapter's score less another's, paired by split.
    difference: Estimate
    #: "ahead", "behind", "tied", "unclear", "failed", "leader" or `UNEQUAL`.
    verdict: str
    #: For "unclear": about how many more repeats would settle it, with infinity for none, and NaN if that is unknown.
    more_repeats: float = math.nan


@dataclass(frozen=True, eq=False)
class Board:
    """One dataset at one budget. In a join, rows of other budgets may be ranked in that budget's table."""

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
    #: What each adapter ran with, whether it is ranked or not.
    terms: Mapping[str, Terms] = field(default_factory=dict)
    #: The number of splits that some adapter has a result of, which may be more than all of them share.
    reached: int = 0
    #: Whether no constant predictor's score is known, so that a failure counts as just below the worst score.
    lacks_constant: bool = False
    #: The adapter whose Elo is 1000, or "" for the median one.
    elo_anchor: str = ""

    @property
    def metric(self) -> str:
        return self.info.metric

    @property
    def splits(self) -> list[SplitInfo]:
        return [self.info.splits[repeat] for repeat in self.repeats]

    @property
    def jobs(self) -> list[JobRow]:
        """The jobs of its ranked rows."""
        return [job for one in self.standings for job in one.jobs]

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
        """The best adapter that has every split and if possible never failed, among the most rows on equal terms."""
        whole = [one for one in self.standings if len(one.jobs) == len(self.repeats)]
        return min(whole, key=lambda one: (-self._peers[self.terms.get(one.adapter)], bool(one.failed)))

    @cached_property
    def _peers(self) -> Counter[Terms | None]:
        return Counter(self.terms.get(one.adapter) for one in self.standings)

    @property
    def runs(self) -> int:
        """The number of runs that its rows come from."""
        return len({one.run for one in self.terms.values()})

    @property
    def mixed(self) -> bool:
        """Whether its ranked rows differ in their budget or hardware."""
        return len(self._peers) > 1

    @property
    def alpha(self) -> float:
        """The chance of a wrong `behind` for one pair, such that it is `ALPHA` over all rivals and looks."""
        return behind_level(self.looks, len(self.standings))

    def place(self, row: Standing) -> int:
        """A row's number in the table. Rows with one rank share the first of their places."""
        return 1 + sum(other.rank < row.rank for other in self.standings)

    def stand_in(self, scored: list[evidence.Scored]) -> Standing:
        """A standing without jobs, from the scores on each of the board's splits."""
        return Standing("", [], evidence.samples(self.info.metrics, scored), self.design)

    def difference(self, row: Standing, other: Standing) -> Estimate:
        own = evidence.difference(row.samples, other.samples, self.metric, self.info, self.design)
        if row.uncut and other.uncut:
            return evidence.with_spread_of(own, self.difference(row.uncut, other.uncut))
        return own

    def margin_between(self, *rows: Standing) -> float:
        """The difference in the main metric that is too small to matter."""
        return self.margin * (
            min(abs(one.estimates[self.metric].mean) for one in rows) if self.info.main.relative else 1
        )

    def pair(self, row: Standing, other: Standing) -> Pair:
        """How one adapter compares with another in the main metric."""
        difference = self.difference(row, other)
        own, theirs = self.terms.get(row.adapter), self.terms.get(other.adapter)
        if not row.failed and (own != theirs or (self.mixed and self._peers[own] == 1)):
            return Pair(difference, UNEQUAL)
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
    found: dict[tuple[str, float, str], dict[int, JobRow]] = {row: {} for row in run.rows}
    for job in (job for job in run.jobs if job.status != Status.DISTURBED):
        found[job.row][job.repeat] = job
    return found


def boards(run: StoredRun) -> list[Board]:
    found, meta = jobs_by_row(run), run.meta
    stops = {stop.row: stop for stop in meta.stops}
    tables: dict[str, dict[float, list[tuple[str, float, str]]]] = {name: {} for name in meta.datasets}
    for row, planned in run.rows.items():
        tables[row[0]].setdefault(planned.table, []).append(row)
    made = (
        board(
            meta,
            name,
            budget,
            {row[2]: found[row] for row in rows},
            {row[2]: stops[row] for row in rows if row in stops},
            {row[2]: run.rows[row] for row in rows},
        )
        for name, own in tables.items()
        for budget, rows in (sorted(own.items()) if run.joined else own.items())
    )
    several = len(meta.processors) > 1
    return [replace(_warned_of_processors(one, meta) if several else one, elo_anchor=run.elo_anchor) for one in made]


def _warned_of_processors(board: Board, meta: RunInfo) -> Board:
    """The board with a warning, if rows that get verdicts against each other ran a split on different processors."""
    used = defaultdict[tuple[Terms, int], set[str]](set)
    for job in (job for job in board.jobs if job.provenance):
        used[board.terms[job.adapter], job.repeat].add(meta.provenance[job.provenance].processor)
    if not (names := sorted({name for own in used.values() if len(own) > 1 for name in own})):
        return board
    warning = f"Jobs of one split ran on different processors ({'; '.join(names)}), so a verdict may be due to that."
    return replace(board, info=structs.replace(board.info, warnings=[*board.info.warnings, warning]))


def board(
    meta: RunInfo,
    name: str,
    budget: float,
    jobs: Jobs,
    stops: Mapping[str, Stop],
    planned: Mapping[str, PlannedRow] | None = None,
) -> Board:
    """Ranks the adapters on the splits that all of them have, apart from those that had stopped by then."""
    info, planned = meta.datasets[name], planned or {}
    # An adapter that skips only some splits has failed on them: it must not get to pick its own.
    unranked = {
        adapter: f"skipped: {next(iter(own.values())).message}" if own else "has no result yet"
        for adapter, own in jobs.items()
        if all(job.status == Status.SKIPPED for job in own.values())
    }
    unranked |= {adapter: "has no result in its file" for adapter, row in planned.items() if not row.repeats}
    last = {adapter: stop.repeats for adapter, stop in stops.items()}
    ranked = {
        adapter: {repeat: job for repeat, job in own.items() if repeat < last.get(adapter, math.inf)}
        for adapter, own in jobs.items()
        if adapter not in unranked
    }
    reached = sorted(set().union(*ranked.values()))
    repeats = [
        repeat
        for repeat in reached
        if all(repeat in own or repeat >= last.get(adapter, math.inf) for adapter, own in ranked.items())
    ]
    looks = len(info.splits) if meta.settings.settle and stops else 1
    if repeats:
        # In a join, a row may have stopped before the first split that the others share.
        unranked |= {adapter: "shares no split" for adapter, own in ranked.items() if own.keys().isdisjoint(repeats)}
        ranked = {adapter: own for adapter, own in ranked.items() if adapter not in unranked}
    lacks_constant = any(_lacks_constant(info, repeat) for repeat in repeats)
    info = evidence.with_worst_as_constant(info, ranked.values()) if lacks_constant else info
    terms = {adapter: row.terms for adapter, row in planned.items()}
    empty = Board(
        name, budget, info, repeats, [], unranked, meta.settings.margin, looks, terms, len(reached), lacks_constant
    )
    if not any(info.metric in split.constant for split in empty.splits):
        undefined = f"has no {info.main.label}, which these test rows' labels leave undefined"
        undefined = "failed on every split" if lacks_constant else undefined
        return replace(
            empty, unranked=unranked | dict.fromkeys(ranked, undefined if repeats else "shares no split yet")
        )

    rows = []
    for adapter, own in ranked.items():
        row = empty.stand_in([_scored(own.get(repeat), info) for repeat in repeats])
        shared, stopped = [own[one] for one in repeats if one in own], stops[adapter].reason if adapter in stops else ""
        is_cut = len(own) > len(repeats) and adapter in terms and terms[adapter].source
        uncut = empty.stand_in([_scored(own.get(repeat), info) for repeat in reached]) if is_cut else None
        rows.append(replace(row, adapter=adapter, jobs=shared, stopped=stopped, uncut=uncut))
    ranks = evidence.ranks(evidence.errors([row.values[info.metric] for row in rows], info.main)).tolist()
    rows = [replace(row, rank=rank) for row, rank in zip(rows, ranks, strict=True)]
    return replace(empty, standings=sorted(rows, key=lambda row: (row.rank, bool(row.failed), row.adapter)))


def _lacks_constant(info: DatasetInfo, repeat: int) -> bool:
    """Whether a split is known only from a file that has no constant predictor's score on it."""
    return not info.splits[repeat].test and info.metric not in info.splits[repeat].constant


def _scored(job: JobRow | None, info: DatasetInfo) -> evidence.Scored:
    if job is None:
        return {}, ""
    return (
        (job.scores, job.jackknife)
        if job.ok or job.status == Status.IMPUTED
        else (info.splits[job.repeat].constant, "")
    )
