"""How many correct verdicts `--settle` reaches, and in what share of the time, on a field like the reference run's.

python benchmarks/settle.py [DRAWS]

On each real dataset, the best adapter is a model's out-of-fold predictions. Each other one adds just enough noise to
those to lie as far behind as it does in the reference run, and takes as long as it does there. A draw is a bootstrap
sample of the rows, so the true gaps are those on all of them.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

import lightgbm
import msgspec
import numpy as np
import pandas as pd
from reference import reference_run
from scipy import special

from harness.data import sources
from harness.data.resampling.holdout import Holdout
from harness.data.splits import Split
from harness.data.task import Task
from harness.results.analysis import settling, standings
from harness.results.analysis.standings import Board
from harness.results.store.schema import JobRow, Status
from harness.running import grading
from harness.scoring import metric

REFERENCE = reference_run()
REPEATS = 5
#: The noise of one fit is this much larger or smaller than its adapter's usual, as a standard deviation of its log.
UNEVENNESS = 0.15


def probabilities(log_odds: np.ndarray) -> np.ndarray:
    return special.expit(np.column_stack([-log_odds, log_odds]))


def noisy(log_odds: np.ndarray, size: float, random: np.random.RandomState) -> np.ndarray:
    return probabilities(log_odds + size * random.lognormal(0, UNEVENNESS) * random.normal(size=len(log_odds)))


@cache
def field(name: str) -> tuple[Task, np.ndarray, pd.DataFrame]:
    """The task, the best adapter's log odds for its rows, and each adapter's true gap, noise and seconds."""
    task = sources.load(name)
    task, log_odds = replace(task, metrics=(task.metric,)), np.zeros(len(task.y))
    X = task.X.set_axis(range(task.X.shape[1]), axis=1)
    for split in map(Holdout(task, 0, 0.2, "grouped").split, range(REPEATS)):
        model = lightgbm.LGBMClassifier(num_leaves=12, n_jobs=1, verbose=-1).fit(
            X.iloc[split.train], task.y[split.train]
        )
        log_odds[split.test] = model.predict(X.iloc[split.test], raw_score=True)
    truth = task.truth_of(*[np.arange(len(task.y))] * 2)

    def score(size: float) -> float:
        fits = (noisy(log_odds, size, np.random.RandomState(fit)) for fit in range(12))
        return np.mean([metric.score(task.metrics, truth, one).values[task.metric.name] for one in fits])

    sizes = np.r_[0, np.geomspace(0.02, 10, 25)]
    costs = np.maximum.accumulate([score(0) - one for one in map(score, sizes)])
    means = REFERENCE.scores.query("dataset == @name").groupby("adapter")[[task.metric.name, "fit_seconds"]].mean()
    gaps = means[task.metric.name].max() - means[task.metric.name]
    noise = pd.Series(np.interp(gaps, costs, sizes) * (gaps > 0), gaps.index).mask(gaps.index == "constant")
    return task, log_odds, pd.DataFrame({"gap": gaps, "noise": noise, "seconds": means["fit_seconds"]})


def one_draw(name: str, draw: int) -> list[dict]:
    (whole, log_odds, adapters), random = field(name), np.random.RandomState(draw)
    groups = np.arange(len(whole.y)) if whole.rows.lists is None else whole.rows.lists
    members = pd.Series(groups).groupby(groups).indices
    drawn = [members[group] for group in random.randint(len(members), size=len(members))]
    rows, lists = np.concatenate(drawn), np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
    lists = None if whole.rows.lists is None else lists
    task = replace(whole, rows=replace(whole.rows, X=whole.X.iloc[:, :0], copies=None).take(rows))
    task = replace(task, rows=replace(task.rows, lists=lists, groups=lists))
    way = Holdout(task, draw, 0.2, "grouped")

    def jobs_on(splits: list[Split], by_rows: bool) -> dict[str, dict[int, JobRow]]:
        jobs = {adapter: {} for adapter in adapters.index}
        for adapter, size in adapters["noise"].items():
            for repeat, split in enumerate(splits):
                own = log_odds[rows[split.test]]
                predicted = probabilities(0 * own) if np.isnan(size) else noisy(own, size, random)
                if by_rows:
                    scores = grading.of_predictions(task, split, predicted)
                else:
                    scores = metric.score(task.metrics, task.truth_of(split.train, split.test), predicted)
                key = {"dataset": name, "adapter": adapter, "budget": 240, "repeat": repeat, "job": ""}
                jobs[adapter][repeat] = JobRow(
                    **key, status=Status.OK, scores=scores.values, jackknife=scores.jackknife
                )
        return jobs

    def outcome(method: str, board: Board, verdicts: dict[str, str]) -> dict:
        gaps = adapters["gap"] - adapters["gap"][board.leader.adapter]
        right = {"behind": adapters["gap"] > 0, "tied": gaps.abs() <= board.margin}
        settled = [right[verdict][adapter] for adapter, verdict in verdicts.items() if verdict in right]
        seconds = sum(len(one.jobs) * adapters["seconds"][one.adapter] for one in board.standings)
        counts = {"correct": sum(settled), "best called behind": verdicts[adapters["gap"].idxmin()] == "behind"}
        return {"dataset": name, "method": method, **counts, "wrong": len(settled) - sum(settled), "seconds": seconds}

    disjoint, independent = ([way.split(step * repeat) for repeat in range(REPEATS)] for step in (1, REPEATS))
    known = REFERENCE.meta.datasets[name]
    info = msgspec.structs.replace(
        known,
        metrics={known.metric: known.main},
        splits=[grading.of_split(task, one) for one in disjoint],
        parts=REPEATS,
    )
    settings = msgspec.structs.replace(REFERENCE.meta.settings, settle=True)
    meta = msgspec.structs.replace(REFERENCE.meta, datasets={name: info}, settings=settings)
    jobs = jobs_on(disjoint, by_rows=True)
    stops = settling.replay(meta, name, 240, (job for own in jobs.values() for job in own.values())).stops
    boards = {
        "five repeats": standings.board(meta, name, 240, jobs, {}),
        "two repeats": standings.board(meta, name, 240, {one: {0: own[0], 1: own[1]} for one, own in jobs.items()}, {}),
        "--settle": standings.board(meta, name, 240, jobs, {stop.adapter: stop for stop in stops}),
    }
    found = [
        outcome(key, one, {name: pair.verdict for name, pair in one.against_leader.items()})
        for key, one in boards.items()
    ]
    # The rule of results format 1: a Nadeau-Bengio interval that excludes zero, uncorrected for the number of rivals.
    old = standings.board(meta, name, 240, jobs_on(independent, by_rows=False), {})
    verdicts = {name: "behind" * (pair.difference.p_value < 0.05) for name, pair in old.against_leader.items()}
    corrected = {name: pair.verdict for name, pair in old.against_leader.items()}
    return [outcome("Nadeau-Bengio", old, verdicts), outcome("Nadeau-Bengio, corrected", old, corrected), *found]


def main(count: int) -> None:
    with ProcessPoolExecutor(2) as pool:
        draws = [pool.submit(one_draw, name, draw) for name in REFERENCE.meta.datasets for draw in range(count)]
    table = (
        pd.DataFrame([row for draw in draws for row in draw.result()]).groupby(["dataset", "method"], sort=False).mean()
    )
    total = table.groupby("method", sort=False).sum().drop(columns="best called behind")
    total["share of the time"] = total["seconds"] / total["seconds"].iloc[0]
    print(f"Means over {count} draws\n{table.round(3).to_string()}\n\n{total.round(3).to_string()}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
