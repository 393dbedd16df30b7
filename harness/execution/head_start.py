"""Starts a warden before the harness has imported pandas or loaded any data, so that the two get ready side by side.

It is a guess at what the command will need. A slot takes the warden only if it would have started the very same one.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

from harness.cache.environment import Interpreter
from harness.errors import UserError
from harness.execution import adapters, resources
from harness.execution.warden_process import WardenKind, WardenProcess

_waiting: list[WardenProcess] = []


@contextlib.contextmanager
def warden_for(items: Iterable[Any] | None, cores: int | None = None, jobs: int = 1) -> Iterator[None]:
    """Keeps a warden waiting for the slowest to start of these adapters. None stands for any adapter."""
    try:
        # On one core nothing is gained, and a wrong guess would cost time. The command itself reports its mistakes.
        with contextlib.suppress(UserError):
            if resources.usable_cores() > 1 and not _waiting:
                files = [None] if items is None else map(adapters.file_of, items)
                kinds = (WardenKind.of(file, Interpreter.current()) for file in files)
                if kind := max(kinds, key=lambda one: one.for_learners, default=None):
                    _waiting.append(WardenProcess(kind, resources.allocate(jobs, cores)[0], early=True))
        yield
    finally:
        discard()


def take(kind: WardenKind, allocation: resources.Allocation) -> WardenProcess | None:
    """The waiting warden, if it is what a slot with this allocation would start now."""
    with contextlib.suppress(ValueError):  # Another thread has just taken it.
        for warden in (one for one in _waiting if one.is_as_new(kind, allocation)):
            _waiting.remove(warden)
            return warden
    return None


def discard() -> None:
    """Ends the warden that no slot has taken, if there is one."""
    with contextlib.suppress(IndexError):
        while True:
            _waiting.pop().close()


# A child that a dataset's code forks would hold the warden's pipe open, and so keep it from ending.
os.register_at_fork(before=discard)
