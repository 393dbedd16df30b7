"""The harness's end of a warden: the process that forks jobs and watches them."""

import ast
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.cache import variables
from harness.cache.environment import Interpreter
from harness.execution.resources import Allocation
from harness.execution.scratch import Scratch
from harness.fingerprint import signature
from harness.worker import boot
from harness.worker.protocol import MARKER, Access, JobRequest, JobStatus

#: The packages, and the harness's own modules, that are known to do without scikit-learn.
_PLAIN_PACKAGES = {"numpy", "pandas", "psutil", "pyarrow", *sys.stdlib_module_names}
_PLAIN_MODULES = {"harness", "harness.scoring.metrics.errors", "harness.toolkit.validation"}


class WardenKind(NamedTuple):
    """What a warden has loaded. That counts as used by each of its jobs, so an adapter always gets the same kind."""

    interpreter: Interpreter
    #: Whether it has imported scikit-learn, which takes longer than all the rest of its start.
    for_learners: bool

    @classmethod
    def of(cls, adapter_file: Path | None, interpreter: Interpreter) -> "WardenKind":
        return cls(interpreter, not adapter_file or not _imports_only_plain(adapter_file, signature(adapter_file)))


@lru_cache(maxsize=256)
def _imports_only_plain(file: Path, signature: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # The job will say what is wrong.
        return False
    names = {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return {name.partition(".")[0] for name in names - _PLAIN_MODULES} <= _PLAIN_PACKAGES


class _Start(NamedTuple):
    """All that a warden is started with, but for the numbers of its cores."""

    kind: WardenKind
    variables: dict[str, str]
    folder: Path

    @classmethod
    def now(cls, kind: WardenKind, allocation: Allocation) -> "_Start":
        return cls(kind, os.environ | variables.for_jobs(len(allocation.cores)), Path.cwd())


class WardenProcess:
    """A running warden, with its scratch folder and its log."""

    def __init__(self, kind: WardenKind, allocation: Allocation, early: bool = False) -> None:
        """An `early` one starts before the cores are claimed, and runs on any until its first job."""
        self._start, self._used = _Start.now(kind, allocation), False
        self.scratch = Scratch()
        self.log = self.scratch.path / "warden.log"
        started, cores = (time.time_ns(), allocation.choices) if early else (0, allocation.cores)
        arguments = self.scratch.path, "learners" if kind.for_learners else "plain", started, *cores
        with self.log.open("wb") as log:
            # A session of its own keeps Ctrl-C, and a kill of the harness's group, from ending it before its job.
            self._process = subprocess.Popen(
                [kind.interpreter.executable, "-Pu", boot.__file__, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self._start.variables | {MARKER: str(self.scratch.path)},
                text=True,
                start_new_session=True,
            )

    def is_as_new(self, kind: WardenKind, allocation: Allocation) -> bool:
        """Whether it is running, and was started just as one of this kind would be now."""
        return self._start == _Start.now(kind, allocation) and self._process.poll() is None

    def run(self, request: JobRequest, on_phase: Callable[[str], None]) -> tuple[JobStatus, list[Access]] | None:
        """How the job ended and what it used, or None if the warden has died."""
        assert self._process.stdout
        self._used = True
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(dataclasses.asdict(request)), file=self._process.stdin, flush=True)
        for reply in map(json.loads, self._process.stdout):
            if "report" in reply:
                return JobStatus(**reply["report"]), [Access(*fields) for fields in reply["trace"]]
            on_phase(reply["phase"])
        return None

    def dismiss(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def close(self) -> int:
        """Ends the warden, and gives its exit code."""
        assert self._process.stdout
        self.dismiss()
        if not self._used:  # It has no job to clear away, and would first finish its imports.
            self._process.kill()
        self._process.wait()
        self._process.stdout.close()
        self.scratch.close()
        return self._process.returncode
