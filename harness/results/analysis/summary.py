"""Pools the standings across datasets: four figures with intervals, and a verdict against the leader."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from harness.results.analysis import evidence
from harness.results.analysis.evidence import known_mean
from harness.results.analysis.standings import UNEQUAL, Board, Standing
from harness.results.store.schema import Status
from harness.scoring.statistics import ALPHA, behind_level

#: From this many datasets on, they are taken as a sample of tasks at large.
MANY = 10
FIGURES = ("mean_rank", "win_rate", "elo", "improvability")
_DRAWS = 200
#: No dataset counts for more than this many standard errors, or one rout would outweigh any number of clear losses.
_CAP = 3.0
#: Every two adapters are taken to have drawn this share of a dataset, so that one that always loses has an Elo.
_DRAWN = 0.05


class Figure(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Pooled:
    """One adapter across the datasets."""

    adapter: str
    #: Its rank on each dataset.
    ranks: list[float]
    figures: dict[str, Figure]
    #: "leader", "behind", "tied", "unclear", `UNEQUAL`, or "failed" if none of its jobs gave a score.
    verdict: str
    #: The datasets that it is not ranked on, where it counts as a constant predictor.
    absent: list[str]
    #: The datasets on which a job of it failed.
    failing: list[str]
    #: The datasets on which a publisher gave it another method's score.
    imputed: list[str]

    @property
    def mean_rank(self) -> float:
        """Without the last digits, which depend on the order of summation."""
        return round(self.figures["mean_rank"].value, 9)


@dataclass(frozen=True, eq=False)
class Summary:
    """All adapters across the datasets at one budget."""

    budget: float
    boards: list[Board]
    #: The best mean rank first.
    rows: list[Pooled]
    #: The row that the others are set against: the best that has every dataset, among the most rows on equal terms.
    leader: Pooled
    #: With many datasets: Nemenyi's least difference in mean rank that counts, and the p-value of Friedman's test.
    critical_difference: float = math.nan
    friedman: float = math.nan

    @property
    def datasets(self) -> list[str]:
        return [board.dataset for board in self.boards]

    @property
    def at_large(self) -> bool:
        return len(self.boards) >= MANY

    def place(self, row: Pooled) -> int:
        """A row's number in the table. Rows with one mean rank share the first of their places."""
        return 1 + sum(other.mean_rank < row.mean_rank for other in self.rows)

    def cost(self, adapter: str, column: str) -> float:
        """The mean of an adapter's time over the datasets, or NaN if one of them lacks it."""
        own = [one.cost(column) for board in self.boards for one in board.standings if one.adapter == adapter]
        return sum(own) / len(own) if len(own) == len(self.boards) else math.nan

    @property
    def mixed(self) -> bool:
        """Whether its rows differ in their budget or hardware on any dataset."""
        return any(board.mixed for board in self.boards)

    @property
    def elo_anchor(self) -> str:
        """The adapter whose Elo is 1000, or "" for the median one."""
        return next((row.adapter for row in self.rows if row.adapter == self.boards[0].elo_anchor), "")


class _Outcome(NamedTuple):
    """What the figures need of one dataset, or their sums over several. Leading axes may hold many draws."""

    ranks: np.ndarray
    #: The share of the splits that each adapter wins against each other one, with a tie as half.
    wins: np.ndarray
    improvability: np.ndarray


def summaries(all_boards: Sequence[Board]) -> list[Summary]:
    """One for each budget at which anything is ranked. Simulations count only where a run has no real data.

    In a join, not every adapter was run on every dataset. Then there is one for each set of adapters that were run on
    a dataset together, unless another dataset has all of these and more.
    """
    real = [board for board in all_boards if not board.info.simulated] or all_boards
    ranked = [board for board in real if board.standings]
    groups: dict[tuple[float, frozenset[str]], list[Board]] = {}
    for board in sorted(ranked, key=lambda board: board.budget):
        groups.setdefault((board.budget, frozenset(board.terms)), []).append(board)
    return [
        _summary(budget, boards)
        for (budget, adapters), boards in groups.items()
        if not any(budget == other and adapters < more for other, more in groups)
    ]


def error_saved(boards: Sequence[Board], adapter: str, other: str) -> float:
    """The share of the other's error that an adapter saves, as a mean over the datasets where both are ranked."""
    shares = []
    for board in (board for board in boards if not {adapter, other} & board.unranked.keys()):
        errors = _errors(board, _field(board, [adapter, other]))
        own, theirs = errors[:, ~np.isnan(errors).any(axis=0)].mean(axis=1)
        shares.append((theirs - own) / (max(abs(own), abs(theirs)) or 1))
    return float(np.mean(shares)) if shares else math.nan


def _summary(budget: float, boards: list[Board]) -> Summary:
    names = sorted({one.adapter for board in boards for one in board.standings})
    fields = [_field(board, names) for board in boards]
    errors = [_errors(board, field) for board, field in zip(boards, fields, strict=True)]
    each = _Outcome(*map(np.array, zip(*map(_outcome, errors), strict=True)))
    values = _figures(_Outcome(*(part.sum(axis=0) for part in each)), len(boards))
    draws = _other_tasks(each) if len(boards) >= MANY else _other_rows(boards, fields, errors)
    drawn = _figures(draws, len(boards)) if draws else dict.fromkeys(FIGURES, np.full((1, len(names)), np.nan))
    if (anchor := boards[0].elo_anchor) in names:
        shift = 1000 - values["elo"][names.index(anchor)]
        values["elo"], drawn["elo"] = values["elo"] + shift, drawn["elo"] + shift
    bounds = {name: np.quantile(drawn[name], [ALPHA / 2, 1 - ALPHA / 2], axis=0) for name in FIGURES}

    order = np.lexsort((-values["win_rate"], values["mean_rank"].round(9)))
    absent = [[board.dataset for board in boards if name in board.unranked] for name in names]
    by_adapter = list(zip(*fields, strict=True))
    scoreless = [not any(job.ok for one in own for job in one.jobs) for own in by_adapter]
    mixed = [board for board in boards if board.mixed]
    terms = [tuple(board.terms[name] for board in mixed) for name in names]
    peers = Counter(terms)
    first = min(order, key=lambda place: (scoreless[place], -peers[terms[place]], bool(absent[place])))
    critical, friedman = _nemenyi(each.ranks) if len(boards) >= MANY else (math.nan, math.nan)
    rows = []
    for place in order:
        shared = [(one, field[place], field[first]) for one, field in zip(boards, fields, strict=True)]
        shared = [(one, own, leader) for one, own, leader in shared if own.jobs or leader.jobs]
        if len(boards) >= MANY:
            behind = friedman < ALPHA and values["mean_rank"][place] - values["mean_rank"][first] > critical
        else:
            behind = _pooled_chance(shared) < behind_level(max(one.looks for one in boards), len(names))
        tied = all(own.jobs and leader.jobs and one.pair(own, leader).verdict == "tied" for one, own, leader in shared)
        equal = terms[place] == terms[first] and not (mixed and peers[terms[place]] == 1)
        holds = {"leader": place == first and equal, "failed": scoreless[place], UNEQUAL: not equal, "tied": tied}
        verdict = next((word for word in holds if holds[word]), "behind" if behind else "unclear")
        lost = [(one.dataset, job) for one, own in zip(boards, by_adapter[place], strict=True) for job in own.failed]
        failing, imputed = (
            list(dict.fromkeys(name for name, job in lost if (job.status == Status.IMPUTED) == is_imputed))
            for is_imputed in (False, True)
        )
        figures = {name: _figure(values[name][place], *bounds[name][:, place]) for name in FIGURES}
        ranks = each.ranks[:, place].tolist()
        rows.append(Pooled(names[place], ranks, figures, verdict, absent[place], failing, imputed))
    return Summary(budget, boards, rows, rows[list(order).index(first)], critical, friedman)


def _figure(value: float, low: float, high: float) -> Figure:
    return Figure(float(value), float(np.minimum(low, value)), float(np.maximum(high, value)))


def _field(board: Board, names: list[str]) -> list[Standing]:
    """Each adapter's standing, or a constant predictor's: skipping a hard dataset must not pay."""
    ranked = {one.adapter: one for one in board.standings}
    constant = board.stand_in([(split.constant, "") for split in board.splits])
    return [ranked.get(name, constant) for name in names]


def _errors(board: Board, field: list[Standing]) -> np.ndarray:
    return evidence.errors([one.values[board.metric] for one in field], board.info.main)


def _outcome(errors: np.ndarray) -> _Outcome:
    """The outcome of errors by adapter and split, where NaN stands for a split that an adapter had stopped before."""
    gaps = errors[..., :, None, :] - errors[..., None, :, :]
    best = np.nanmin(errors, axis=-2, keepdims=True)
    improvability = (errors - best) / np.maximum(np.maximum(abs(errors), abs(best)), 1e-300)
    return _Outcome(evidence.ranks(errors), 0.5 - known_mean(np.sign(gaps)) / 2, known_mean(improvability))


def _figures(total: _Outcome, datasets: int) -> dict[str, np.ndarray]:
    rivals = total.ranks.shape[-1] - 1
    return {
        "mean_rank": total.ranks / datasets,
        "win_rate": (total.wins.sum(axis=-1) / datasets - 0.5) / rivals if rivals else total.ranks * np.nan,
        "elo": _elo(total.wins + _DRAWN / 2),
        "improvability": total.improvability / datasets,
    }


def _elo(wins: np.ndarray) -> np.ndarray:
    """Bradley and Terry's strengths by Newton's method. 400 points are odds of 10 to 1, and the median is 1000."""
    games, strength = wins + wins.swapaxes(-1, -2), np.zeros(wins.shape[:-1])
    for _ in range(30):
        expected = special.expit(strength[..., :, None] - strength[..., None, :])
        curvature = games * expected * (1 - expected)
        # Adding 1 pins the sum of the strengths, which the games leave free.
        hessian = np.eye(wins.shape[-1]) * curvature.sum(axis=-1)[..., None] - curvature + 1
        step = np.linalg.solve(hessian, (wins - games * expected).sum(axis=-1)[..., None])[..., 0]
        strength += step / np.maximum(1, abs(step).max(axis=-1, keepdims=True))
        if abs(step).max() < 1e-10:
            break
    return 1000 + 400 / math.log(10) * (strength - np.median(strength, axis=-1, keepdims=True))


def _other_tasks(each: _Outcome) -> _Outcome:
    """The sums over bootstrap samples of the datasets."""
    count = len(each.ranks)
    times = np.random.RandomState(0).multinomial(count, np.full(count, 1 / count), _DRAWS)
    return _Outcome(*(np.tensordot(times, part, 1) for part in each))


def _other_rows(boards: list[Board], fields: list[list[Standing]], errors: list[np.ndarray]) -> _Outcome | None:
    """The sums as they might be on other rows: each adapter moves by the error of its difference from the leader."""
    random, outcomes = np.random.RandomState(0), []
    for board, field, own in zip(boards, fields, errors, strict=True):
        widths = np.array([board.difference(one, board.leader).half_width for one in field])
        # One split of a stand-in has no interval. Next to the leader's noise, a constant's is small.
        widths[np.isnan(widths)] = board.leader.estimates[board.metric].half_width
        if np.isnan(widths).any():
            return None
        if board.leader.uncut:
            # A row with few splits has a vague difference, but that varies no more than its two scores together.
            alone = np.array([one.estimates[board.metric].half_width for one in field])
            widths = np.fmin(widths, alone + board.leader.estimates[board.metric].half_width)
        shifts = random.normal(size=(_DRAWS, len(field), 1)) * widths[:, None] / -special.ndtri(ALPHA / 2)
        outcomes.append(_outcome(np.maximum(own + shifts, 0 if np.nanmin(own) >= 0 else -np.inf)))
    return _Outcome(*map(sum, zip(*outcomes, strict=True)))  # type: ignore[arg-type]


def _pooled_chance(pairs: list[tuple[Board, Standing, Standing]]) -> float:
    """Stouffer's p-value for the first of each pair being the worse, from each dataset's paired difference."""
    scores = []
    for board, own, leader in pairs:
        difference = board.difference(own, leader)
        size = min(-special.ndtri(difference.p_value / 2), _CAP) if not math.isnan(difference.p_value) else 0
        scores.append(size * np.sign(board.info.main.direction * difference.mean) if size else 0)
    return float(special.ndtr(sum(scores) / math.sqrt(len(scores)))) if scores else math.nan


def _nemenyi(ranks: np.ndarray) -> tuple[float, float]:
    """The critical difference and Friedman's p-value, for ranks by dataset and adapter."""
    from scipy import stats  # It takes over half a second, which most commands can do without.

    datasets, adapters = ranks.shape
    if adapters < 2 or not np.ptp(ranks):
        return math.nan, math.nan
    spread = math.sqrt(adapters * (adapters + 1) / 12 / datasets)
    # SciPy's test takes three or more. For two, it would be the same test as the critical difference.
    friedman = stats.friedmanchisquare(*ranks.T).pvalue if adapters > 2 else 0.0
    return float(stats.studentized_range.ppf(1 - ALPHA, adapters, np.inf) * spread), float(friedman)
