"""The commands that show a run in detail. Each imports what it needs when it runs: `--help` must be quick."""

from typing import Annotated

from cyclopts import Parameter

from harness import api
from harness.cli.app import WhichRun, command
from harness.text import notice


@command()
def report(
    run: WhichRun = "",
    /,
    *,
    logs: Annotated[bool, Parameter(help="show failed jobs' logs, which may quote the data")] = False,
) -> None:
    """Write report.html into a run's folder."""
    from harness.results.report import write

    notice(f"Wrote {write(api.load_run(run or None), logs)}")
