"""The commands as Python functions. Each imports what it needs only when it is called."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.options import MARGIN
from harness.options import margin as margin_option

if TYPE_CHECKING:
    import pandas as pd

    from harness.results.comparison import Comparison
    from harness.results.run import Run


def run(datasets: Any = None, adapters: Any = None, **options: Any) -> Run:
    """Runs a benchmark, and takes the options of the `run` command by their names, with `_` for `-`.

    `datasets` can also be a DataFrame (with `target`), a `Dataset`, or a dictionary that gives several their names.
    `scheduler` can also be a Dask client.
    """
    from harness.running import launch

    return launch.run({"datasets": datasets, "adapters": adapters, **options})


def load_run(run: str | Path | None = None) -> Run:
    """Loads a run by its folder, its name under `results` or a git revision. The default is the latest run."""
    from harness.results.run import Run
    from harness.results.store import folder, locate

    return Run.load(folder.latest() if run is None else locate.find(run))


def load_scores(run: str | Path | None = None) -> pd.DataFrame:
    """A run's `scores.csv`: one row per job."""
    return load_run(run).scores


def compare(
    a: Run | str | Path,
    b: Run | str | Path | None = None,
    metric: Any = None,
    margin: float | str = MARGIN,
    run_missing: bool = False,
) -> Comparison:
    """Compares two sides, each a run, its folder or a git revision. By default `b` is the working tree's run.

    With `run_missing`, a side's run is first made on this machine if there is none that can be compared.
    """
    from harness.data import own_metric
    from harness.results.comparison import Comparison, existing_pair
    from harness.results.store.locate import Side

    least, sides = margin_option().read("margin", margin), (Side.of(a), Side.of(b))
    if metric and not any(metric in info.metrics for side in sides for info in side.runs.values()):
        own_metric.find(metric)  # A misspelt name is refused before any run is made.
    if not run_missing:
        return Comparison(*existing_pair(*sides), metric, least)
    from harness.running import missing

    return Comparison(*missing.complete_pair(*sides), metric, least)
