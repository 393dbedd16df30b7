"""The `fit` and `predict` commands. Each imports what it needs only when it runs, so that `--help` is quick."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from harness import atomic
from harness.cli.app import ADataset, AnAdapter, command
from harness.errors import UserError
from harness.execution.options import JobOptions
from harness.models.options import FitOptions, PredictOptions
from harness.options import read
from harness.tables.options import TableOptions
from harness.text import command as shell_command
from harness.text import counted, notice

if TYPE_CHECKING:
    from harness.models.output import Predicted


@command(the_fit=FitOptions, own_tables=TableOptions)
def fit(
    *,
    dataset: ADataset,
    adapter: AnAdapter,
    save: Annotated[str, Parameter(help="a new folder for the model", metavar="FOLDER")],
    **options: Any,
) -> int:
    """Train one adapter on all labelled rows and save the model."""
    with _head_start(adapter, options):
        from harness.models import api, jobs

        try:
            model = api.fit(dataset, adapter, save=save, **options)
        except jobs.JobFailed as failure:
            notice(f"{failure}\nNothing was saved.")
            return 1
    notice(f"{model}\nSaved in {save}. To use it: {shell_command('predict', '--model', save, '--input', 'FILE')}")
    return 0


@command(the_job=PredictOptions, own_tables=TableOptions)
def predict(
    *,
    input: Annotated[str, Parameter(help="the rows to score", metavar="FILE")],
    model: Annotated[str, Parameter(help="what `fit` saved; loading it runs its code", metavar="FOLDER")] = "",
    dataset: ADataset = "",
    adapter: AnAdapter = "",
    output: Annotated[str, Parameter(help="a new CSV, TSV or Parquet file (standard output)", metavar="FILE")] = "",
    submission: Annotated[bool, Parameter(help="write the dataset's contest format instead")] = False,
    **options: Any,
) -> int:
    """Score a new file with a saved model, or with an adapter that is first trained on a dataset."""
    if (dataset or adapter) if model else not (dataset and adapter):
        raise UserError("Give either --model, or both --dataset and --adapter.")
    with _head_start(adapter, options):
        return _predict(input, model, dataset, adapter, output, submission, options)


def _head_start(adapter: str, options: dict[str, Any]) -> AbstractContextManager[None]:
    """Starts the warden for an adapter or, without one, for a saved model."""
    from harness.execution import head_start

    return head_start.warden_for([adapter] if adapter else None, read(JobOptions, options).cores)


def _predict(
    input: str, model: str, dataset: str, adapter: str, output: str, submission: bool, options: dict[str, Any]
) -> int:
    from harness.models import api, jobs
    from harness.models.training import Training
    from harness.tables import writing

    path = Path(output).expanduser() if output else None
    if path:
        writing.check_output(path)
    if submission and writing.is_parquet(path):
        raise UserError("A contest's file is text. Leave out --submission, or give another --output.")
    predictor = api.load_model(model) if model else Training.of(dataset, adapter, options)
    write_submission = predictor.outline.submission_writer() if submission else None
    try:
        predicted = (
            predictor.predict(input) if isinstance(predictor, Training) else predictor.predicted(input, **options)
        )
    except jobs.JobFailed as failure:
        notice(str(failure))
        return 1
    table = predicted.table(typed=writing.is_parquet(path))
    if not write_submission:
        writing.write([table], path)
    elif path:
        writing.check_output(path)
        atomic.write(path, write_submission(table))
    else:
        print(write_submission(table), end="")
    if path:
        notice(f"Wrote predictions for {counted(len(table), 'row')} to {output}")
    _tell_scores(predicted)
    return 0


def _tell_scores(predicted: "Predicted") -> None:
    """Prints the scores if the rows have labels. Labels that cannot be read do not undo the predictions."""
    from harness.models import summary

    if predicted.threshold is not None:
        notice(f"Rows are labelled {predicted.outline.classes[1]!r} from a probability of {predicted.threshold:g} on.")
    try:
        scored = predicted.scored()
    except UserError as error:
        notice(f"No scores: {error}")
        return
    if scored:
        notice(
            "\n".join(
                [*scored.notes, f"Scores on {counted(scored.rows, 'labelled row')}: {summary.scores(scored.values)}"]
            )
        )
