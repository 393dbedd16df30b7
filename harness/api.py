"""The commands as Python functions. Each imports what it needs only when it is called."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.options import MARGIN, count, seconds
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
    from harness.running import head_start

    given = {"datasets": datasets, "adapters": adapters, **options}
    with head_start.of_run(given):
        from harness.running import launch

        return launch.run(given)


def load_run(run: Run | str | Path | None = None, *more: Run | str | Path) -> Run:
    """Loads a run by its folder, its name under `results` or a git revision. The default is the latest run.

    Several runs are joined into one that lives in memory, wherever their labels and splits match.
    """
    from harness.results.run import Run
    from harness.results.store import folder, joining, locate

    named = (folder.latest() if run is None else run, *more)
    return Run.of(joining.join([one if isinstance(one, Run) else Run.load(locate.find(one)) for one in named]))


def import_results(
    file: str | Path,
    out: str | Path,
    *,
    source: str = "",
    budget: float | str | None = None,
    cores: int | str | None = None,
    processor: str = "",
    constraint: str = "",
    encoding: str = "",
) -> Run:
    """Saves published results of AMLB or TabArena as a run in the folder `out`, as the `import` command does."""
    from harness import atomic
    from harness.results.run import Run
    from harness.results.store import importing

    stated = importing.Stated(
        source,
        0 if budget is None else seconds("").read("budget", budget),
        0 if cores is None else count("").read("cores", cores),
        processor,
        constraint,
        encoding,
    )
    run = Run.of(importing.imported(Path(file), Path(out), stated))
    text = run.leaderboard()
    run.folder.mkdir(parents=True, exist_ok=True)
    run.save()
    atomic.write(run.folder / "leaderboard.md", text)
    return run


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
