"""Tells what a run will do and how far it is: live on a terminal, and as plain lines elsewhere."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rich import progress
from rich.console import Console

from harness.jobs.plan import Job
from harness.scoring import METRICS
from harness.text import counted, duration, notice


def announce(folder: Path, info: dict[str, Any], total: int, pending: Sequence[Job], skipped: int) -> None:
    settings = info["settings"]
    budgets = ", ".join(f"{budget:g}" for budget in settings["budget"])
    finished = total - len(pending) - skipped
    notice(
        f"Plan: {counted(total, 'job')} in {folder}: {finished} finished, {len(pending)} to run"
        f"{f', {skipped} cannot run' if skipped else ''}\n"
        f"  datasets: {', '.join(info['datasets'])}\n"
        f"  adapters: {', '.join(info['adapters'])}\n"
        f"  {counted(settings['repeats'], 'repeat')} at {budgets} s; {settings['jobs']} at a time, each on "
        f"{counted(settings['cores'], 'core')} with {settings['memory_mb']} MB"
    )
    if pending:
        fits = [job.limits.deadlines()["fit"] for job in pending]
        # The last job may start just as the others end.
        longest = (sum(fits) - max(fits)) / settings["jobs"] + max(fits)
        notice(f"  at most {duration(longest)} of fitting, plus start-up and prediction (some seconds per job)")


class Progress(contextlib.AbstractContextManager["Progress"]):
    def __init__(self, total: int) -> None:
        self._total, self._done = total, 0
        self._live = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            # Drawing takes its time from the job's cores.
            refresh_per_second=2,
            disable=not sys.stderr.isatty(),
        )
        self._overall = self._live.add_task(f"0 of {total} jobs", total=total)

    def __enter__(self) -> "Progress":
        self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._live.disable:
            self._live.stop()

    @contextlib.contextmanager
    def running(self, job: Job) -> Iterator[Callable[[str], None]]:
        """Gives the function to call with each phase."""
        line = self._live.add_task(f"{job}: import", total=None)
        try:
            yield lambda phase: self._live.update(line, description=f"{job}: {phase}")
        finally:
            self._live.remove_task(line)

    def finished(self, job: Job, row: dict[str, Any]) -> None:
        self._done += 1
        self._live.update(self._overall, completed=self._done, description=f"{self._done} of {self._total} jobs")
        metric = job.repeat.task.metric
        facts = [f"{METRICS[metric]} {row[metric]:.3f}, fit {row['fit_seconds']:.1f} s"] if metric in row else []
        outcome = ", ".join(filter(None, [row["status"], *facts, row["message"]]))
        notice(f"[{self._done:>{len(str(self._total))}}/{self._total}] {job}: {outcome}")
