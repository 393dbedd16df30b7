"""The commands, for Python."""

from pathlib import Path
from typing import Any

import pandas as pd

from harness.results import folder
from harness.results.folder import Run
from harness.text import notice


def run(datasets: Any = None, adapters: Any = None, **options: Any) -> Run:
    """Runs a benchmark, and takes the options of the `run` command by their names, with `_` for `-`.

    `datasets` can also be a DataFrame (with `target`), a `Dataset`, or a dictionary that gives several their names.
    """
    from harness.jobs import runner, suite
    from harness.results import revisions

    asked = suite.read({"datasets": datasets, "adapters": adapters, **options})
    for task in asked.tasks:
        for line in (*task.notes, *task.warnings):
            notice(f"{task.name}: {line}")
    return runner.execute(
        asked.settings, asked.tasks, asked.adapters, revisions.working_tree(asked.files), asked.command
    )


def load_run(run: str | Path | None = None) -> Run:
    """By folder, by its name under `results`, or by git revision. By default the latest."""
    from harness.results import locate

    return Run.load(folder.latest() if run is None else locate.find(str(run)))


def load_scores(run: str | Path | None = None) -> pd.DataFrame:
    """A run's `scores.csv`: one row per job."""
    return load_run(run).scores
