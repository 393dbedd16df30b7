"""Interrupts a call that does not watch the clock, where it has to run in the job's own process."""

import signal
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
#: Seconds between interruptions, since a library can swallow one.
_INSISTENCE = 0.5


class _Interruption(BaseException):
    """Passes through a library's `except Exception`."""


def call_within(seconds: float, call: Callable[[], T], late: type[Exception] = TimeoutError) -> T:
    """Gives the call's result, or interrupts it after `seconds` and raises `late`. Works only in the main thread.

    Compiled code is interrupted when it next returns to Python, as a booster does after each tree.
    """
    if seconds <= 0:
        raise late
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise _Interruption

    handler, timer = signal.signal(signal.SIGALRM, interrupt), signal.getitimer(signal.ITIMER_REAL)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds, _INSISTENCE)
            return call()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except BaseException:
        # CatBoost turns the interruption into an error of its own, or into a KeyboardInterrupt.
        if interrupted:
            raise late from None
        raise
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)
