"""The `Run` that the Python interface returns: a stored run with its scores and leaderboard.

Each method imports what it needs, so that loading a run does not wait for SciPy.
"""

import dataclasses
from functools import cached_property
from typing import Any, Self

import msgspec
import pandas as pd
from msgspec.structs import replace

from harness import options
from harness.errors import UserError, unknown
from harness.results.store.folder import StoredRun
from harness.results.store.schema import FAILURES
from harness.results.store.selection import Names, Selection
from harness.text import counted


class Run(StoredRun):
    """A run that was made, imported or joined from several.

    `leaderboard`, `standings` and `summary` take the options of the `leaderboard` command. A `metric`, by name or as a
    function, reranks the run, and a `margin` takes the place of its own. `dataset`, `task`, `adapters`, `without` and
    `budget` choose a part of it, each by a list or by text with commas.
    """

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        return run if isinstance(run, cls) else cls(run.folder, run.meta, run.jobs, run.joined)

    @cached_property
    def info(self) -> dict[str, Any]:
        """The content of `run.json`."""
        return dict(msgspec.to_builtins(self.meta))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The content of `scores.csv`: one row per job. A join has a further column for each job's `run`."""
        table = self.table()
        return table.assign(run=[self.rows[job.row].terms.run for job in self.jobs]) if self.joined else table

    def leaderboard(
        self,
        format: str = "markdown",
        metric: Any = None,
        margin: float | str | None = None,
        summary: bool = False,
        **part: Any,
    ) -> str:
        """The leaderboard as "markdown", "csv", "json", "latex" or "amlb", or with `summary` only that across datasets.

        With many datasets, their own tables are shown only for a `dataset` that names some, or is "all".
        """
        from harness.results.render import leaderboard

        if summary and format == "amlb":
            raise UserError("AMLB's format has a row for each job, and no summary. Leave out --summary.")
        return leaderboard.render(self._viewed(metric, margin, part), format, summary, bool(part.get("dataset")))

    def standings(self, metric: Any = None, margin: float | str | None = None, **part: Any) -> pd.DataFrame:
        """One row per dataset, budget and adapter, with its rank, mean scores, verdict and costs."""
        from harness.results.render import leaderboard

        return leaderboard.frame(self._viewed(metric, margin, part))

    def summary(self, metric: Any = None, margin: float | str | None = None, **part: Any) -> pd.DataFrame:
        """One row per budget and adapter, with its mean rank, win rate, Elo and improvability across the datasets."""
        from harness.results.render import leaderboard

        return leaderboard.frame(self._viewed(metric, margin, part), summary_only=True)

    def predictions(self, datasets: Names | None = None, adapters: Names | None = None) -> pd.DataFrame:
        """Every test prediction of these datasets and adapters, with its row and its truth."""
        from harness.results import predictions

        return predictions.table(self, datasets, adapters)

    def __repr__(self) -> str:
        failed = sum(job.status in FAILURES for job in self.jobs)
        sizes = [counted(len(self.meta.datasets), "dataset"), counted(len(self.meta.adapters), "adapter")]
        jobs = counted(len(self.jobs), "job") + ("" if self.finished else f" of {self.planned:,}")
        name = self.name if self.joined else self.folder
        return f"<Run {name}: {', '.join([*sizes, jobs, *[f'{failed:,} failed'] * bool(failed)])}>"

    def _repr_html_(self) -> str:
        """The leaderboard, for Jupyter."""
        from harness.results.render import formats, leaderboard

        return formats.to_html(leaderboard.document(self))

    def _viewed(self, metric: Any, margin: float | str | None, part: dict[str, Any]) -> StoredRun:
        known = [field.name for field in dataclasses.fields(Selection)]
        for name in part.keys() - known:
            raise unknown("option", name, known)
        run = Selection(**part).of(self)
        if metric:
            from harness.results import rescoring

            run = rescoring.ranked_by(run, metric)[0]
        if margin is None:
            return run
        settings = replace(run.meta.settings, margin=options.margin().read("margin", margin))
        return dataclasses.replace(run, meta=replace(run.meta, settings=settings))
