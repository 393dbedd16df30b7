"""The commands that print stored results. Each imports what it needs when it runs: `--help` must be quick."""

from typing import Annotated, Literal

from cyclopts import Parameter

from harness import api
from harness.cli.app import WhichRun, command
from harness.options import MARGIN, margin
from harness.text import notice


@command()
def leaderboard(
    run: WhichRun = "",
    /,
    *,
    metric: Annotated[str, Parameter(help="to rerank by, as for run (each dataset's main one)", metavar="NAME")] = "",
    margin: Annotated[str, Parameter(help=margin("the run's").help, metavar="SIZE")] = "",
    summary: Annotated[bool, Parameter(help="print only the table across datasets")] = False,
    format: Literal["markdown", "csv", "json", "latex"] = "markdown",
) -> None:
    """Print a run's leaderboard again."""
    found = api.load_run(run or None)
    notice(f"Run: {found.folder}")
    print(found.leaderboard(format, metric, margin or None, summary), end="")


@command()
def compare(
    a: Annotated[str, Parameter(help="the run before: a folder or a git revision")],
    b: Annotated[str, Parameter(help="the run after (the working tree's)")] = "",
    /,
    *,
    metric: Annotated[str, Parameter(help="to judge by (each dataset's main one)", metavar="NAME")] = "",
    margin: Annotated[str, Parameter(help=margin().help, metavar="SIZE")] = str(MARGIN),
    format: Literal["markdown", "csv", "json"] = "markdown",
    run_missing: Annotated[bool, Parameter(help="first make a side's missing run, as the other was made")] = False,
    allow_gaps: Annotated[bool, Parameter(help="pass although some of the baseline was not compared")] = False,
) -> int:
    """Compare two runs; exit 1 if anything got worse or newly fails, and 3 if it cannot tell."""
    comparison = api.compare(a, b or None, metric or None, margin, run_missing)
    print(comparison.render(format), end="")
    if format != "markdown":
        notice("\n".join([comparison.headline, *(f"Differs: {line}" for line in comparison.differences)]))
    if allow_gaps and comparison.status and not comparison.regressed:
        notice("Passed all the same, because of --allow-gaps.")
        return 0
    return comparison.status
