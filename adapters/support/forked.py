"""Runs calls that cannot be interrupted in processes that can be ended."""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

from harness import Context

_FORK = multiprocessing.get_context("fork")


def forked_calls(calls: Sequence[Callable[[], Any]], context: Context, each: float, together: float) -> list[Any]:
    """Gives each call's result, with one call at a time on each core.

    The result is None if the call fails, takes over `each` seconds or its share of half of the job's memory, or has
    not returned after `together` seconds.
    """
    results: list[Any] = [None] * len(calls)
    waiting, end = list(enumerate(calls)), time.monotonic() + together
    running: dict[Any, tuple[int, Any, float]] = {}
    threads = ThreadpoolController()
    most_bytes = psutil.Process().memory_info().rss + context.memory_mb * 2**19 / context.cores
    while running or (waiting and time.monotonic() < end):
        while waiting and len(running) < context.cores and time.monotonic() < end:
            number, call = waiting.pop(0)
            receiver, sender = _FORK.Pipe(duplex=False)
            process = _FORK.Process(target=_answer, args=(call, sender, threads))
            process.start()
            sender.close()
            running[receiver] = number, process, min(end, time.monotonic() + each)
        ready = wait(list(running), timeout=0.05)
        for receiver, (number, process, deadline) in list(running.items()):
            if receiver in ready:
                results[number] = _received(receiver)
            elif time.monotonic() < deadline and _resident_bytes(process.pid) < most_bytes:
                continue
            process.kill()
            process.join()
            receiver.close()
            del running[receiver]
    return results


def _answer(call: Callable[[], Any], sender: Connection, threads: ThreadpoolController) -> None:
    try:
        with threads.limit(limits=1), warnings.catch_warnings(action="ignore"):
            sender.send(call())
    except Exception as error:
        print(f"A trial failed: {type(error).__name__}: {str(error)[:200]}", flush=True)


def _received(receiver: Connection) -> Any:
    try:
        return receiver.recv()
    except EOFError:
        return None


def _resident_bytes(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0
