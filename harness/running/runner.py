"""Runs the jobs of a plan that have no result which still holds."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.store import FreshMarks, Record, Store
from harness.data.splits import Split
from harness.data.task import Task
from harness.errors import Interrupted, UserError
from harness.execution.hosts.host import Assignment, Host
from harness.execution.overrides import Overrides
from harness.execution.slot import Outcome, Stopped
from harness.results.store.folder import RESULTS
from harness.results.store.job_folder import JobFolder
from harness.results.store.row_folder import RowFolder
from harness.results.store.schema import NO_JOB, Status
from harness.running import destination, grading, reuse
from harness.running.invocation import Invocation
from harness.running.plan import Job, Repeat
from harness.running.progress import Progress
from harness.running.scheduler import Scheduler
from harness.running.writer import RunWriter
from harness.text import notice
from harness.worker.protocol import JobStatus

#: A job that is lost with this many workers is not tried again by the same command.
_LOSSES = 3
_MOST_LANES = 4096


class Runner:
    def __init__(self, host: Host, store: Store, writer: RunWriter, partition: reuse.Partition, fresh: bool) -> None:
        self._host, self._store, self._writer, self._partition, self._fresh = host, store, writer, partition, fresh
        #: The results that earlier commands left, and those of this one.
        self._finished, self._ran = partition.finished, dict[Job, Record]()
        disturbed = (job for job, record in self._finished.items() if record.report.disturbed)
        self._scheduler = Scheduler(partition.pending, disturbed, writer.awaits)
        self._rows = {adapter: reuse.RowState(adapter) for adapter in partition.obstacles}
        #: What changed under each adapter while the run went on.
        self._changed: dict[AdapterSpec, str] = {}
        #: The seconds that each adapter's last job took.
        self._last_seconds: dict[AdapterSpec, float] = {}
        self._losses: Counter[Job] = Counter()
        datasets = writer.run().meta.datasets
        self._row_folders = {name: RowFolder.of(writer.folder, name, info) for name, info in datasets.items()}
        #: The datasets whose row numbers and ids this command has written.
        self._identified: set[str] = set()
        self._lock = threading.Lock()

    def run(self, invocation: Invocation) -> None:
        JobFolder.remove_partial(self._writer.folder)
        for job, record in self._finished.items():
            assert record.provenance
            self._store.adopt(record)
            self._rows[job.adapter].add(record.provenance)
            self._writer.add(job, record)
        for job, report in self._partition.blocked.items():
            self._writer.add(job, self._record(job, Outcome(report)))
        destination.begin(self._writer.run(), invocation)
        for repeat in sorted({job.repeat for job in self._finished}, key=lambda repeat: repeat.dataset):
            if repeat.dataset not in self._identified or not self._has_split(repeat):
                self._keep_rows(repeat, *repeat.load()[:2])
        self._writer.save()
        try:
            self._run_pending()
        except KeyboardInterrupt:
            raise Interrupted(self._writer.run()) from None
        finally:
            self._writer.save()
        if self._changed:
            raise UserError(f"{'; '.join(self._changed.values())}. The run is unfinished until you repeat the command.")

    def _run_pending(self) -> None:
        scheduler = self._scheduler
        # Jobs are run and recorded in threads, which Ctrl-C does not reach: one that has finished is always kept.
        with Progress(scheduler, self._writer.run().meta) as shown, ThreadPoolExecutor(_MOST_LANES) as threads:
            working: dict[Future[None], Hashable] = {}
            try:
                while working or scheduler.has_jobs():
                    for lane in self._host.lanes():
                        if lane not in working.values() and (job := scheduler.take(partial(self._suits, lane))):
                            self._writer.save_if_due(within=self._last_seconds.get(job.adapter, job.limits.budget))
                            working[threads.submit(self._run_one, job, lane, shown)] = lane
                    if not working:
                        self._writer.save()
                        time.sleep(1)
                    for ended in wait(working, timeout=0.5, return_when=FIRST_COMPLETED).done:
                        del working[ended]
                        ended.result()
                        # The tables are written only while a lane is free, and so take no time from a fit.
                        self._writer.save_if_due()
                    if not working and not scheduler.has_jobs():
                        scheduler.add(self._recheck())
            finally:
                self._host.stop()

    def _suits(self, lane: Hashable, job: Job) -> bool:
        return self._host.suits(lane, job.adapter)

    def _run_one(self, job: Job, lane: Hashable, shown: Progress) -> None:
        if job.adapter in self._changed:
            return
        task, split, groups = job.repeat.load()
        assignment = Assignment(job.adapter, job.limits, split, groups, job.repeat.seed)
        try:
            with shown.running(job) as on_phase:
                outcome = self._host.attempt(lane, task, assignment, on_phase)
        except Stopped:
            return
        except OSError:
            notice(f"{job}: stopped the run, and is not recorded")
            raise
        if outcome is None:
            self._losses[job] += 1
            if self._losses[job] < _LOSSES:
                notice(f"{job}: its worker was lost, so it runs again")
                self._scheduler.put_back(job)
                return
            outcome = Outcome(JobStatus(Status.ERROR, f"{_LOSSES} workers were lost while they ran it"))
        elif outcome.report.status != Status.OK and not self._suits(lane, job):
            self._scheduler.put_back(job)
            return
        with self._lock:
            if self._saw_same_inputs(job, outcome):
                record = self._record(job, outcome)
                if record.id != NO_JOB:
                    self._keep_rows(job.repeat, task, split)
                    self._store.add(record, outcome.predictions, *grading.truth_and_blocks(task, split), outcome.log)
                    self._note(job, record)
                row = self._writer.add(job, record)
                self._last_seconds[job.adapter] = sum(record.report.seconds.values())
                shown.finished(job, row, record.report, again=self._scheduler.record(job, row))

    def _keep_rows(self, repeat: Repeat, task: Task, split: Split) -> None:
        """Records which rows a repeat tests. Each command writes the ids anew, as they can change under a valid job."""
        folder = self._row_folders[repeat.dataset]
        if repeat.dataset not in self._identified:
            folder.write_rows(task.row_numbers, task.id_values)
            self._identified.add(repeat.dataset)
        if not self._has_split(repeat):
            folder.write_split(repeat.number, split.test)

    def _has_split(self, repeat: Repeat) -> bool:
        return self._row_folders[repeat.dataset].tested(repeat.number) is not None

    def _saw_same_inputs(self, job: Job, outcome: Outcome) -> bool:
        """Whether the job saw the same files and packages as its adapter's earlier ones. If not, the adapter stops."""
        if not outcome.provenance:
            return True
        if file := Overrides.from_environment().read_outside_checkout(outcome.provenance.files):
            raise UserError(
                f"{job.adapter.name} read {file} from the working tree. Have it find that through __file__."
            )
        if change := outcome.change or self._rows[job.adapter].add(outcome.provenance):
            self._changed[job.adapter] = f"{job.adapter.name}: {change} changed during the run"
            notice(f"{self._changed[job.adapter]}. Its other jobs are left out.")
        return not change

    def _note(self, job: Job, record: Record) -> None:
        """Remembers a stored result. In a fresh run it replaces the older ones of its lineage."""
        self._ran[job] = record
        if self._fresh:
            results = (*self._finished.items(), *self._ran.items())
            first = min(one.finished for own, one in results if own.lineage == job.lineage)
            FreshMarks(RESULTS).mark(job.lineage, first)

    def _record(self, job: Job, outcome: Outcome) -> Record:
        report, earlier = outcome.report, []
        if last := self._finished.get(job):
            earlier = last.earlier + [f"{last.report.status}: {last.report.message}"] * (not last.report.disturbed)
        # A skip is asked again by every command.
        provenance = None if report.status == Status.SKIPPED else outcome.provenance
        name = f"{job.label}-{job.key}-{secrets.token_hex(3)}" if provenance else NO_JOB
        return Record(name, report, provenance, job.terms, self._writer.origin, time.time(), earlier)

    def _recheck(self) -> list[Job]:
        """Gives the reused jobs that no longer hold after the others ran, and warns of outdated results that stay.

        A file that jobs only may have read can change during a run without ending it.
        """
        results = (self._finished | self._ran).items()
        own = [(job, record) for job, record in results if not job.adapter.shipped and job.adapter not in self._changed]
        changes = reuse.changes_since(own, self._host) if self._ran else {}
        outdated = {job: change for job, record in own if (change := changes.get(record))}
        again = [job for job in outdated if job not in self._ran and not self._partition.obstacles[job.adapter]]
        for adapter, change in {job.adapter: change for job, change in outdated.items()}.items() if not again else ():
            notice(f"{adapter.name}: {change}. Its scores may be out of date, and the next command runs it again.")
        for job in again:
            del self._finished[job]
            self._rows[job.adapter] = reuse.RowState(job.adapter)
        return again
