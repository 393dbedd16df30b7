"""The harness's end of a warden: the process that forks jobs and watches them."""

import ast
import contextlib
import dataclasses
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from harness.cache import variables
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.environment import Interpreter
from harness.execution.resources import Allocation
from harness.execution.scratch import Scratch
from harness.worker import boot
from harness.worker.protocol import MARKER, Access, JobRequest, JobStatus

#: The modules that are known to do without scikit-learn.
_PLAIN = {"numpy", "pandas", "harness", "harness.toolkit.validation", "collections.abc", *sys.stdlib_module_names}


class WardenKind(NamedTuple):
    """What a warden has loaded. That counts as used by each of its jobs, so an adapter always gets the same kind."""

    interpreter: Interpreter
    #: Whether it has imported scikit-learn, which takes longer than all the rest of its start.
    for_learners: bool

    @classmethod
    def of(cls, adapter: AdapterSpec, interpreter: Interpreter) -> "WardenKind":
        return cls(interpreter, not _imports_only_plain_modules(adapter))


@lru_cache(maxsize=256)
def _imports_only_plain_modules(adapter: AdapterSpec) -> bool:
    if adapter.file is None:
        return False
    try:
        nodes = list(ast.walk(ast.parse(adapter.file.read_bytes())))
    except (OSError, SyntaxError, ValueError):  # The job will say what is wrong.
        return False
    names = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    return names | {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names} <= _PLAIN


class WardenProcess:
    """A running warden, with its scratch folder and its log."""

    def __init__(self, kind: WardenKind, allocation: Allocation) -> None:
        self.scratch = Scratch()
        self.log = self.scratch.path / "warden.log"
        environment = os.environ | variables.for_jobs(len(allocation.cores)) | {MARKER: str(self.scratch.path)}
        arguments = self.scratch.path, "learners" if kind.for_learners else "plain", *allocation.cores
        with self.log.open("wb") as log:
            # A session of its own keeps Ctrl-C, and a kill of the harness's group, from ending it before its job.
            self._process = subprocess.Popen(
                [kind.interpreter.executable, "-Pu", boot.__file__, *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                text=True,
                start_new_session=True,
            )

    def run(self, request: JobRequest, on_phase: Callable[[str], None]) -> tuple[JobStatus, list[Access]] | None:
        """How the job ended and what it used, or None if the warden has died."""
        assert self._process.stdout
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
        self._process.wait()
        self._process.stdout.close()
        self.scratch.close()
        return self._process.returncode
