"""Finds, measures and ends the processes of a job."""

import contextlib
import ctypes
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

from harness.worker.protocol import MARKER

CAN_PIN = hasattr(os, "sched_setaffinity")
_LINUX = sys.platform == "linux"
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def adopt_orphans() -> None:
    """Makes detached descendants children of this process when their parents end, so that none gets away."""
    if _LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def die_with_parent() -> None:
    if _LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def descendants(scratch: Path) -> list[psutil.Process]:
    """The processes that this warden's jobs started. Where orphans cannot be adopted, the marker finds them."""
    found = psutil.Process().children(recursive=True)
    return found if _LINUX else list({*found, *marked(scratch)})


class Tree:
    """A job's processes. A search reads a file for each process on the machine, so it waits until they change."""

    def __init__(self, scratch: Path, job: int, before: Iterable[int]) -> None:
        """`before` are the ids of all processes from before the job began."""
        self._scratch, self._job = scratch, job
        self._known, self._found = {job, *before}, [psutil.Process(job)]

    def now(self) -> list[psutil.Process]:
        known, self._known = self._known, set(psutil.pids())
        # An ended process counts too, since a search misses the children of one that ends under it.
        if (self._known ^ known) - {self._job}:
            self._found = descendants(self._scratch)
        return [process for process in self._found if process.pid in self._known]


def marked(scratch: Path) -> list[psutil.Process]:
    """The processes of the jobs that used this scratch folder."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(MARKER) == str(scratch) and process.pid != os.getpid()
    ]


def kill_all(find: Callable[[], list[psutil.Process]], reap: Callable[[], object] = lambda: None) -> None:
    """Kills until `find` finds nothing, since a process may fork between the look and the kill."""
    # A process that is stuck in the kernel dies when it wakes; waiting for that could take for ever.
    give_up = time.monotonic() + 30
    while (found := find()) and time.monotonic() < give_up:
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)
        reap()


def pin(processes: Iterable[psutil.Process], cores: list[int]) -> None:
    """Moves any thread that has widened its own affinity back onto the job's cores."""
    for process in processes if CAN_PIN else ():
        with contextlib.suppress(psutil.Error, OSError):
            for thread in Path(f"/proc/{process.pid}/task").iterdir():
                if not os.sched_getaffinity(int(thread.name)) <= set(cores):
                    os.sched_setaffinity(int(thread.name), cores)


def memory_mb(processes: Iterable[psutil.Process], known_peak_mb: float) -> float:
    """The memory that the processes hold together, or a bound on it where that is no new peak."""
    resident = {}
    for process in processes:
        with contextlib.suppress(psutil.Error):
            resident[process] = process.memory_info().rss / 2**20
    if len(resident) < 2 or sum(resident.values()) <= known_peak_mb:
        return sum(resident.values())
    # Forked children share pages, which a plain sum counts again for each. Dividing them up is slower.
    shares = 0.0
    for process, whole in resident.items():
        with contextlib.suppress(psutil.Error):
            shares += process.memory_full_info().pss / 2**20 if _LINUX else whole
    return max(shares, *resident.values())


def busy_seconds() -> list[float]:
    """How long each core has worked so far, for any process. Empty where jobs cannot be pinned to cores."""
    times = psutil.cpu_times(percpu=True) if CAN_PIN else []
    return [one.user + one.nice + one.system + one.steal for one in times]


def others_seconds(cores: list[int], tree: Iterable[psutil.Process]) -> float:
    """How long the cores have worked so far for anyone but this process, its ended children and `tree`."""
    own = sum(os.times()[:4])
    for process in tree:
        with contextlib.suppress(psutil.Error):
            own += sum(process.cpu_times()[:4])
    return sum(seconds for core, seconds in enumerate(busy_seconds()) if core in cores) - own
