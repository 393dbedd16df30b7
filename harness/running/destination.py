"""Chooses a run's folder, and guards the finished work in it."""

import contextlib
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from harness import atomic
from harness.errors import UserError
from harness.fingerprint import fingerprint
from harness.options import flag
from harness.results.store.folder import RESULTS, TABLES, StoredRun, mark_used, read_info
from harness.results.store.job_folder import JOBS
from harness.results.store.schema import IDENTIFYING, NO_JOB, RunInfo
from harness.running.invocation import Invocation
from harness.text import notice


def default(info: RunInfo) -> Path:
    """A run's default folder, named after its commit, its budgets and a fingerprint of what identifies it."""
    settings = info.settings
    state = f"{info.commit[:7]}{'-dirty' if info.dirty else ''}" if info.commit else "run"
    datasets = {name: [one.labels, one.features, *filter(None, [one.splitting])] for name, one in info.datasets.items()}
    digest = fingerprint(info.code, settings.pick(*IDENTIFYING), datasets, msgspec.to_builtins(info.adapters))
    first = RESULTS / f"{state}-{'-'.join(f'{budget:g}' for budget in settings.budget)}s-{digest[:6]}"
    siblings = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(
        folder for folder in itertools.chain([first], siblings) if not settings.fresh or _takes_fresh_run(folder)
    )


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Locks a folder against other runs. A folder that was made for a run that never began is removed again."""
    made = [path for path in (folder / JOBS, folder, *folder.parents) if not path.exists()]
    (folder / JOBS).mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / JOBS / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is using {folder}. Wait for it to end, or give another --out.") from None
    try:
        yield
    finally:
        if made and not (folder / "run.json").exists():
            shutil.rmtree(folder / JOBS)
            with contextlib.suppress(OSError):
                for path in made[1:]:
                    path.rmdir()
        lock.release()


def continue_run(folder: Path, info: RunInfo) -> dict[str, int]:
    """Makes `info` continue the run in the folder, if any, and gives the number of repeats that each dataset has there.

    Refuses settings that would drop or mix finished work.
    """
    if not (folder / "run.json").exists():
        return {}
    old = read_info(folder)
    if old.imported:
        raise UserError(f"{folder} holds imported results. Give another --out, and name both runs to `leaderboard`.")
    was, now = old.settings, info.settings
    conflicts = [
        f"{flag(name.removesuffix('_mb'))} was {_shown(name, value)}, not {_shown(name, getattr(now, name))}"
        for name, value in was.pick(*IDENTIFYING).items()
        if name != "budget" and value != getattr(now, name)
    ]
    for option, before, after in (
        ("budget", [f"{one:g}" for one in was.budget], [f"{one:g}" for one in now.budget]),
        ("datasets", old.datasets, info.datasets),
        ("adapters", old.adapters, info.adapters),
    ):
        if dropped := [name for name in before if name not in after]:
            conflicts.append(f"--{option} also had {','.join(dropped)}")
    conflicts += [
        f"{name} had other {what}"
        for name, dataset in info.datasets.items()
        for field, what in (("labels", "labels or weights" if dataset.weighted else "labels"), ("splitting", "splits"))
        if getattr(old.datasets.get(name, dataset), field) != getattr(dataset, field)
    ]
    if now.fresh and not _takes_fresh_run(folder):
        conflicts.append("--fresh would replace its jobs")
    if conflicts:
        raise UserError(
            f"{folder} holds a run that conflicts with this one: {'; '.join(conflicts)}. "
            "Repeat its settings to continue or extend it, or give another --out."
        )
    now.fresh = was.fresh
    for name, dataset in old.datasets.items():
        # A constant's scores follow from the labels. A simulation's ceiling does not.
        new = info.datasets[name]
        if (old.scoring, dataset.metrics) == (info.scoring, new.metrics) and not (dataset.simulated or new.simulated):
            new.splits = dataset.splits
    # Repeating a command, or committing its tables, leaves them as they are.
    if (old.dirty, old.adapters, old.code[:1]) == (info.dirty, info.adapters, info.code[:1]):
        info.started, info.commit = old.started, old.commit
    return {name: len(dataset.splits) for name, dataset in old.datasets.items()}


def begin(run: StoredRun, invocation: Invocation) -> None:
    """Readies a run's folder. Older tables that hold a result which this run does not are kept under `earlier`."""
    folder = run.folder
    atomic.write(folder / JOBS / ".gitignore", "*\n")
    invocation.save(folder)
    mark_used(folder)
    if (folder / "scores.csv").exists() and not _holds_all(run):
        kept = next(path for n in itertools.count(1) if not (path := folder / "earlier" / str(n)).exists())
        kept.mkdir(parents=True)
        for name in TABLES:
            if (folder / name).exists():
                atomic.write(kept / name, (folder / name).read_bytes())
        for name in TABLES[1:]:
            (folder / name).unlink(missing_ok=True)
        notice(f"Some results in {folder} no longer hold here. Its tables are kept in {kept}.")


def _holds_all(run: StoredRun) -> bool:
    try:
        return {one.job for one in StoredRun.load(run.folder).jobs} <= {NO_JOB, *(one.job for one in run.jobs)}
    except UserError:
        return False


def _takes_fresh_run(folder: Path) -> bool:
    """Whether a fresh run may use the folder: it is new, or holds a fresh run that was interrupted."""
    if not (folder / "run.json").exists():
        return True
    if not read_info(folder).settings.fresh:
        return False
    return not (folder / "scores.csv").exists() or not StoredRun.load(folder).finished


def _shown(name: str, value: Any) -> str:
    return "the default" if value is None else f"{value}{'M' if name == 'memory_mb' else ''}"
