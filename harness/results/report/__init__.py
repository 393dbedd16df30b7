"""A run as one HTML file that needs no network and no server."""

from pathlib import Path

from harness import files
from harness.results.folder import Run


def write(run: Run, logs: bool = False) -> Path:
    """Writes `report.html` into the run's folder. With `logs` it holds failed jobs' logs, which may quote the data."""
    from harness.results.report import page

    path = run.folder / "report.html"
    files.write(path, page.render(run, logs).encode(errors="replace"))
    return path
