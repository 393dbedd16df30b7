"""The commands that import and print results. Each loads what it needs when it runs: `--help` must be quick."""

from collections import Counter
from typing import Annotated, Literal

from cyclopts import Parameter

from harness import api
from harness.cli.app import command
from harness.options import MARGIN, margin
from harness.text import counted, notice


def _text(metavar: str, help: str) -> Parameter:
    return Parameter(help=help, metavar=metavar)


@command()
def leaderboard(
    *runs: Annotated[str, Parameter(help="each a run's folder or a git revision; several are joined (the latest run)")],
    metric: Annotated[str, _text("NAME", "to rerank by, as for run (each dataset's main one)")] = "",
    margin: Annotated[str, _text("SIZE", margin("the run's").help)] = "",
    summary: Annotated[bool, Parameter(help="print only the table across datasets")] = False,
    dataset: Annotated[str, _text("NAMES", "only these, or all, each with its table (no tables from 10 on)")] = "",
    task: Annotated[str, _text("KINDS", "only binary, multiclass, classification or regression")] = "",
    adapters: Annotated[str, _text("NAMES", "only these")] = "",
    without: Annotated[str, _text("NAMES", "adapters to leave out")] = "",
    budget: Annotated[str, _text("SECONDS", "only the rows with these budgets")] = "",
    format: Literal["markdown", "csv", "json", "latex", "amlb"] = "markdown",
) -> None:
    """Print a run's leaderboard again, or one over several runs."""
    found = api.load_run(*runs)
    notice(f"Run: {', '.join(str(part.folder) for part in found.parts)}")
    part = {"dataset": dataset, "task": task, "adapters": adapters, "without": without, "budget": budget}
    print(found.leaderboard(format, metric, margin or None, summary, **part), end="")
    if format in ("csv", "json", "amlb"):
        from harness.results.render import notes

        for line in (*(found.joined.notes if found.joined else ()), *notes.unavailable(found)):
            notice(line)


@command("import")
def import_results(
    file: Annotated[str, Parameter(help="AMLB's results.csv, also trimmed, or TabArena's results per split")],
    /,
    *,
    out: Annotated[str, _text("FOLDER", "the new run's")],
    source: Annotated[str, _text("TEXT", "whose results these are (the file's name)")] = "",
    budget: Annotated[str, _text("SECONDS", "of each fit, where the file does not say (unstated)")] = "",
    cores: Annotated[str, _text("N", "of each job, where the file does not say (unstated)")] = "",
    processor: Annotated[str, _text("NAME", "where the file does not say (unstated)")] = "",
    constraint: Annotated[str, _text("NAME", "take only the rows with this one of AMLB's constraints")] = "",
    encoding: Annotated[str, _text("NAME", "of the file (utf-8)")] = "",
) -> None:
    """Turn published results into a run."""
    texts = {"source": source, "processor": processor, "constraint": constraint, "encoding": encoding}
    run = api.import_results(file, out, budget=budget or None, cores=cores or None, **texts)
    assert run.meta.imported
    statuses = ", ".join(f"{count:,} {status}" for status, count in Counter(job.status for job in run.jobs).items())
    sizes = f"{counted(len(run.meta.adapters), 'adapter')} on {counted(len(run.meta.datasets), 'dataset')}"
    notice("\n".join([f"Imported {sizes} into {run.folder}. Jobs: {statuses}.", *run.meta.imported.notes]))
    terms = {row.terms for row in run.rows.values()}
    if unstated := [name for name in ("budget", "cores", "processor") if not all(getattr(one, name) for one in terms)]:
        flags = ", ".join(f"--{name}" for name in unstated)
        notice(f"The file does not state: {', '.join(unstated)}. To record that, repeat the command with {flags}.")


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
