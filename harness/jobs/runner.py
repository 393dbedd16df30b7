"""Runs the jobs of a plan that have no result which still holds."""

import contextlib
import re
import secrets
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from harness.data.task import Task
from harness.errors import UserError
from harness.jobs import destination, ledger, plan, readiness, resources, scratch
from harness.jobs.adapters import AdapterSpec
from harness.jobs.plan import Job, Repeat
from harness.jobs.progress import Progress, announce
from harness.jobs.provenance import Surroundings
from harness.jobs.readiness import Ready
from harness.jobs.settings import Settings
from harness.jobs.slot import Slot, Stopped
from harness.jobs.store import Record, Store
from harness.results.folder import FAILURES, NO_JOB, RESULTS, Run, runs
from harness.results.revisions import Code
from harness.text import notice
from harness.worker.protocol import Report


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` holds every job that had finished."""

    def __init__(self, run: Run) -> None:
        self.run = run


def execute(
    settings: Settings, tasks: Sequence[Task], adapters: Sequence[AdapterSpec], code: Code, command: str
) -> Run:
    shares = resources.shares(settings.jobs, settings.cores, settings.memory)
    info = ledger.describe(settings, shares[0], tasks, adapters, code, command)
    folder = settings.out or destination.default(code, info)
    with contextlib.ExitStack() as stack:
        if not settings.dry_run:
            stack.enter_context(destination.claim(folder))
            scratch.sweep()
        if old := destination.continued(folder, info):
            # Asking for fewer repeats runs fewer, and drops none that are finished.
            info["settings"]["repeats"] = max(settings.repeats, old["settings"]["repeats"])
            info["settings"]["fresh"] = old["settings"]["fresh"]
            # Repeating a command, or committing its tables, leaves them as they are.
            if all(old[name] == info[name] for name in ("dirty", "adapters")) and old["code"][:1] == info["code"][:1]:
                info |= {name: old[name] for name in ("started", "commit")}

        repeats = [Repeat.of(task, number, settings) for task in tasks for number in range(info["settings"]["repeats"])]
        jobs = plan.jobs(repeats, adapters, settings, shares[0])
        others = [] if info["settings"]["fresh"] else [*runs(folder.parent), *runs(RESULTS)]
        runner = _Runner(
            settings,
            Store(folder, others),
            ledger.Ledger(folder, info, repeats),
            [stack.enter_context(Slot(share)) for share in shares],
            {adapter: readiness.prepare(adapter, build=not settings.dry_run) for adapter in adapters},
        )
        runner.sort_out(jobs)
        total = sum(job.repeat.number < settings.repeats for job in jobs)
        announce(folder, info, total, total - len(runner.pending) - len(runner.blocked), runner.pending)
        return runner.ledger.run() if settings.dry_run else runner.run()


class _Runner:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        ledger: ledger.Ledger,
        slots: list[Slot],
        adapters: dict[AdapterSpec, Ready | Report],
    ) -> None:
        self._settings, self._store, self._slots, self._adapters = settings, store, slots, adapters
        self.ledger = ledger
        self.pending: deque[Job] = deque()
        self.blocked: dict[Job, Report] = {}
        self._finished: dict[Job, tuple[Record, Path]] = {}
        #: What changed under each adapter while the run went on.
        self._changed: dict[AdapterSpec, str] = {}

    def sort_out(self, jobs: list[Job]) -> None:
        """Into those that are finished, those to run, and those whose adapter cannot run here."""
        wanted = []
        for job in jobs:
            if found := self._result_that_holds(job):
                self._finished[job] = found
            retry = found and self._settings.retry_failed and found[0].report.status in FAILURES
            if (not found or retry) and job.repeat.number < self._settings.repeats:
                wanted.append(job)

        for adapter, limits in {job.adapter: job.limits for job in wanted}.items():
            state = self._adapters[adapter]
            report = readiness.probe(adapter, state, self._slots[0], limits) if isinstance(state, Ready) else state
            if report.status != "ok":
                notice(f"{adapter.name}: {report.status}: {report.message}")
            # Any other failure is left to the jobs, where it is a result with a log.
            if report.status == "skipped":
                self._adapters[adapter] = report
        for job in wanted:
            if isinstance(state := self._adapters[job.adapter], Ready):
                self.pending.append(job)
            elif job not in self._finished:
                self.blocked[job] = state

    def run(self) -> Run:
        self._store.tidy()
        for job, (record, path) in self._finished.items():
            self._store.adopt(path)
            self.ledger.add(job, record)
        for job, report in self.blocked.items():
            self.ledger.add(job, Record(NO_JOB, report, None, self.ledger.origin, time.time(), []))
        destination.begin(self.ledger.run())
        try:
            self._run_pending()
        except KeyboardInterrupt:
            raise Interrupted(self.ledger.run()) from None
        finally:
            self.ledger.save()
        if self._changed:
            changes = "; ".join(f"{what} changed under {adapter.name}" for adapter, what in self._changed.items())
            raise UserError(f"While the run went on, {changes}, so it is unfinished. Repeat the command to finish it.")
        return self.ledger.run()

    def _result_that_holds(self, job: Job) -> tuple[Record, Path] | None:
        state = self._adapters[job.adapter]
        for record, path in self._store.attempts(job.key) if isinstance(state, Ready) else ():
            assert isinstance(state, Ready) and record.provenance
            if not state.surroundings.change_since(record.provenance):
                return record, path
        return None

    def _run_pending(self) -> None:
        # Jobs are run and recorded in threads, which Ctrl-C does not reach: one that has finished is always kept.
        with Progress(len(self.pending)) as progress, ThreadPoolExecutor(len(self._slots)) as threads:
            try:
                working = {threads.submit(self._work, slot, progress) for slot in self._slots}
                while working:
                    ended, working = wait(working, timeout=0.25, return_when=FIRST_EXCEPTION)
                    for thread in ended:
                        thread.result()
                    self.ledger.save(when_due=True)
            finally:
                for slot in self._slots:
                    slot.stop()

    def _work(self, slot: Slot, progress: Progress) -> None:
        with contextlib.suppress(Stopped):
            while job := self._next():
                if record := self._attempt(job, slot, progress):
                    progress.finished(job, self.ledger.add(job, record))
                    self.ledger.save(when_due=True)

    def _next(self) -> Job | None:
        with contextlib.suppress(IndexError):
            while (job := self.pending.popleft()).adapter in self._changed:
                pass
            return job
        return None

    def _attempt(self, job: Job, slot: Slot, progress: Progress) -> Record | None:
        ready = self._adapters[job.adapter]
        assert isinstance(ready, Ready)
        with progress.running(job) as on_phase:
            outcome = slot.run(job.adapter, ready.interpreter, job.limits, job.repeat.work(), on_phase)
        if outcome.report.status == "skipped" or not outcome.trace:
            return Record(NO_JOB, outcome.report, None, self.ledger.origin, time.time(), [])

        now = Surroundings(job.adapter, ready.interpreter.environment())
        provenance = now.traced(outcome.trace, outcome.report.programs)
        # One row must not mix two states of an adapter.
        if change := ready.surroundings.change_since(provenance):
            self._changed[job.adapter] = change
            notice(f"{job.adapter.name}: {change} has changed since the run began. Its other jobs are left out.")
            return None

        earlier = []
        if job in self._finished:
            failed = self._finished[job][0]
            earlier = [*failed.earlier, f"{failed.report.status}: {failed.report.message}"]
        words = re.sub(r"[^A-Za-z0-9.]+", "_", str(job))[-80:].lstrip("._")
        name = f"{words}-{job.key}-{secrets.token_hex(3)}"
        record = Record(name, outcome.report, provenance, self.ledger.origin, time.time(), earlier)
        self._store.add(record, outcome.predictions, outcome.log)
        return record
