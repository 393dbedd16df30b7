"""How the harness scales with jobs at a time, with rows and with finished jobs.

python benchmarks/scale.py [jobs] [rows] [results]
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import click_log
import numpy as np
from measuring import FOREST, apart, command

import harness
from harness.data import sources
from harness.data.splits import holdout
from harness.scoring.metric import Truth, score
from harness.scoring.metrics.ranking import mean_average_precision


def jobs(folder: Path) -> None:
    """The forest does a fixed amount of work, so a faster run cannot hide behind a time budget."""
    options = ["--datasets", "news", "--adapters", f"{FOREST}:trees=100", "--repeats", "14", "--cores", "1", "--fresh"]
    times = []
    for count in "12":
        times.append(command(folder, "run", *options, "--jobs", count, "--out", folder / count).seconds)
        fit = harness.load_scores(folder / count)["fit_seconds"].mean()
        print(f"14 jobs on one core each, {count} at a time: {times[-1]:.1f} s, with a mean fit of {fit:.2f} s")
    print(f"speed-up {times[0] / times[1]:.2f}")


def rows(folder: Path) -> None:
    os.environ["HARNESS_DATA"] = str(folder)
    for count in (36_000, 360_000, 3_600_000):
        apart(click_log.write, folder / "ctr", count)
        print(f"{count:>9,} rows: {apart(_stages)}")
    random = np.random.RandomState(0)
    columns = (random.rand(10**6) < 0.2).astype(int), random.rand(10**6), random.randint(0, 200_000, 10**6)
    began = time.perf_counter()
    mean_average_precision(*columns)
    print(f"grouped MAP on a million rows: {time.perf_counter() - began:.2f} s")


def results(folder: Path) -> None:
    out = harness.run("breast-cancer", "constant", repeats=600, fresh=True, out=folder / "long").folder
    gaps = np.diff(sorted(path.stat().st_mtime for path in out.glob("jobs/*/job.json")))
    print(f"from job to job in a run of 600: {gaps[:100].mean():.3f} s at first, {gaps[-100:].mean():.3f} s at last")


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _stages() -> str:
    import sklearn.metrics  # noqa: F401  Scoring would otherwise be charged for this import.

    told, began = [], time.perf_counter()

    def done(stage: str) -> None:
        nonlocal began
        told.append(f"{stage} {time.perf_counter() - began:.2f} s, {_peak_mb():.0f} MB")
        began = time.perf_counter()

    done("before")
    task = sources.load("ctr:rows=none")
    assert task.features_fingerprint and task.rows.lists is not None
    done("load")
    test = holdout(task.y, task.rows.groups, 0.2, seed=0).test
    done("split")
    positive = np.random.RandomState(0).rand(len(test))
    truth = Truth(task.y[test], np.array([0.8, 0.2]), task.rows.lists[test])
    score(task.metrics, truth, np.column_stack([1 - positive, positive]))
    done("score")
    return "; ".join(told)


if __name__ == "__main__":
    parts = {"jobs": jobs, "rows": rows, "results": results}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[part](Path(temporary))
