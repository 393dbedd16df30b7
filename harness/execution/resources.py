"""The cores and memory that this machine or container allows, and each job's share of them."""

import contextlib
import math
import os
import random
import socket
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.errors import UserError
from harness.worker import processes

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Allocation:
    """What one job at a time may use."""

    cores: tuple[int, ...]
    memory_mb: int
    #: The cores that it may move among, to get away from another run's. No two jobs have one in common.
    choices: tuple[int, ...]


def allocate(jobs: int = 1, cores: int | None = None, memory_mb: int | None = None) -> list[Allocation]:
    """Disjoint allocations for `jobs` jobs at once. Refuses to oversubscribe, which would make timed results unfair."""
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
    return [Allocation(part[:cores], memory_mb, part) for part in parts]


def default_memory_mb(available_mb: int) -> int:
    """85% of the available memory, rounded since the total varies from boot to boot and would cause reruns."""
    most = available_mb * 85 // 100
    return most - most % (1024 if most > 4096 else 64)


def allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def claim_cores(allocation: Allocation) -> dict[int, socket.socket]:
    """Locks the idlest cores that no other job on this machine has. Returns their locks, or none if too few.

    A lock is a name in Linux's abstract socket space: it takes no connections, and goes when its owner does.
    """
    locks: dict[int, socket.socket] = {}
    for core in _idlest_first(allocation):
        lock = socket.socket(socket.AF_UNIX)
        try:
            if sys.platform == "linux":
                lock.bind(f"\0automl-harness-core-{core}")
            locks[core] = lock
        except OSError:
            lock.close()
        if len(locks) == len(allocation.cores):
            return locks
    for lock in locks.values():
        lock.close()
    return {}


def _idlest_first(allocation: Allocation) -> list[int]:
    """The cores to choose from, idle ones first. Locks alone would not show what another container is using."""
    cores = list(allocation.choices)
    if len(cores) > len(allocation.cores) and (before := processes.busy_seconds()):
        time.sleep(0.1)
        busy = [new - old > 0.04 for new, old in zip(processes.busy_seconds(), before, strict=False)]
        # At random among equals, for containers that start at the same moment.
        random.SystemRandom().shuffle(cores)
        cores.sort(key=lambda core: busy[core : core + 1] == [True])
    return cores


def usable_cores(membership: Path = _MEMBERSHIP, root: Path = _GROUPS) -> int:
    """The number of cores that may be used, within the CPU quotas of this process's control groups.

    joblib knows it too, but imports NumPy, for which a warden's start would have to wait.
    """
    limits = [len(allowed_cores())]
    for group, first_version in _control_groups("cpu", membership, root):
        with contextlib.suppress(OSError, ValueError):
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if first_version else ("cpu.max",)
            quota, period = (int(word) for name in files for word in (group / name).read_text().split())
            limits += [math.ceil(quota / period)] * (quota > 0)
    return min(limits)


def memory_limit_mb(membership: Path = _MEMBERSHIP, root: Path = _GROUPS) -> int:
    """The least of the machine's memory and the limits of this process's control groups."""
    limits = [psutil.virtual_memory().total]
    for group, first_version in _control_groups("memory", membership, root):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int((group / ("memory.limit_in_bytes" if first_version else "memory.max")).read_text()))
    return min(limits) // 2**20


def _control_groups(controller: str, membership: Path, root: Path) -> Iterator[tuple[Path, bool]]:
    """The folders of this process's control group and those above it, and whether each is of version 1."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group, top = Path(path.lstrip("/")), root / controller if controllers else root
            yield from ((top / level, bool(controllers)) for level in (group, *group.parents))
