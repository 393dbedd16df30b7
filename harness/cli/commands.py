"""The commands that run a benchmark or prepare one. Each imports what it needs when it runs: `--help` must be quick."""

from typing import Annotated, Any

from cyclopts import Parameter

from harness import api
from harness.cli.app import ADataset, AnAdapter, command
from harness.errors import Interrupted
from harness.execution.options import JobOptions
from harness.running.settings import Settings, one_budget
from harness.tables.options import TableOptions
from harness.text import notice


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
def fetch(
    datasets: Annotated[str, Parameter(help="as for run, such as amlb or openml:suite/99 (the default ones)")] = "", /
) -> int:
    """Download datasets or a suite ahead of time; exit 1 if some cannot be had."""
    from harness.running import fetching

    return 1 if fetching.fetch(datasets) else 0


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
