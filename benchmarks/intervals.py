"""How often the leaderboard's intervals hold the truth, and how wide they are beside Nadeau and Bengio's.

python benchmarks/intervals.py [DRAWS] [FOLDER]

Each draw is a dataset of real rows. The truth is a learner's mean score, over all draws, on rows outside the draw.
The fits' scores are kept in FOLDER, where they are reused.
"""

import itertools
import pickle
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from harness.data import sources
from harness.data.resampling.holdout import Holdout
from harness.data.splits import Split
from harness.data.task import Task
from harness.results.analysis import evidence
from harness.results.store.schema import DatasetInfo, MetricInfo
from harness.running import grading
from harness.scoring import metric
from harness.scoring.statistics import estimate

#: Each source's metrics, and the sizes of the datasets that are drawn from it.
SOURCES = {
    "news": (("auc", "kappa"), (1500, 5000)),
    "news-shares": (("rmse",), (1500, 5000)),
    "ctr": (("map",), (5000, 15000)),
}
LEARNERS = ("linear", "steady", "erratic")
#: Five disjoint test sets, five of a second shuffle, and three more that begin a shuffle and so are independent.
DISJOINT, INDEPENDENT = list(range(10)), [0, 5, 10, 15, 20]
OUTSIDE_ROWS = 3000


@cache
def population(name: str) -> Task:
    """A built-in task, with 20 of the columns of `news` as ranks, so that a fit takes milliseconds."""
    task = sources.load(name)
    X = task.X if name == "ctr" else task.X.iloc[:, 11:31].rank(pct=True)
    return replace(task, rows=replace(task.rows, X=X), metrics=tuple(map(metric.find, SOURCES[name][0])))


def features(task: Task, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All rows as numbers, and the rows to fit on. Categories become click rates, from a half that is not fitted on."""
    if task.rows.lists is None:
        return task.X.to_numpy(), train
    counted, fitted = np.array_split(train, 2)
    columns = []
    for codes in (pd.factorize(column)[0] + 1 for _, column in task.X.items()):
        clicks, shown = (np.bincount(codes[counted], each, codes.max() + 1) for each in (task.y[counted], None))
        columns.append(5 * ((clicks + 2) / (shown + 10))[codes])
    return np.column_stack(columns), fitted


def predict(learner: str, task: Task, train: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """One fit's predictions for all rows. The erratic learner draws its size anew, as a timed search does."""
    (X, train), numbers = features(task, train), task.target.kind == "regression"
    if learner == "linear":
        model = (Ridge() if numbers else LogisticRegression(tol=1e-2)).fit(X[train], task.y[train])
        return model.predict(X) if numbers else model.predict_proba(X)
    trees, leaves = (30, 4) if learner == "steady" else (random.randint(4, 50), random.choice([2, 4, 8, 16, 32]))
    settings = {
        "objective": "l2" if numbers else "binary",
        "num_leaves": leaves,
        "max_bin": 15,
        "feature_fraction": 0.6,
    }
    settings |= {"seed": random.randint(2**30) if learner == "erratic" else 0, "num_threads": 1, "verbose": -1}
    predicted = lightgbm.train(settings, lightgbm.Dataset(X[train], task.y[train]), trees).predict(X)
    return predicted if numbers else np.column_stack([1 - predicted, predicted])


def info_of(task: Task, splits: list[Split]) -> DatasetInfo:
    metrics = {one.name: MetricInfo.of(one, shown=True) for one in task.metrics}
    described = [grading.of_split(task, split) for split in splits]
    return DatasetInfo("", len(task.y), 0, "", [], task.metrics[0].name, metrics, False, "", "", [], described, parts=5)


def one_draw(name: str, rows: int, draw: int) -> tuple[DatasetInfo, dict, dict]:
    """One drawn dataset's description, each learner's scores by repeat, and its scores on rows outside the draw."""
    threadpool_limits(1)
    whole, random = population(name), np.random.RandomState([rows, draw, 1])
    groups = np.arange(len(whole.y)) if whole.rows.lists is None else whole.rows.lists
    place = random.permutation(groups.max() + 1)[groups]
    ordered = np.argsort(place, kind="stable")
    inside, end = (np.searchsorted(place[ordered], place[ordered[count]]) for count in (rows, rows + OUTSIDE_ROWS))
    both = replace(whole, rows=whole.rows.take(ordered[:end]))
    way = Holdout(replace(both, rows=both.rows.take(np.arange(inside))), draw, 0.2, "grouped")
    splits, outside = (
        {repeat: way.split(repeat) for repeat in sorted({*DISJOINT, *INDEPENDENT})},
        np.arange(inside, end),
    )
    scored, true = {}, {}
    for learner, (repeat, split) in itertools.product(LEARNERS, splits.items()):
        predicted = predict(learner, both, split.train, random)
        scores = grading.of_predictions(both, split, predicted[split.test])
        scored[learner, repeat] = scores.values, scores.jackknife
        true[learner, repeat] = metric.score(
            both.metrics, both.truth_of(split.train, outside), predicted[outside]
        ).values
    return info_of(both, [splits[repeat] for repeat in DISJOINT]), scored, true


def intervals(info: DatasetInfo, scored: dict, name: str, repeats: list[int], by_rows: bool) -> dict[tuple, tuple]:
    """The mean and half the interval of each learner's score, and of each pair's difference."""
    design = evidence.on_new_data(info, range(len(repeats)))
    samples = {
        learner: evidence.samples(
            [name], [(scored[learner, one][0], scored[learner, one][1] * by_rows) for one in repeats]
        )
        for learner in LEARNERS
    }
    found = {(learner,): estimate(own[name], design) for learner, own in samples.items()}
    for pair in itertools.combinations(LEARNERS, 2):
        found[pair] = evidence.difference(*map(samples.get, pair), name, info, design)
    return {key: (one.mean, one.half_width) for key, one in found.items()}


def cells(draws: list, name: str) -> pd.DataFrame:
    """Coverage and width of one metric at one size, for each method, number of repeats, and learner or pair."""
    true = pd.DataFrame([{key: one[name] for key, one in outside.items()} for _, _, outside in draws]).mean()
    true = {learner: np.mean([one for (own, _), one in true.items() if own == learner]) for learner in LEARNERS}
    plans = [("rows", DISJOINT[:count]) for count in (1, 2, 3, 5, 10)] + [
        ("splits", INDEPENDENT[:count]) for count in (3, 5)
    ]
    rows = [
        (method, len(repeats), " - ".join(key), abs(mean - true[key[0]] + sum(map(true.get, key[1:]))) <= half, half)
        for info, scored, _ in draws
        for method, repeats in plans
        for key, (mean, half) in intervals(info, scored, name, repeats, method == "rows").items()
    ]
    table = pd.DataFrame(rows, columns=["method", "repeats", "of", "coverage", "width"])
    return table.groupby(["method", "repeats", "of"]).mean()


def main(count: int, folder: Path) -> None:
    found = {}
    with ProcessPoolExecutor(2) as pool:
        for source, (metrics, sizes) in SOURCES.items():
            for rows in sizes:
                if not (path := folder / f"{source}-{rows}-{count}.pickle").exists():
                    path.write_bytes(
                        pickle.dumps(list(pool.map(one_draw, [source] * count, [rows] * count, range(count))))
                    )
                found |= {(name, rows): pool.submit(cells, pickle.loads(path.read_bytes()), name) for name in metrics}
    table = pd.concat({key: one.result() for key, one in found.items()}, names=["metric", "rows"])
    coverage, width = (table[column].unstack(["method", "repeats"]) for column in ("coverage", "width"))
    print(f"Coverage, over {count} draws\n{coverage.round(3).to_string()}\n")
    for what, chosen in (("differences", True), ("scores", False)):
        own, wide = (one[one.index.get_level_values("of").str.contains(" - ") == chosen] for one in (coverage, width))
        summary = {"mean coverage": own.mean(), "least coverage": own.min()}
        summary |= {
            f"width / splits at {repeats}": wide.div(wide["splits", repeats], axis=0).mean() for repeats in (5, 3)
        }
        print(f"Of {what}\n{pd.DataFrame(summary).round(3).to_string()}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(sys.argv[2] if sys.argv[2:] else temporary))
