"""A run as one HTML file that needs no network and no server."""

from pathlib import Path

from harness import atomic
from harness.results.store.folder import StoredRun


def write(run: StoredRun, logs: bool = False) -> Path:
    """Writes `report.html` into the run's folder. With `logs` it holds failed jobs' logs, which may quote the data."""
    from harness.results.report import page

    path = run.folder / "report.html"
    atomic.write(path, page.render(run, logs).encode(errors="replace"))
    return path
