"""Runs calls side by side, each on one core, in forked processes that can be ended."""

import math
import multiprocessing
import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

_FORK = multiprocessing.get_context("fork")


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a call that gave none."""

    #: Whether it ran out of time. Otherwise it failed, for this `reason`.
    late: bool
    reason: str = ""


def in_forks(
    calls: Iterable[Callable[[], Any]],
    workers: int,
    seconds_left: Callable[[], float],
    memory_mb: float,
    ahead: int | None = None,
    each: float = math.inf,
) -> Generator[Any, None, None]:
    """Yields the calls' results in their order, while `workers` of them run at a time. Closing it ends them.

    A call is `Lost` if it fails, takes over `each` seconds, is not done when no seconds are left, or takes more than
    its share of half of `memory_mb`. With `ahead`, a call is taken from `calls` once the result so many before it has
    been used, so that it may depend on that result but never on which process was quicker. The limits are checked only
    while the next result is awaited, so close it before any long work.
    """
    calls, threads, own = iter(calls), ThreadpoolController(), psutil.Process().memory_info().rss
    most_bytes = own + min(memory_mb * 2**19, 0.9 * memory_mb * 2**20 - own) / workers
    forks: deque[_Fork] = deque()
    try:
        while True:
            forks.extend(map(_Fork, islice(calls, ahead and ahead - len(forks))))
            if not forks:
                return
            while True:
                for fork in forks:
                    fork.check(seconds_left() <= 0, each, most_bytes)
                running = [fork for fork in forks if fork.receiver]
                for fork in islice((one for one in forks if not (one.receiver or one.done)), workers - len(running)):
                    fork.start(threads)
                if forks[0].done:
                    break
                wait([fork.receiver for fork in forks if fork.receiver], timeout=0.05)
            yield forks.popleft().result
    finally:
        for fork in forks:
            fork.end(None)


def with_thread_check(call: Callable[[], Any]) -> tuple[Any, bool]:
    """The call's result, and whether it worked in this thread alone. One that did not may hang in a fork."""
    own, everyone, children = time.thread_time(), time.process_time(), sum(os.times()[2:4])
    result = call()
    helped = time.process_time() - everyone > 1.1 * (time.thread_time() - own)
    return result, not (helped or sum(os.times()[2:4]) > children or multiprocessing.active_children())


class _Fork:
    """One call: waiting, then running, then done."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self.call, self.done = call, False
        #: Only while it runs.
        self.receiver: Connection | None = None

    def start(self, threads: ThreadpoolController) -> None:
        self.receiver, sender = _FORK.Pipe(duplex=False)
        self.process = _FORK.Process(target=_send_result, args=(self.call, sender, threads))
        self.process.start()
        self.started = time.monotonic()
        sender.close()

    def check(self, late: bool, each: float, most_bytes: float) -> None:
        """Takes the result if there is one, and ends the call if it is past a limit."""
        if self.done:
            return
        if self.receiver and self.receiver.poll():
            try:
                failure, result = self.receiver.recv()
            except (EOFError, OSError):
                failure, result = "its process died", None
            self.end(Lost(late=False, reason=failure) if failure else result)
        elif late or (self.receiver and time.monotonic() > self.started + each):
            self.end(Lost(late=True))
        elif self.receiver and _resident_bytes(self.process.pid) > most_bytes:
            self.end(Lost(late=False, reason="it took too much memory"))

    def end(self, result: Any) -> None:
        if self.receiver:
            self.process.kill()
            self.process.join()
            self.receiver.close()
        self.result, self.receiver, self.done = result, None, True


def _send_result(call: Callable[[], Any], sender: Connection, threads: ThreadpoolController) -> None:
    try:
        with threads.limit(limits=1):
            sender.send(("", call()))
    except Exception as error:
        sender.send((f"{type(error).__name__}: {str(error)[:200]}", None))


def _resident_bytes(pid: int | None) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0
