"""Takes a run from its options to its finished folder."""

import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.cache.store import Store
from harness.execution import hosts
from harness.results.run import Run
from harness.results.store.folder import RESULTS, runs
from harness.running import destination, plan, progress, reuse, suite, writer
from harness.running.invocation import Invocation
from harness.running.runner import Runner
from harness.running.shelf import TaskShelf
from harness.running.usage import Usage


def run(options: Mapping[str, Any]) -> Run:
    with contextlib.ExitStack() as stack:
        tasks = stack.enter_context(TaskShelf())
        asked = suite.read(options, tasks)
        settings = asked.settings
        host = stack.enter_context(hosts.connect(settings.scheduler, settings, settings.jobs, not settings.dry_run))
        settings = dataclasses.replace(settings, cores=host.cores, memory=host.memory_mb, jobs=len(host.lanes()))
        usage = Usage(asked)
        meta = writer.describe(settings, asked, usage)
        folder = settings.out or destination.default(meta)
        if not settings.dry_run:
            stack.enter_context(destination.claim(folder))
        earlier = destination.continue_run(folder, meta)

        jobs = plan.jobs(plan.repeats(tasks, meta, settings, earlier), asked.adapters, settings)
        others = [] if meta.settings.fresh else [run for root in {folder.parent, RESULTS} for run in runs(root)]
        store = Store(folder, sorted(others), {job.key for job in jobs})
        obstacles = {one: host.prepare(one, one.project.without(asked.counted_elsewhere())) for one in asked.adapters}
        partition = reuse.partition_jobs(jobs, settings, meta.settings.fresh, store, host, obstacles)
        progress.announce(folder, meta, [job for job in jobs if job.repeat.wanted], partition)
        tables = writer.RunWriter(folder, meta, usage)
        if not settings.dry_run:
            (here,) = usage.names([Path.cwd().resolve()]) or ["."]
            invocation = Invocation(asked.typed or {}, here, repeatable=asked.typed is not None)
            Runner(host, store, tables, partition, meta.settings.fresh).run(invocation)
        return tables.run()
