"""Tells what a run will do and how far it is: live on a terminal or in a notebook, and as plain lines."""

import contextlib
import html
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich import progress
from rich.console import Console

from harness.results.render.notes import UNSEEN
from harness.results.store.schema import FAILURES, JobRow, RunInfo
from harness.running.plan import Job
from harness.running.reuse import Partition
from harness.running.scheduler import Scheduler
from harness.text import counted, duration, notice
from harness.worker.protocol import JobStatus


def announce(folder: Path, info: RunInfo, jobs: Sequence[Job], partition: Partition) -> None:
    """Prints the plan, with the reason why each adapter's jobs run."""
    pending, results, skipped = partition.pending, partition.finished, len(partition.blocked)
    settings, total = info.settings, len(jobs)
    budgets = ", ".join(f"{budget:g}" for budget in settings.budget)
    counts = sorted({len(dataset.splits) for dataset in info.datasets.values()})
    repeats = f"{counts[0]} to " * (len(counts) > 1) + counted(counts[-1], "repeat")
    finished = total - len(pending) - skipped
    notice(
        f"Plan: {counted(total, 'job')} in {folder}: {finished} finished, {len(pending)} to run"
        f"{f', {skipped} cannot run' if skipped else ''}\n"
        f"  datasets: {', '.join(info.datasets)}\n"
        f"  adapters: {', '.join(info.adapters)}\n"
        f"  {repeats} at {budgets} s; {settings.jobs} at a time, each on "
        f"{counted(settings.cores, 'core')} with {settings.memory_mb} MB"
    )
    if settings.settle:
        notice("  with --settle, only those run that an open verdict needs")
    if pending:
        fits = [job.limits.deadlines()["fit"] for job in pending]
        # The last job may start just as the others end.
        longest = (sum(fits) - max(fits)) / settings.jobs + max(fits)
        notice(f"  at most {duration(longest)} of fitting, plus start-up and prediction (some seconds per job)")
    for adapter in dict.fromkeys(job.adapter for job in jobs):
        own = [job for job in jobs if job.adapter is adapter]
        kept = [results[job].report for job in own if job in results and job not in pending]
        for line in _explained(Counter(pending[job] for job in own if job in pending), kept, adapter.shipped):
            notice(f"  {adapter.name} {line}")


def _explained(reasons: Counter[str], kept: Sequence[JobStatus], shipped: bool) -> Iterator[str]:
    """Explains why one adapter's jobs run, and warns of its kept failures and reused jobs."""
    for reason, count in reasons.most_common(3):
        yield f"runs {counted(count, 'job')}: {reason}"
    if failed := [report for report in kept if report.status in FAILURES]:
        yield (
            f"keeps {counted(len(failed), 'failure')}, which --retry-failed would run again. "
            f"The first: {failed[0].status}: {failed[0].full_message}"
        )
    if kept and not shipped:
        yield f"reuses {counted(len(kept), 'job')}. {UNSEEN}"


class _CellOutput:
    """Shows progress in a notebook's cell, as plain HTML. Rich would need widgets for that."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        self._handle, self._lock = DisplayHandle(), threading.Lock()
        self._handle.display({"text/plain": ""}, raw=True)

    def draw(self, live: progress.Progress) -> None:
        with self._lock:
            overall = live.tasks[0]
            lines = [task.description for task in live.tasks]
            bar = f'<progress value="{overall.completed}" max="{overall.total}"></progress> '
            shown = {"text/html": bar + "<br>".join(map(html.escape, lines)), "text/plain": "\n".join(lines)}
            self._handle.update(shown, raw=True)

    def clear(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


class Progress(contextlib.AbstractContextManager["Progress"]):
    def __init__(self, scheduler: Scheduler, info: RunInfo) -> None:
        self._scheduler, self._datasets, self._done, total = scheduler, info.datasets, 0, scheduler.total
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
        self._cell = _CellOutput() if total and self._live.console.is_jupyter else None

    def __enter__(self) -> "Progress":
        self._live.start()
        self._draw()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if not self._live.disable:
            self._live.stop()
        if self._cell:
            self._cell.clear()
            if kind is KeyboardInterrupt:
                notice("Interrupted. Finished jobs are kept, and running the cell again does the rest.")

    def _draw(self) -> None:
        if self._cell:
            self._cell.draw(self._live)

    @contextlib.contextmanager
    def running(self, job: Job) -> Iterator[Callable[[str], None]]:
        """Shows a line for a job while it runs, and gives the function that updates the phase in that line."""
        line = self._live.add_task(f"{job}: import", total=None)

        def show(phase: str) -> None:
            self._live.update(line, description=f"{job}: {phase}")
            # A notebook's server limits the rate of messages, and the other phases pass at once.
            if phase not in ("start", "read", "wait", "finish"):
                self._draw()

        try:
            yield show
        finally:
            self._live.remove_task(line)

    def finished(self, job: Job, row: JobRow, report: JobStatus, again: bool) -> None:
        """Tells of a job's result. With `again`, the job is to be run once more."""
        self._done, total = self._done + 1, self._scheduler.total
        done = f"{self._done} of {total} jobs"
        self._live.update(self._overall, completed=self._done, total=total, description=done)
        self._draw()
        info = self._datasets[row.dataset]
        score = f"{row.score(info.metric):{'.5g' if info.main.relative else '.3f'}}"
        facts = [f"{info.main.label} {score}, fit {row.fit_seconds:.1f} s"] * (info.metric in row.scores)
        message = row.message.replace(report.message, report.full_message, 1)
        disturbed = report.disturbed and f"provisional after {report.disturbed}{', and runs again' * again}"
        outcome = ", ".join(filter(None, [row.status, *facts, message, disturbed]))
        notice(f"[{self._done:>{len(str(total))}}/{total}] {job}: {outcome}")
