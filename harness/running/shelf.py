"""Keeps a run's tasks within reach without keeping them all in memory."""

import contextlib
import pickle
import threading
from functools import cached_property
from pathlib import Path

from harness.data.task import Task
from harness.execution.scratch import Scratch


class TaskShelf(contextlib.ExitStack):
    """Holds the task that was last asked for. The others wait on disk, so no source is loaded twice in one command."""

    def __init__(self) -> None:
        super().__init__()
        self._held: Task | None = None
        self._files: dict[str, Path] = {}
        self._lock = threading.Lock()

    def add(self, task: Task) -> None:
        self._put_away()
        self._held = task

    def __getitem__(self, name: str) -> Task:
        with self._lock:
            if self._held is None or self._held.name != name:
                self._put_away()
                with self._files[name].open("rb") as file:
                    self._held = pickle.load(file)
            assert self._held
            return self._held

    @cached_property
    def _folder(self) -> Path:
        return self.enter_context(contextlib.closing(Scratch())).path

    def _put_away(self) -> None:
        if self._held and self._held.name not in self._files:
            with (path := self._folder / str(len(self._files))).open("wb") as file:
                pickle.dump(self._held, file, protocol=5)
            self._files[self._held.name] = path
        self._held = None
