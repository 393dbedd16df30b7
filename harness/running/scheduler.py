"""Decides which job runs next."""

from collections import deque
from collections.abc import Callable, Iterable

from harness.results.store.schema import JobRow
from harness.running.plan import Job


class Scheduler:
    """Hands out the jobs in the plan's order, and then once more those whose results were disturbed."""

    def __init__(self, jobs: Iterable[Job], tried_before: Iterable[Job], is_due: Callable[[Job], bool]) -> None:
        """Queues the jobs. An earlier command left those in `tried_before` disturbed, so this is their second try.

        A job waits until it `is_due`, which under `--settle` it may never be.
        """
        self._waiting, self._is_due = deque(jobs), is_due
        self._second_tries = set(tried_before)
        #: How many jobs it has handed out or still may.
        self.total = len(self._waiting)

    def has_jobs(self) -> bool:
        return any(map(self._is_due, self._waiting.copy()))

    def take(self, suits: Callable[[Job], bool]) -> Job | None:
        """Takes the next job that suits a free lane off the queue."""
        # A copy, since another lane's thread may put its job back meanwhile.
        if job := next(filter(suits, filter(self._is_due, self._waiting.copy())), None):
            self._waiting.remove(job)
        return job

    def put_back(self, job: Job) -> None:
        """Takes back a job that got no result, as when its worker was lost."""
        self._waiting.appendleft(job)

    def add(self, jobs: list[Job]) -> None:
        self._waiting.extend(jobs)
        self.total += len(jobs)

    def record(self, job: Job, result: JobRow) -> bool:
        """Takes note of a result, and tells whether the job is to run again."""
        if again := bool(result.disturbed) and job not in self._second_tries:
            self._second_tries.add(job)
            self.add([job])
        return again
