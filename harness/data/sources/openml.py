"""Datasets from OpenML, through scikit-learn's client."""

import socket
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path

import pandas as pd

from harness import privacy
from harness.data import from_table
from harness.data.download import TIMEOUT, Unavailable, data_folder, offline
from harness.data.sources.source import Source
from harness.data.task import Task
from harness.errors import UserError
from harness.tables.options import TableOptions
from harness.tables.reading import RawTable


class OpenML(Source):
    def suits(self) -> bool:
        return isinstance(self.given, str) and self.given.startswith("openml:")

    def tasks(self, options: TableOptions, name: str | None = None) -> Iterator[Task]:
        frame, target, source = _fetch(self.given.removeprefix("openml:"))
        options = replace(options, target=options.target or target)
        task = from_table.to_task(self.given, RawTable(frame.rename(columns=str)), options, source)
        yield replace(task, name=privacy.without_paths(name or task.name))


def _fetch(number: str) -> tuple[pd.DataFrame, str | None, str]:
    """The table without the columns that OpenML marks as row ids or to ignore, its default target and its source."""
    if not number.isdecimal() or not int(number):
        raise UserError(f"openml: takes a dataset's number, as in openml:31, not {number!r}.")
    # The client's own cache cannot be read with the network ruled out.
    path = data_folder() / "openml" / f"{int(number)}.parquet"
    if not path.is_file():
        if offline():
            raise Unavailable(f"openml:{number} is not in {path.parent} yet. Unset HARNESS_OFFLINE to download it.")
        try:
            _download(int(number), path)
        except (OSError, HTTPException) as error:
            raise Unavailable(f"openml:{number} could not be downloaded ({error}). Try again when online.") from error
    try:
        frame = pd.read_parquet(path)
        return frame, frame.attrs["target"], f"OpenML {int(number)} ({frame.attrs['name']})"
    except (OSError, ValueError, KeyError) as error:
        raise UserError(f"{path} is damaged. Delete it to download it again.") from error


def _download(number: int, path: Path) -> None:
    from sklearn.datasets import fetch_openml

    print(f"Downloading OpenML dataset {number}", file=sys.stderr)
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent.parent, prefix=".download-") as scratch:
        # The client has no timeout of its own.
        before = socket.getdefaulttimeout()
        socket.setdefaulttimeout(TIMEOUT[1])
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "A network error|Invalid cache")
                # The faster pandas parser does not know ARFF's single quotes, and cuts a value at a `%`.
                reply = fetch_openml(
                    data_id=number, data_home=scratch, target_column=None, as_frame=True, parser="liac-arff"
                )
        except (OSError, HTTPException):
            raise
        except Exception as error:
            reason = "it is in sparse format, which is not supported" if "Sparse ARFF" in str(error) else error
            raise UserError(f"Cannot use openml:{number}: {reason}") from error
        finally:
            socket.setdefaulttimeout(before)
        reply.frame.attrs = {"name": reply.details["name"], "target": reply.details.get("default_target_attribute")}
        reply.frame.to_parquet(Path(scratch) / path.name)
        path.parent.mkdir(exist_ok=True)
        (Path(scratch) / path.name).replace(path)
