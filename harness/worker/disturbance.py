"""Notices what happens to a job from outside: a pause, a kill, a full disk, or other programs on its cores."""

import errno
import os
import re
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness.worker.protocol import JobStatus

#: A warden wakes 20 times a second. A longer silence than this is a pause.
_PAUSE_SECONDS = 1.0
#: The share of its cores' time that a fit may lose, and the seconds below which the kernel's count is too coarse.
_CROWDED_SHARE, _CROWDED_SECONDS = 0.2, 0.3
_QUEUE = Path("/proc/self/schedstat")
_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
#: A disk with fewer free bytes than the first is full. One below the second is believed if a log calls it full.
FULL_DISK_BYTES, _LOW_DISK_BYTES = 2**20, 2**28
# NumPy has two wordings of its own, without an error number.
_NO_SPACE = re.compile(
    rf"{os.strerror(errno.ENOSPC)}|{os.strerror(errno.EDQUOT)}|Not enough free space|\d+ requested and \d+ written"
)

PAUSED, KILLED, FULL_DISK, CROWDED = "a pause", "a kill from outside", "a full disk", "other programs on its cores"


class JobClock:
    """A clock that stands still while the warden does, as under SIGSTOP or in a laptop's sleep."""

    def __init__(self) -> None:
        #: The seconds that the job has stood still so far.
        self.paused = 0.0
        self._uncharged = 0.0
        self._last = self._readings()

    def now(self) -> float:
        readings = self._readings()
        # On Linux only the wall clock goes on during sleep.
        steady, wall, awake = (new - old for new, old in zip(readings, self._last, strict=True))
        self._last = readings
        if max(steady, wall) - awake > _PAUSE_SECONDS:
            self.paused += max(steady, wall)
            self._uncharged += steady
        return readings[0] - self._uncharged

    def excuse(self, seconds: float) -> None:
        """Takes seconds off the clock in which the job stood still and the warden did not."""
        self.paused += seconds
        self._uncharged += seconds

    @staticmethod
    def _readings() -> tuple[float, float, float]:
        """The steady clock, the wall clock, and the time that the warden has worked or waited for a busy core."""
        waited = int(_QUEUE.read_bytes().split()[1]) / 1e9 if _QUEUE.exists() else 0.0
        return time.monotonic(), time.time(), time.process_time() + waited


@dataclass
class Signs:
    """What a warden saw of a job's surroundings."""

    #: The seconds that the job stood still in each phase.
    paused: dict[str, float] = field(default_factory=dict)
    #: The exit code of each of its processes that ended before the warden ended the job.
    ended: dict[int, int] = field(default_factory=dict)
    #: The processes that the job signalled itself. 0 stands for a group, or for any.
    signalled: set[int] = field(default_factory=set)
    #: The least free space on the disk of the job's folder, in bytes.
    least_free: float = float("inf")

    def disturbance(self, report: JobStatus, job: int, budget: float, log: str) -> str:
        """Names what disturbed the job with the process id `job` from outside, or gives "" if nothing did."""
        failed = report.status != "ok"
        if report.status == "memory":
            return ""
        believe_log = failed or self.least_free < _LOW_DISK_BYTES
        if self.least_free < FULL_DISK_BYTES or (believe_log and is_out_of_space(log)):
            return FULL_DISK
        if 0 not in self.signalled and any(
            # A JVM or a shell turns a signal into an exit status above 128.
            pid not in self.signalled and (-code in _KILLS or (pid != job and code - 128 in _KILLS[:2]))
            for pid, code in self.ended.items()
        ):
            return KILLED
        if (sum(self.paused.values()) if failed else self.paused.get("fit", 0)) > _PAUSE_SECONDS:
            return PAUSED
        fit = report.seconds.get("fit", 0)
        # A search stops some way before the end of its budget, when its next step would not fit.
        ended_by_clock = report.status == "timeout" or fit >= budget / 2
        seconds = sum(report.seconds.values()) if report.status == "timeout" else fit
        crowded = report.others_cpu > _CROWDED_SHARE and report.others_cpu * seconds > _CROWDED_SECONDS
        return CROWDED if ended_by_clock and crowded else ""


def is_out_of_space(text: str) -> bool:
    """Whether an error's text tells of a full disk."""
    return bool(_NO_SPACE.search(text))
