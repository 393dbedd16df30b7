"""`report`."""

from harness import api
from harness.results import report
from harness.text import notice


def write(run: str | None = None) -> None:
    notice(f"Wrote {report.write(api.load_run(run))}")
