"""A run, or a saved model, as one HTML file that needs no network and no server."""

from pathlib import Path

from harness import atomic
from harness.errors import UserError
from harness.results.store import model_card
from harness.results.store.folder import StoredRun
from harness.results.store.selection import Names, chosen

_NAME, _JOINED_NAME = "report.html", "report-joined.html"
#: Near the top of every page, by which a later one knows that it may take its place.
_MARK = b'<meta name="generator" content="harness report">'


def write(run: StoredRun, logs: bool = False, output: Path | str | None = None, datasets: Names | None = None) -> Path:
    """Writes the page to `output`, or else into the run's folder, which for joined runs is the first one's.

    With `logs` it holds failed jobs' logs, which may quote the data. `datasets` names those that get a whole chapter.
    """
    from harness.results.report import page

    path = _checked(output) if output else run.folder / (_JOINED_NAME if run.joined else _NAME)
    detailed = None if datasets is None else chosen("dataset", datasets, run.meta.datasets)
    atomic.write(path, page.render(run, logs, detailed).encode(errors="replace"))
    return path


def write_model(folder: Path | str, output: Path | str | None = None) -> Path:
    """Writes `report.html` into a saved model's folder, or else to `output`. None of the model's code is run."""
    from harness.results.report import model

    folder = Path(folder)
    path = _checked(output) if output else folder / _NAME
    atomic.write(path, model.render(model_card.read(folder), folder.resolve().name).encode(errors="replace"))
    return path


def _checked(output: Path | str) -> Path:
    """The path, if a page can be written there without the loss of anything but an earlier report."""
    path = Path(output).expanduser()
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give a file for --output, such as {path / _NAME}.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent} for --output.")
    if path.exists() and not (path.is_file() and _is_report(path)):
        raise UserError(f"{path} exists already, and is no report. Delete it, or give another --output.")
    return path


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(1000)
