"""The `Run` that the Python interface returns: a stored run with its scores and leaderboard."""

from functools import cached_property
from typing import Any, Self

import msgspec
import pandas as pd
from msgspec.structs import replace

from harness import options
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

    def leaderboard(
        self, format: str = "markdown", metric: Any = None, margin: float | str | None = None, summary: bool = False
    ) -> str:
        """The leaderboard as "markdown", "csv", "json" or "latex", or with `summary` its table across datasets alone.

        A `metric`, by name or as a function, reranks it, and a `margin` takes the place of the run's.
        """
        run = rescoring.ranked_by(self, metric)[0] if metric else self
        if margin is not None:
            settings = replace(run.meta.settings, margin=options.margin().read("margin", margin))
            run = StoredRun(run.folder, replace(run.meta, settings=settings), run.jobs)
        return leaderboard.render(run, format, summary)
