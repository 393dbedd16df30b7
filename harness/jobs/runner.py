"""Runs the jobs of a plan that have no result which still holds."""

import contextlib
import dataclasses
import secrets
import threading
import time
from collections import Counter, deque
from collections.abc import Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from harness import plugins
from harness.cache.store import FreshMarks, Record, Store
from harness.data.download import data_folder
from harness.errors import UserError
from harness.jobs import destination, ledger, plan, progress, reuse
from harness.jobs.adapters import AdapterSpec
from harness.jobs.hosts import Host
from harness.jobs.installed import Attempt
from harness.jobs.invocation import Invocation
from harness.jobs.overrides import Overrides
from harness.jobs.plan import Job, Repeat
from harness.jobs.progress import Progress
from harness.jobs.settings import Settings
from harness.jobs.slot import Outcome, Stopped
from harness.jobs.suite import Suite
from harness.jobs.usage import Usage
from harness.results.folder import FAILURES, NO_JOB, RESULTS, Run, runs
from harness.text import notice
from harness.worker.protocol import Report

#: A job that is lost with this many workers is not tried again by the same command.
_LOSSES = 3
_MOST_LANES = 4096


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds every job that had finished."""

    def __init__(self, run: Run) -> None:
        self.run = run


def execute(suite: Suite, host: Host) -> Run:
    settings = dataclasses.replace(suite.settings, cores=host.cores, memory=host.memory_mb, jobs=len(host.lanes()))
    usage = Usage(suite)
    info = ledger.describe(settings, suite, usage)
    folder = settings.out or destination.default(info)
    with contextlib.nullcontext() if settings.dry_run else destination.claim(folder):
        info = destination.continued(folder, info)
        numbers = range(info["settings"]["repeats"])
        repeats = [Repeat.of(task, number, settings) for task in suite.tasks for number in numbers]
        jobs = plan.jobs(repeats, suite.adapters, settings)
        fresh = info["settings"]["fresh"]
        store = Store(folder, [] if fresh else [*runs(folder.parent), *runs(RESULTS)])
        runner = _Runner(host, store, ledger.Ledger(folder, info, repeats, usage), suite, fresh)
        runner.partition_jobs(jobs, settings)
        asked = [job for job in jobs if job.repeat.number < settings.repeats]
        progress.announce(folder, info, asked, runner.pending, runner.finished, len(runner.blocked))
        if settings.dry_run:
            return runner.ledger.run()
        (here,) = usage.names([Path.cwd().resolve()]) or ["."]
        return runner.run(Invocation(suite.typed or {}, here, repeatable=suite.typed is not None))


class _Runner:
    def __init__(self, host: Host, store: Store, ledger: ledger.Ledger, suite: Suite, fresh: bool) -> None:
        self._host, self._store, self.ledger, self._fresh = host, store, ledger, fresh
        self._marks = FreshMarks(RESULTS)
        # Datasets and adapters count by their own fingerprints, and only for their own jobs.
        sources = [
            *filter(None, (suite.config, *(one.file for one in suite.adapters))),
            *plugins.find("datasets").values(),
        ]
        sources += [path for path in suite.loaders if path.suffix == ".py"]
        counted = frozenset(str(path.resolve()) for path in (*suite.data, *sources, data_folder()))
        self._obstacles = {one: host.prepare(one, one.project.without(counted)) for one in suite.adapters}
        #: The jobs to run, in their order, each with the reason.
        self.pending: dict[Job, str] = {}
        self.blocked: dict[Job, Report] = {}
        self.finished: dict[Job, Record] = {}
        self._queue: deque[Job] = deque()
        #: The jobs that this command ran, and those of them that get a second try once the others are done.
        self._ran: dict[Job, Record] = {}
        self._second_tries: list[Job] = []
        self._rows = {adapter: reuse.RowState(adapter) for adapter in suite.adapters}
        #: What changed under each adapter while the run went on.
        self._changed: dict[AdapterSpec, str] = {}
        self._losses: Counter[Job] = Counter()
        self._lock = threading.Lock()

    def partition_jobs(self, jobs: list[Job], settings: Settings) -> None:
        """Into those that are finished, those to run, and those whose adapter cannot run here."""
        found = reuse.find(
            [job for job in jobs if not self._obstacles[job.adapter]], self._store, self._marks, self._host
        )
        self.finished = found.results
        asked = [job for job in jobs if job.repeat.number < settings.repeats]
        missing = (job for job in asked if job not in self.finished)
        wanted = {job: "--fresh" if self._fresh else found.reasons.get(job, "") for job in missing}
        for job, record in self.finished.items():
            if job.repeat.number < settings.repeats and record.report.disturbed:
                wanted[job] = f"disturbed by {record.report.disturbed}"
            elif job.repeat.number < settings.repeats and settings.retry_failed and record.report.status in FAILURES:
                wanted[job] = "--retry-failed"

        for adapter, limits in {job.adapter: job.limits for job in wanted}.items():
            report = self._obstacles[adapter] or self._host.probe(adapter, limits)
            if report.status != "ok":
                notice(f"{adapter.name}: {report.status}: {report.full_message}")
            # A failure to load is left to the jobs, where it is a result with a log.
            if report.status == "skipped":
                self._obstacles[adapter] = report
        for job, reason in wanted.items():
            if not (obstacle := self._obstacles[job.adapter]):
                self.pending[job] = reason
            elif job not in self.finished:
                self.blocked[job] = obstacle

    def run(self, invocation: Invocation) -> Run:
        self._store.tidy()
        for job, record in self.finished.items():
            assert record.provenance
            self._store.adopt(record)
            self._rows[job.adapter].add(record.provenance)
            self.ledger.add(job, record)
        for job, report in self.blocked.items():
            self.ledger.add(job, self._record(job, Attempt(Outcome(report))))
        destination.begin(self.ledger.run(), invocation)
        try:
            self._run_pending()
        except KeyboardInterrupt:
            raise Interrupted(self.ledger.run()) from None
        finally:
            self.ledger.save()
        if self._changed:
            raise UserError(f"{'; '.join(self._changed.values())}. The run is unfinished until you repeat the command.")
        return self.ledger.run()

    def _run_pending(self) -> None:
        self._queue.extend(self.pending)
        # Jobs are run and recorded in threads, which Ctrl-C does not reach: one that has finished is always kept.
        with Progress(len(self._queue)) as shown, ThreadPoolExecutor(_MOST_LANES) as threads:
            working: dict[Future[None], Hashable] = {}
            try:
                while working or self._queue:
                    for lane in self._host.lanes():
                        if lane not in working.values() and (job := self._take(lane)):
                            working[threads.submit(self._run_one, job, lane, shown)] = lane
                    if not working:
                        time.sleep(1)
                    for ended in wait(working, timeout=0.5, return_when=FIRST_COMPLETED).done:
                        del working[ended]
                        ended.result()
                    self.ledger.save(when_due=True)
                    if not working and not self._queue:
                        self._queue.extend(again := self._recheck())
                        shown.extend(len(again))
            finally:
                self._host.stop()

    def _take(self, lane: Hashable) -> Job | None:
        # A copy, since another lane's thread may put its job back meanwhile.
        job = next((job for job in self._queue.copy() if self._host.suits(lane, job.adapter)), None)
        if job:
            self._queue.remove(job)
        return job

    def _run_one(self, job: Job, lane: Hashable, shown: Progress) -> None:
        if job.adapter in self._changed:
            return
        try:
            with shown.running(job) as on_phase:
                attempt = self._host.attempt(lane, job, on_phase)
        except Stopped:
            return
        except OSError:
            notice(f"{job}: stopped the run, and is not recorded")
            raise
        if attempt is None:
            self._losses[job] += 1
            if self._losses[job] < _LOSSES:
                notice(f"{job}: its worker was lost, so it runs again")
                self._queue.appendleft(job)
                return
            attempt = Attempt(Outcome(Report("error", f"{_LOSSES} workers were lost while they ran it")))
        elif attempt.outcome.report.status != "ok" and not self._host.suits(lane, job.adapter):
            self._queue.appendleft(job)
            return
        with self._lock:
            self._keep(job, attempt, shown)

    def _keep(self, job: Job, attempt: Attempt, shown: Progress) -> None:
        if attempt.provenance and (
            file := Overrides.from_environment().read_outside_checkout(attempt.provenance.files)
        ):
            raise UserError(
                f"{job.adapter.name} read {file} from the working tree. Have it find that through __file__."
            )
        if attempt.provenance and (change := attempt.change or self._rows[job.adapter].add(attempt.provenance)):
            self._changed[job.adapter] = f"{job.adapter.name}: {change} changed during the run"
            notice(f"{self._changed[job.adapter]}. Its other jobs are left out.")
            return
        record = self._record(job, attempt)
        if record.id != NO_JOB:
            labels = job.repeat.task.y[job.repeat.split.test]
            self._store.add(record, attempt.outcome.predictions, labels, attempt.outcome.log)
            self._ran[job] = record
            if self._fresh:
                own = (
                    one
                    for each in (self.finished, self._ran)
                    for other, one in each.items()
                    if other.lineage == job.lineage
                )
                self._marks.mark(job.lineage, min(one.finished for one in own))
        was_disturbed = job in self._second_tries or (job in self.finished and self.finished[job].report.disturbed)
        again = bool(record.report.disturbed and not was_disturbed)
        if again:
            self._second_tries.append(job)
            shown.extend(1)
            self._queue.append(job)
        shown.finished(job, self.ledger.add(job, record), record.report, again)

    def _record(self, job: Job, attempt: Attempt) -> Record:
        report, earlier = attempt.outcome.report, []
        if last := self.finished.get(job):
            earlier = last.earlier + [f"{last.report.status}: {last.report.message}"] * (not last.report.disturbed)
        # A skip is asked again by every command.
        provenance = None if report.status == "skipped" else attempt.provenance
        name = f"{job.label}-{job.key}-{secrets.token_hex(3)}" if provenance else NO_JOB
        return Record(name, report, provenance, job.terms, self.ledger.origin, time.time(), earlier)

    def _recheck(self) -> list[Job]:
        """Gives the reused jobs that no longer hold, now that the others have run, and tells of any of those others.

        A file that jobs only may have read can change during a run without ending it.
        """
        results = {
            job: record for job, record in (self.finished | self._ran).items() if job.adapter not in self._changed
        }
        own = {job: record for job, record in results.items() if not job.adapter.shipped}
        changes = reuse.changes_since(own.items(), self._host) if self._ran else {}
        outdated = {job: change for job, record in own.items() if (change := changes.get(record))}
        again = [job for job in outdated if job not in self._ran and not self._obstacles[job.adapter]]
        for adapter, change in {job.adapter: change for job, change in outdated.items()}.items() if not again else ():
            notice(f"{adapter.name}: {change}. Its scores may be out of date, and the next command runs it again.")
        for job in again:
            del self.finished[job]
            self._rows[job.adapter] = reuse.RowState(job.adapter)
        return again
