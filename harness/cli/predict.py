"""`predict`."""

from pathlib import Path
from typing import Any

from harness import files
from harness.data import new_rows, sources
from harness.errors import UserError
from harness.jobs import adapters, prediction, resources, settings, suite
from harness.jobs.slot import Slot
from harness.results import formats
from harness.text import counted, notice


def predict(
    dataset: str,
    adapter: str,
    input: str,
    output: str | None = None,
    threshold: str | None = None,
    submission: bool = False,
    **options: Any,
) -> int:
    options["budget"] = settings.one_budget(options.get("budget", 240))
    checked = settings.Settings.read({name: options[name] for name in settings.NAMES if name in options})
    share = resources.shares(1, checked.cores, checked.memory)[0]
    cut = None if threshold is None else _probability(threshold)
    if output and Path(output).exists():
        raise UserError(f"{output} exists already. Delete it, or give another --output.")
    if output and not Path(output).parent.is_dir():
        raise UserError(f"There is no folder {Path(output).parent} for --output.")
    spec, reading = adapters.resolve_one(adapter), suite.table_options(options)
    write_submission = sources.submission_writer(dataset) if submission else None
    task = sources.load_for_prediction(dataset, reading)
    if cut is not None and len(task.classes) > 2:
        raise UserError(f"--threshold needs two classes, and {task.name} has {len(task.classes)}.")
    new = sources.load_new(dataset, task, Path(input), reading)
    for line in (*task.notes, *task.warnings, *new_rows.surprises(task, new.X)):
        notice(f"{task.name}: {line}")

    notice(f"Fitting {spec.name} on {counted(len(task.y), 'row')} within {checked.budget[0]:g} s")
    with Slot(share) as slot:
        outcome, probabilities = prediction.fit_and_predict(task, new.X, spec, checked, slot)
    if probabilities is None:
        notice(f"{outcome.log_tail()}\n{spec.name}: {outcome.report.status}: {outcome.report.full_message}".lstrip())
        return 1
    table = prediction.table(task, new, probabilities, cut)
    text = write_submission(table) if write_submission else formats.to_csv(table)
    if output:
        files.write(Path(output), text)
        notice(f"Wrote predictions for {counted(len(table), 'row')} to {output}")
    else:
        print(text, end="")
    return 0


def _probability(text: str) -> float:
    try:
        if 0 <= (value := float(text)) <= 1:
            return value
    except ValueError:
        pass
    raise UserError(f"--threshold must be a probability from 0 to 1, not {text!r}.")
