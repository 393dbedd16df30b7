"""The `Run` that the Python interface returns: a stored run with its scores and leaderboard."""

from functools import cached_property
from typing import Any, Self

import msgspec
import pandas as pd

from harness.results import rescoring
from harness.results.render import leaderboard
from harness.results.store.folder import StoredRun


class Run(StoredRun):
    @classmethod
    def of(cls, run: StoredRun) -> Self:
        return run if isinstance(run, cls) else cls(run.folder, run.meta, run.jobs)

    @cached_property
    def info(self) -> dict[str, Any]:
        """The content of `run.json`."""
        return dict(msgspec.to_builtins(self.meta))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The content of `scores.csv`: one row per job."""
        return self.table()

    def leaderboard(self, format: str = "markdown", metric: Any = None) -> str:
        """The leaderboard as "markdown", "csv", "json" or "latex". A `metric`, by name or as a function, reranks it."""
        return leaderboard.render(rescoring.ranked_by(self, metric)[0] if metric else self, format)
