"""`report`."""

from harness import api
from harness.results import report
from harness.text import notice


def write(run: str | None = None, logs: bool = False) -> None:
    notice(f"Wrote {report.write(api.load_run(run), logs)}")
