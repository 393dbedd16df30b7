"""Runs the jobs of a plan that have no result which still holds."""

import contextlib
import dataclasses
import re
import secrets
import time
from collections import Counter, deque
from collections.abc import Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from harness.errors import UserError
from harness.jobs import destination, ledger, plan
from harness.jobs.adapters import AdapterSpec
from harness.jobs.hosts import Host
from harness.jobs.installed import Attempt
from harness.jobs.plan import Job, Repeat
from harness.jobs.progress import Progress, announce
from harness.jobs.provenance import Sources
from harness.jobs.settings import Settings
from harness.jobs.slot import Outcome, Stopped
from harness.jobs.store import Record, Store
from harness.jobs.suite import Suite
from harness.results import revisions
from harness.results.folder import FAILURES, NO_JOB, RESULTS, Run, runs
from harness.text import notice
from harness.worker.protocol import Report

#: A job that is lost with this many workers is taken for the cause.
_LOSSES = 3
_MOST_LANES = 4096


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds every job that had finished."""

    def __init__(self, run: Run) -> None:
        self.run = run


def execute(suite: Suite, host: Host) -> Run:
    settings = dataclasses.replace(suite.settings, cores=host.cores, memory=host.memory_mb, jobs=len(host.lanes()))
    code = revisions.working_tree(suite.files)
    info = ledger.describe(settings, suite.tasks, suite.adapters, code, suite.command)
    folder = settings.out or destination.default(code, info)
    with contextlib.nullcontext() if settings.dry_run else destination.claim(folder):
        info = destination.continued(folder, info)
        numbers = range(info["settings"]["repeats"])
        repeats = [Repeat.of(task, number, settings) for task in suite.tasks for number in numbers]
        jobs = plan.jobs(repeats, suite.adapters, settings)
        others = [] if info["settings"]["fresh"] else [*runs(folder.parent), *runs(RESULTS)]
        runner = _Runner(host, Store(folder, others), ledger.Ledger(folder, info, repeats), suite.adapters)
        runner.sort_out(jobs, settings)
        total = sum(job.repeat.number < settings.repeats for job in jobs)
        announce(folder, info, total, runner.pending, len(runner.blocked))
        return runner.ledger.run() if settings.dry_run else runner.run()


class _Runner:
    def __init__(self, host: Host, store: Store, ledger: ledger.Ledger, adapters: list[AdapterSpec]) -> None:
        self._host, self._store, self.ledger = host, store, ledger
        self._sources = {adapter: Sources(adapter) for adapter in adapters}
        self._environments = {adapter: host.environments(adapter) for adapter in adapters}
        self.pending: deque[Job] = deque()
        self.blocked: dict[Job, Report] = {}
        self._finished: dict[Job, tuple[Record, Path]] = {}
        #: What changed under each adapter while the run went on.
        self._changed: dict[AdapterSpec, str] = {}
        self._losses: Counter[Job] = Counter()

    def sort_out(self, jobs: list[Job], settings: Settings) -> None:
        """Into those that are finished, those to run, and those whose adapter cannot run here."""
        wanted = []
        for job in jobs:
            if found := self._result_that_holds(job):
                self._finished[job] = found
            retry = found and settings.retry_failed and found[0].report.status in FAILURES
            if (not found or retry) and job.repeat.number < settings.repeats:
                wanted.append(job)

        for adapter, limits in {job.adapter: job.limits for job in wanted}.items():
            state = self._environments[adapter]
            report = state if isinstance(state, Report) else self._host.probe(adapter, limits)
            if report.status != "ok":
                notice(f"{adapter.name}: {report.status}: {report.message}")
            # A failure to load is left to the jobs, where it is a result with a log.
            if report.status == "skipped":
                self._environments[adapter] = report
        for job in wanted:
            if not isinstance(state := self._environments[job.adapter], Report):
                self.pending.append(job)
            elif job not in self._finished:
                self.blocked[job] = state

    def run(self) -> Run:
        self._store.tidy()
        for job, (record, path) in self._finished.items():
            self._store.adopt(path)
            self.ledger.add(job, record)
        for job, report in self.blocked.items():
            self.ledger.add(job, self._record(job, Attempt(Outcome(report))))
        destination.begin(self.ledger.run())
        try:
            self._run_pending()
        except KeyboardInterrupt:
            raise Interrupted(self.ledger.run()) from None
        finally:
            self.ledger.save()
        if self._changed:
            raise UserError(f"{'; '.join(self._changed.values())}. The run is unfinished until you repeat the command.")
        return self.ledger.run()

    def _result_that_holds(self, job: Job) -> tuple[Record, Path] | None:
        environments = self._environments[job.adapter]
        if isinstance(environments, Report):
            return None
        for record, path in self._store.attempts(job.key):
            assert record.provenance
            installed = any(not record.provenance.change_in(environment) for environment in environments)
            if installed and not self._sources[job.adapter].change_since(record.provenance):
                return record, path
        return None

    def _run_pending(self) -> None:
        # Jobs are run and recorded in threads, which Ctrl-C does not reach: one that has finished is always kept.
        with Progress(len(self.pending)) as progress, ThreadPoolExecutor(_MOST_LANES) as threads:
            working: dict[Future[None], Hashable] = {}
            try:
                while working or self.pending:
                    for lane in self._host.lanes():
                        if lane not in working.values() and (job := self._take(lane)):
                            working[threads.submit(self._run_one, job, lane, progress)] = lane
                    if not working:
                        time.sleep(1)
                    for ended in wait(working, timeout=0.5, return_when=FIRST_COMPLETED).done:
                        del working[ended]
                        ended.result()
                    self.ledger.save(when_due=True)
            finally:
                self._host.stop()

    def _take(self, lane: Hashable) -> Job | None:
        # A copy, since another lane's thread may put its job back meanwhile.
        job = next((job for job in self.pending.copy() if self._host.suits(lane, job.adapter)), None)
        if job:
            self.pending.remove(job)
        return job

    def _run_one(self, job: Job, lane: Hashable, progress: Progress) -> None:
        if job.adapter in self._changed:
            return
        try:
            with progress.running(job) as on_phase:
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
                self.pending.appendleft(job)
                return
            attempt = Attempt(Outcome(Report("error", f"{_LOSSES} workers were lost while they ran it")))
        elif not attempt.provenance and not self._host.suits(lane, job.adapter):
            self.pending.appendleft(job)
            return

        # One row must not mix two states of an adapter.
        used = attempt.provenance
        if used and (change := attempt.change or self._sources[job.adapter].change_since(used)):
            absent = used.files.get(change) == ""
            how = "was absent where the job ran (only modules travel to a cluster)" if absent else "changed"
            self._changed[job.adapter] = f"{job.adapter.name}: {change} {how} during the run"
            notice(f"{self._changed[job.adapter]}. Its other jobs are left out.")
            return
        record = self._record(job, attempt)
        if record.provenance:
            labels = job.repeat.task.y[job.repeat.split.test]
            self._store.add(record, attempt.outcome.predictions, labels, attempt.outcome.log)
        progress.finished(job, self.ledger.add(job, record))

    def _record(self, job: Job, attempt: Attempt) -> Record:
        earlier = []
        if job in self._finished:
            failed = self._finished[job][0]
            earlier = [*failed.earlier, f"{failed.report.status}: {failed.report.message}"]
        words = re.sub(r"[^A-Za-z0-9.]+", "_", str(job))[-80:].lstrip("._")
        name = f"{words}-{job.key}-{secrets.token_hex(3)}" if attempt.provenance else NO_JOB
        return Record(name, attempt.outcome.report, attempt.provenance, self.ledger.origin, time.time(), earlier)
