"""Calls that would go on for an hour are ended, and what was fitted before them is kept."""

import contextlib
import signal
import time

import pytest

from harness.adapters.support.deadline import call_within


def stubborn():
    with contextlib.suppress(BaseException):
        time.sleep(3600)
    with contextlib.suppress(Exception):
        time.sleep(3600)


def disguising():
    try:
        time.sleep(3600)
    except BaseException:
        raise KeyboardInterrupt from None


@pytest.mark.parametrize("call", [stubborn, disguising])
def test_a_late_call_is_ended_whatever_it_does_with_the_interruption(call):
    handler = signal.getsignal(signal.SIGALRM)
    with pytest.raises(LookupError):
        call_within(0.01, call, LookupError)
    assert signal.getsignal(signal.SIGALRM) is handler


def test_a_call_in_time_keeps_its_result_or_its_error():
    assert call_within(60, lambda: 7) == 7
    with pytest.raises(ZeroDivisionError):
        call_within(60, lambda: 1 / 0)


def test_a_call_without_time_is_not_begun():
    with pytest.raises(TimeoutError):
        call_within(0, lambda: 1 / 0)
