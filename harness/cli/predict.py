"""The `predict` command, which trains one adapter and scores a new file."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from harness import atomic, options
from harness.cli.app import ADataset, AnAdapter, command
from harness.errors import UserError
from harness.execution.options import JobOptions
from harness.running.settings import one_budget
from harness.tables.options import TableOptions
from harness.text import counted, notice

_THRESHOLD = options.Option("P", "", float, lambda value: 0 <= value <= 1, "a probability from 0 to 1")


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
    **given: Any,
) -> int:
    """Train one adapter on all labelled rows and score a new file."""
    from harness.data import new_rows, sources
    from harness.execution import adapters, resources
    from harness.execution.slot import Limits, Slot
    from harness.running import prediction
    from harness.tables.writing import to_csv

    seconds = one_budget(budget)
    job, reading = options.read(JobOptions, given), options.read(TableOptions, given)
    (allocation,) = resources.allocate(1, job.cores, job.memory)
    cut = _THRESHOLD.read("threshold", threshold) if threshold else None
    if output and Path(output).exists():
        raise UserError(f"{output} exists already. Delete it, or give another --output.")
    if output and not Path(output).parent.is_dir():
        raise UserError(f"There is no folder {Path(output).parent} for --output.")
    spec, source = adapters.resolve_one(adapter), sources.resolve(dataset)
    write_submission = source.submission_writer() if submission else None
    task = source.for_prediction(reading)
    if cut is not None and task.target.kind != "binary":
        raise UserError(f"--threshold needs two classes, and {task.name} has {len(task.target.classes) or 'none'}.")
    new = source.load_new(task, Path(input).expanduser(), reading)
    for line in (*task.notes, *task.warnings, *new_rows.surprises(task, new.X)):
        notice(f"{task.name}: {line}")

    notice(f"Fitting {spec.name} on {counted(len(prediction.training_rows(task)), 'row')} within {seconds:g} s")
    with Slot(allocation) as slot:
        outcome, predictions = prediction.fit_and_predict(
            task, new.X, spec, Limits.of(seconds, job.grace), job.seed, slot
        )
    if predictions is None:
        notice(f"{outcome.log_tail()}\n{spec.name}: {outcome.report.status}: {outcome.report.full_message}".lstrip())
        return 1
    table = prediction.table(task, new, predictions, cut)
    text = write_submission(table) if write_submission else to_csv(table)
    if output:
        atomic.write(Path(output), text)
        notice(f"Wrote predictions for {counted(len(table), 'row')} to {output}")
    else:
        print(text, end="")
    return 0
