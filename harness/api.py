"""The commands, for Python."""

from pathlib import Path
from typing import Any

import pandas as pd

from harness.results import comparison, folder, locate
from harness.results.folder import Run
from harness.text import notice


def run(datasets: Any = None, adapters: Any = None, **options: Any) -> Run:
    """Runs a benchmark, and takes the options of the `run` command by their names, with `_` for `-`.

    `datasets` can also be a DataFrame (with `target`), a `Dataset`, or a dictionary that gives several their names.
    `scheduler` can also be a Dask client.
    """
    from harness.jobs import hosts, runner, suite

    asked = suite.read({"datasets": datasets, "adapters": adapters, **options})
    for task in asked.tasks:
        for line in (*task.notes, *task.warnings):
            notice(f"{task.name}: {line}")
    with hosts.connect(asked.scheduler, asked.settings) as host:
        return runner.execute(asked, host)


def load_run(run: str | Path | None = None) -> Run:
    """By folder, by its name under `results`, or by git revision. By default the latest."""
    return Run.load(folder.latest() if run is None else locate.find(run))


def load_scores(run: str | Path | None = None) -> pd.DataFrame:
    """A run's `scores.csv`: one row per job."""
    return load_run(run).scores


def compare(
    a: Run | str | Path,
    b: Run | str | Path | None = None,
    metric: str | None = None,
    margin: float = comparison.MARGIN,
    run_missing: bool = False,
) -> comparison.Comparison:
    """Each side is a run, its folder or a git revision. By default `b` is the working tree's run.

    With `run_missing`, a side's run is first made on this machine if there is none that can be compared.
    """
    comparison.check(metric, margin)
    sides = locate.Side.of(a), locate.Side.of(b)
    if not run_missing:
        return comparison.compare(*locate.pair(*sides), metric, margin)
    from harness.jobs import missing

    return comparison.compare(*missing.complete_pair(*sides), metric, margin)
