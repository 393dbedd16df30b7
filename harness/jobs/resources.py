"""The cores and memory that this machine or container allows, and each job's share of them."""

import contextlib
import os
import platform
import random
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import joblib
import psutil

from harness.errors import UserError
from harness.worker import processes


@dataclass(frozen=True)
class Share:
    """What one job at a time may use."""

    cores: tuple[int, ...]
    memory_mb: int
    #: The cores that it may move among, to get away from another run's. No two shares have one in common.
    choices: tuple[int, ...]


def shares(jobs: int = 1, cores: int | None = None, memory_mb: int | None = None) -> list[Share]:
    """Disjoint shares for `jobs` jobs at once. Refuses to oversubscribe, which would make timed results unfair."""
    allowed, usable, total_mb = allowed_cores(), usable_cores(), memory_limit_mb()
    cores = cores or max(1, usable // jobs)
    if cores * jobs > usable:
        raise UserError(
            f"{jobs} job(s) at once on {cores} core(s) each need more than the {usable} here. Lower --cores or --jobs."
        )
    memory_mb = memory_mb or default_memory_mb(total_mb // jobs)
    if memory_mb * jobs > total_mb:
        raise UserError(
            f"{jobs} job(s) at once with {memory_mb} MB each need more than the {total_mb} MB here. "
            "Lower --memory or --jobs."
        )
    size = len(allowed) // jobs
    parts = [tuple(allowed[job * size : (job + 1) * size]) for job in range(jobs)]
    return [Share(part[:cores], memory_mb, part) for part in parts]


def default_memory_mb(available_mb: int) -> int:
    """Rounded, since a machine's total varies a little from boot to boot, and another limit means a rerun."""
    most = available_mb * 85 // 100
    return most - most % (1024 if most > 4096 else 64)


def allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def claim_cores(share: Share) -> dict[int, socket.socket]:
    """The idlest cores that no other job on this machine has, each with its lock, or else none.

    A lock is a name in Linux's abstract socket space: it takes no connections, and goes when its owner does.
    """
    locks: dict[int, socket.socket] = {}
    for core in _idlest_first(share):
        lock = socket.socket(socket.AF_UNIX)
        try:
            if sys.platform == "linux":
                lock.bind(f"\0automl-harness-core-{core}")
            locks[core] = lock
        except OSError:
            lock.close()
        if len(locks) == len(share.cores):
            return locks
    for lock in locks.values():
        lock.close()
    return {}


def _idlest_first(share: Share) -> list[int]:
    """Locks do not reach from one container into another, and under a CPU quota each sees all the host's cores."""
    cores = list(share.choices)
    if len(cores) > len(share.cores) and (before := processes.busy_seconds()):
        time.sleep(0.1)
        busy = [new - old > 0.04 for new, old in zip(processes.busy_seconds(), before, strict=False)]
        # At random among equals, for containers that start at the same moment.
        random.SystemRandom().shuffle(cores)
        cores.sort(key=lambda core: busy[core : core + 1] == [True])
    return cores


def usable_cores() -> int:
    """joblib's count respects a container's CPU quota."""
    return int(joblib.cpu_count())


def memory_limit_mb(membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> int:
    """The least of the machine's memory and the limits of this process's control group and those above it."""
    limits = [psutil.virtual_memory().total]
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "memory"):
            group = Path(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):
                    limits.append(int((root / controllers / level / name).read_text()))
    return min(limits) // 2**20


@cache
def processor() -> str:
    if platform.system() == "Darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    # Virtual machines give one name to several generations, which the model's numbers tell apart.
    numbers = "/".join(facts[name] for name in ("cpu family", "model", "CPU implementer", "CPU part") if name in facts)
    return f"{facts.get('model name', platform.machine())} ({numbers})"
