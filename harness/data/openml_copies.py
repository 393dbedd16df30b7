"""Keeps what was downloaded from OpenML in the data folder, so that it is asked for once and then works offline."""

import contextlib
import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
import numpy as np
import pandas as pd
from filelock import FileLock

from harness import atomic
from harness.data import openml_client
from harness.data.download import Unavailable, data_folder, offline
from harness.data.openml_client import NoAnswer, TaskCard
from harness.errors import UserError

T = TypeVar("T")
_OPENML = "https://www.openml.org/api/v1/xml"
#: A server that could not be reached this often in a row is left alone.
_OUTAGE = 3


@dataclass
class Server:
    """An OpenML server, for the length of one command."""

    url: str = field(default_factory=lambda: os.environ.get("HARNESS_OPENML_URL", "").rstrip("/") or _OPENML)
    unanswered: int = 0

    @property
    def folder(self) -> Path:
        """Where its copies are kept. Another server's numbers may stand for other data."""
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise UserError("HARNESS_OPENML_URL must be an address such as https://HOST/api/v1/xml.")
        host = re.sub(r"[^\w.-]", "_", parts.netloc.rpartition("@")[2])
        return data_folder() / "openml" / ("" if self.url == _OPENML else host)


class Copies(contextlib.ExitStack):
    """Reads a server's copies, and downloads those that are absent. One block's downloads share their requests."""

    def __init__(self, server: Server) -> None:
        super().__init__()
        self._server, self._connected = server, False

    def suite(self, number: int) -> list[int]:
        """The numbers of a suite's tasks."""
        path = self._have(f"suites/{number}.json", lambda: msgspec.json.encode(openml_client.suite_tasks(number)))
        return _read(path, lambda: msgspec.json.decode(path.read_bytes(), type=list[int]))

    def card(self, task: int) -> TaskCard:
        path = self._have(f"tasks/{task}.json", lambda: msgspec.json.encode(openml_client.task_card(task)))
        return _read(path, lambda: msgspec.json.decode(path.read_bytes(), type=TaskCard))

    def stated_rows(self, dataset: int) -> int | None:
        """The number of rows of a table that is not here yet, if the server knows it."""
        if (self._server.folder / f"{dataset}.parquet").is_file():
            return None
        path = self._have(f"rows/{dataset}.json", lambda: msgspec.json.encode(openml_client.stated_rows(dataset)))
        return _read(path, lambda: msgspec.json.decode(path.read_bytes(), type=int | None))

    def table(self, dataset: int) -> tuple[pd.DataFrame, str, str | None]:
        """A dataset's table, its name and its default target."""
        path = self._have(f"{dataset}.parquet", lambda: openml_client.table(dataset).to_parquet())
        return _read(path, lambda: (frame := pd.read_parquet(path), frame.attrs["name"], frame.attrs["target"]))

    def folds(self, task: int, rows: int) -> np.ndarray:
        """For each row, and each of the task's repeats: the fold that tests it, or -1 if it always trains."""

        def download() -> bytes:
            np.save(buffer := io.BytesIO(), openml_client.task_folds(task, rows))
            return buffer.getvalue()

        path = self._have(f"tasks/{task}.npy", download)
        return _read(path, lambda: np.load(path))

    def _have(self, name: str, download: Callable[[], bytes]) -> Path:
        server = self._server
        if (path := server.folder / name).is_file():
            return path
        if offline():
            raise Unavailable("It has not been downloaded yet. Unset HARNESS_OFFLINE, and fetch or run it once.")
        if server.unanswered >= _OUTAGE:
            raise NoAnswer("It was not asked for, as the server does not answer.")
        if not self._connected:
            self.enter_context(openml_client.connected(server.url, data_folder()))
            self._connected = True
        try:
            content = download()
        except UserError as error:
            raise Unavailable(str(error)) from None
        except Exception as error:
            refusal = openml_client.refusal(error)
            server.unanswered += isinstance(refusal, NoAnswer)
            raise refusal from None
        server.unanswered = 0
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(server.folder / ".lock"):
            atomic.write(path, content)
        return path


def _read(path: Path, read: Callable[[], T]) -> T:
    try:
        return read()
    except (OSError, ValueError, KeyError, EOFError) as error:
        raise UserError(f"{path} is damaged. Delete it to download it again.") from error
