"""The commands that show a run in detail. Each imports what it needs when it runs: `--help` must be quick."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from harness import api
from harness.cli.app import WhichRun, command
from harness.text import counted, notice


@command()
def report(
    run: WhichRun = "",
    /,
    *,
    output: Annotated[str, Parameter(help="the page (report.html in the folder)", metavar="FILE")] = "",
    logs: Annotated[bool, Parameter(help="show failed jobs' logs, which may quote the data")] = False,
) -> None:
    """Write a run, several runs together, or a saved model as one HTML page."""
    from harness.results.report import write, write_model
    from harness.results.store.model_card import is_model

    path = write_model(run, output) if run and is_model(Path(run)) else write(api.load_run(run or None), logs, output)
    notice(f"Wrote {path}")


@command()
def predictions(
    run: WhichRun = "",
    /,
    *,
    output: Annotated[str, Parameter(help="a new .csv, .tsv or .parquet file (standard output)", metavar="FILE")] = "",
    datasets: Annotated[str, Parameter(help="only these (all)", metavar="NAMES")] = "",
    adapters: Annotated[str, Parameter(help="only these (all)", metavar="NAMES")] = "",
) -> None:
    """Write every test prediction of a run, with its row's number, ids and truth."""
    import pandas as pd

    from harness.results.predictions import pieces
    from harness.tables import writing

    path = Path(output).expanduser() if output else None
    if path:
        writing.check_output(path)
    found = api.load_run(run or None)
    notice(f"Run: {found.folder}")
    # Arrow's own types are the same in every piece, even in one where a column is empty.
    frames = (
        piece.to_pandas(types_mapper=pd.ArrowDtype) for piece in pieces(found, datasets or None, adapters or None)
    )
    rows = writing.write(frames, path)
    if path:
        notice(f"Wrote {counted(rows, 'prediction')} to {path}")
