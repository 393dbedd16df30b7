import os
import sys

import psutil
import pytest
from helpers import hogging, until

from harness import UserError
from harness.execution import resources
from harness.worker import processes


def control_groups(folder, line, files):
    for name, content in (files | {"membership": line}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content + "\n")
    return folder / "membership"


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/pod/box", {"pod/memory.max": "536870912", "pod/box/memory.max": "max"}),
        ("4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": "536870912"}),
    ],
)
def test_a_containers_memory_limit_is_respected(tmp_path, line, files):
    assert resources.memory_limit_mb(control_groups(tmp_path, line, files), tmp_path) == 512


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/docker/unmounted", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_containers_cpu_quota_is_respected(tmp_path, monkeypatch, line, files, cores):
    monkeypatch.setattr(resources, "allowed_cores", lambda: list(range(8)))
    assert resources.usable_cores(control_groups(tmp_path, line, files), tmp_path) == cores


def test_shares_are_disjoint_and_never_oversubscribe():
    cores = resources.usable_cores()
    shares = resources.allocate(jobs=cores)
    assert len({core for share in shares for core in share.cores}) == len(shares) == cores
    assert sum(share.memory_mb for share in shares) < resources.memory_limit_mb()
    with pytest.raises(UserError, match="Lower --cores or --jobs"):
        resources.allocate(jobs=2, cores=cores)
    with pytest.raises(UserError, match="Lower --memory"):
        resources.allocate(memory_mb=resources.memory_limit_mb() + 1)


@pytest.mark.two_cores
@pytest.mark.skipif(sys.platform != "linux" or resources.usable_cores() < 2, reason="needs two cores and affinity")
def test_under_a_quota_a_job_takes_an_idle_core_and_not_the_hosts_first(monkeypatch):
    def claimed():
        locks = resources.claim_cores(resources.allocate()[0])
        for lock in locks.values():
            lock.close()
        return tuple(locks)

    first, second = resources.allowed_cores()[:2]
    monkeypatch.setattr(resources, "allowed_cores", lambda: [first, second])
    monkeypatch.setattr(resources, "usable_cores", lambda: 1)
    # Another container's job holds no lock that this one could see.
    with hogging([first]):
        assert [claimed() for _ in range(5)] == [(second,)] * 5
    assert until(lambda: claimed() == (first,))
    assert until(lambda: claimed() == (second,))


def test_a_server_is_found_although_its_launcher_ended_during_the_search(tmp_path, monkeypatch):
    job, server, launcher = psutil.Process(), psutil.Process(os.getppid()), -1
    searches, pids = iter([[job], [job, server]]), [job.pid, server.pid, launcher]
    monkeypatch.setattr(processes, "descendants", lambda scratch: next(searches))
    monkeypatch.setattr(psutil, "pids", lambda: pids)
    tree = processes.Tree(tmp_path, job.pid, before=[])
    assert tree.now() == [job]
    pids.remove(launcher)
    assert tree.now() == tree.now() == [job, server]
