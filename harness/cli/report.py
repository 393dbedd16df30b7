"""The commands that show a run in detail. Each imports what it needs when it runs: `--help` must be quick."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from harness import api
from harness.cli.app import WhichRun, command
from harness.errors import UserError
from harness.text import counted, notice

_DATASETS, _ADAPTERS = ("--datasets", "--dataset"), ("--adapters", "--adapter")


@command()
def report(
    *runs: Annotated[str, Parameter(help="runs' folders or git revisions, or a saved model's folder (the latest run)")],
    output: Annotated[str, Parameter(help="the page (in the first folder)", metavar="FILE")] = "",
    datasets: Annotated[
        str, Parameter(name=_DATASETS, help="to show in full, or all (all, or none of ten and more)", metavar="NAMES")
    ] = "",
    logs: Annotated[bool, Parameter(help="show failed jobs' logs, which may quote the data")] = False,
) -> None:
    """Write a run, several runs together, or a saved model as one HTML page."""
    from harness.results.report import write, write_model
    from harness.results.store.model_card import is_model

    if not (models := [run for run in runs if is_model(Path(run))]):
        path = write(api.load_run(*runs), logs, output, datasets or None)
    elif len(runs) > 1 or datasets or logs:
        raise UserError(f"{models[0]} is a saved model. Its report takes no other folder, --datasets or --logs.")
    else:
        path = write_model(models[0], output)
    notice(f"Wrote {path}")


@command()
def predictions(
    run: WhichRun = "",
    /,
    *,
    output: Annotated[str, Parameter(help="a new .csv, .tsv or .parquet file (standard output)", metavar="FILE")] = "",
    datasets: Annotated[str, Parameter(name=_DATASETS, help="only these (all)", metavar="NAMES")] = "",
    adapters: Annotated[str, Parameter(name=_ADAPTERS, help="only these (all)", metavar="NAMES")] = "",
) -> None:
    """Write every test prediction of a run, with its row's number, ids and truth."""
    from harness.results.predictions import frames
    from harness.tables import writing

    path = Path(output).expanduser() if output else None
    if path:
        writing.check_output(path)
    found = api.load_run(run or None)
    notice(f"Run: {found.folder}")
    rows = writing.write(frames(found, datasets or None, adapters or None), path)
    if path:
        notice(f"Wrote {counted(rows, 'prediction')} to {path}")
