"""The commands and their own arguments. Each imports what it needs only when it runs, so that `--help` is quick."""

from typing import Annotated, Any, Literal

from cyclopts import Parameter

from harness import api
from harness.cli.app import command
from harness.errors import Interrupted
from harness.execution.options import JobOptions
from harness.options import MARGIN, margin
from harness.running.settings import Settings, one_budget
from harness.tables.options import TableOptions
from harness.text import notice

WhichRun = Annotated[str, Parameter(help="a run's folder or a git revision (the latest run)")]
AnAdapter = Annotated[str, Parameter(help="a name or a .py file", metavar="NAME")]
ADataset = Annotated[str, Parameter(help="a name, a table file, a .py file or openml:ID", metavar="NAME")]


@command(the_run=Settings, each_job=JobOptions, own_tables=TableOptions)
def run(**options: Any) -> int:
    """Run a suite and print its leaderboard."""
    try:
        result = api.run(**options)
    except Interrupted as interruption:
        print(interruption.run.leaderboard(), end="")
        notice(f"Interrupted. Finished jobs are kept in {interruption.run.folder}, and the same command runs the rest.")
        raise
    if not result.jobs:  # Only a dry run has none.
        return 0
    print(result.leaderboard(), end="")
    notice(f"Results are in {result.folder}")
    return 0 if any(job.ok for job in result.jobs) else 1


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


@command("list")
def list_all() -> None:
    """List adapters, datasets and runs, with what is missing."""
    from harness.cli import catalogue

    catalogue.show()


@command(own_tables=TableOptions)
def inspect(dataset: ADataset, /, **options: Any) -> None:
    """Profile a dataset."""
    from harness.cli import profile

    profile.show(dataset, options)


@command()
def new(name: Annotated[str, Parameter(help="the file is NAME.py")], /) -> None:
    """Write a starter adapter."""
    from harness.cli import adapters

    adapters.new(name)


@command()
def check(
    adapter: AnAdapter, /, *, budget: Annotated[str, Parameter(help="for each small fit (3)", metavar="SECONDS")] = "3"
) -> int:
    """Test an adapter against the contract; exit 1 if it breaks it."""
    from harness.cli import adapters

    return adapters.check(adapter, one_budget(budget))


@command(the_job=JobOptions, own_tables=TableOptions)
def predict(
    *,
    dataset: ADataset,
    adapter: AnAdapter,
    input: Annotated[str, Parameter(help="the rows to score", metavar="FILE")],
    output: Annotated[str, Parameter(help="a new CSV file (standard output)", metavar="FILE")] = "",
    budget: Annotated[str, Parameter(help="wall time for the fit (240)", metavar="SECONDS")] = "240",
    threshold: Annotated[str, Parameter(help="call a row positive from this probability on", metavar="P")] = "",
    submission: Annotated[bool, Parameter(help="write the dataset's contest format instead")] = False,
    **options: Any,
) -> int:
    """Train one adapter on all labelled rows and score a new file."""
    from harness.cli.predict import predict

    return predict(dataset, adapter, input, output, one_budget(budget), threshold, submission, options)
