"""Keeps the last prediction's slot for a while, so that the next need not wait for a warden's imports.

A warden runs none of a model's code: each prediction still loads the model in a new process.
"""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import NamedTuple

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.environment import Interpreter
from harness.execution.options import JobOptions
from harness.execution.slot import Slot
from harness.models import jobs

#: How long a slot is kept.
_SECONDS = 60


class _Resting(NamedTuple):
    slot: Slot
    #: The allocation, the Python and the packages that the slot was opened with.
    terms: object
    timer: threading.Timer


#: Changed only by `append` and `pop`, since a lock could be held at a fork or during garbage collection.
_resting: list[_Resting] = []


@contextlib.contextmanager
def slot_for(options: JobOptions, adapter: AdapterSpec, interpreter: Interpreter) -> Iterator[Slot]:
    """A slot whose warden is starting or ready. It is kept unless an error ends the block."""
    slot = jobs.slot_for(options, timed=False)
    allocation = slot.allocation

    def terms() -> object:
        return allocation, interpreter, interpreter.environment().providers

    with contextlib.ExitStack() as stack:
        if last := _take():
            stack.enter_context(last.slot)
        if last and last.terms == terms():
            slot = last.slot
            slot.drop_outdated_wardens()
            slot.claim_cores()
        else:
            stack.close()
            stack.enter_context(slot)
        slot.warm(adapter, interpreter)
        kept = _Resting(slot, terms(), threading.Timer(_SECONDS, close))
        yield slot
        slot.release_cores()
        close()
        kept.timer.daemon = True
        kept.timer.start()
        _resting.append(kept)
        stack.pop_all()


def close() -> None:
    """Ends the slot that is kept, if there is one."""
    while last := _take():
        last.slot.__exit__()


def _take() -> _Resting | None:
    with contextlib.suppress(IndexError):
        (last := _resting.pop()).timer.cancel()
        return last
    return None


# A forked child would hold the warden's pipe open, and so keep it from ending.
os.register_at_fork(before=close)
