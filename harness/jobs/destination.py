"""Chooses a run's folder, and guards the finished work in it."""

import contextlib
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness import files
from harness.errors import UserError
from harness.fingerprint import fingerprint
from harness.jobs.invocation import Invocation
from harness.results.folder import NO_JOB, RESULTS, Run, mark_used, read_info
from harness.text import notice

_TABLES = ("run.json", "scores.csv", "leaderboard.md")
_FIXED = ("grace", "seed", "test_size", "split", "cores", "memory_mb")


def default(info: dict[str, Any]) -> Path:
    """Named after the commit and the settings. The number of repeats is not among them: more extend a run."""
    settings = info["settings"]
    state = f"{info['commit'][:7]}{'-dirty' if info['dirty'] else ''}" if info["commit"] else "run"
    digest = fingerprint(
        info["code"],
        [settings[name] for name in ("budget", *_FIXED)],
        {name: [dataset["labels"], dataset["features"]] for name, dataset in info["datasets"].items()},
        info["adapters"],
    )
    first = RESULTS / f"{state}-{'-'.join(f'{budget:g}' for budget in settings['budget'])}s-{digest[:6]}"
    siblings = (first.with_name(f"{first.name}-{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([first], siblings) if not settings["fresh"] or _open(folder))


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keeps other runs out. A folder that was made for a run that never began is removed again."""
    made = [path for path in (folder / "jobs", folder, *folder.parents) if not path.exists()]
    (folder / "jobs").mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "jobs" / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another run is using {folder}. Wait for it to end, or give another --out.") from None
    try:
        yield
    finally:
        if made and not (folder / "run.json").exists():
            shutil.rmtree(folder / "jobs")
            with contextlib.suppress(OSError):
                for path in made[1:]:
                    path.rmdir()
        lock.release()


def continued(folder: Path, info: dict[str, Any]) -> dict[str, Any]:
    """`info` as it continues the run in the folder, if any. Refuses settings that would drop or mix finished work."""
    if not (folder / "run.json").exists():
        return info
    old = read_info(folder)
    was, now = old["settings"], info["settings"]
    conflicts = [
        f"--{name.removesuffix('_mb').replace('_', '-')} was {_shown(name, was[name])}, not {_shown(name, now[name])}"
        for name in _FIXED
        if was[name] != now[name]
    ]
    for option, before, after in (
        ("budget", [f"{one:g}" for one in was["budget"]], [f"{one:g}" for one in now["budget"]]),
        ("datasets", old["datasets"], info["datasets"]),
        ("adapters", old["adapters"], info["adapters"]),
    ):
        if dropped := [name for name in before if name not in after]:
            conflicts.append(f"--{option} also had {','.join(dropped)}")
    conflicts += [
        f"{name} had other labels"
        for name, dataset in info["datasets"].items()
        if old["datasets"].get(name, dataset)["labels"] != dataset["labels"]
    ]
    if now["fresh"] and not _open(folder):
        conflicts.append("--fresh would replace its jobs")
    if conflicts:
        raise UserError(
            f"{folder} holds a run that conflicts with this one: {'; '.join(conflicts)}. "
            "Repeat its settings to continue or extend it, or give another --out."
        )
    # Asking for fewer repeats runs fewer, and drops none that are finished.
    info = info | {"settings": now | {"repeats": max(was["repeats"], now["repeats"]), "fresh": was["fresh"]}}
    for name, dataset in old["datasets"].items():
        # A constant's scores follow from the labels. A simulation's ceiling does not.
        if old["scoring"] == info["scoring"] and not (dataset["simulated"] or info["datasets"][name]["simulated"]):
            info["datasets"][name]["splits"] = dataset["splits"]
    # Repeating a command, or committing its tables, leaves them as they are.
    if all(old[name] == info[name] for name in ("dirty", "adapters")) and old["code"][:1] == info["code"][:1]:
        return info | {name: old[name] for name in ("started", "commit")}
    return info


def begin(run: Run, invocation: Invocation) -> None:
    """Writes a run's first tables. Older ones that hold a result which these do not are kept under `earlier`."""
    folder = run.folder
    files.write(folder / "jobs" / ".gitignore", "*\n")
    invocation.save(folder)
    mark_used(folder)
    if (folder / "scores.csv").exists() and not _holds_all(run):
        kept = next(path for n in itertools.count(1) if not (path := folder / "earlier" / str(n)).exists())
        kept.mkdir(parents=True)
        for name in _TABLES:
            if (folder / name).exists():
                files.write(kept / name, (folder / name).read_bytes())
        for name in _TABLES[1:]:
            (folder / name).unlink(missing_ok=True)
        notice(f"Some results in {folder} no longer hold here. Its tables are kept in {kept}.")
    run.save()


def _holds_all(run: Run) -> bool:
    try:
        return set(Run.load(run.folder).scores["job"]) <= {NO_JOB, *run.scores["job"]}
    except UserError:
        return False


def _open(folder: Path) -> bool:
    """Whether a fresh run may use the folder: it is new, or holds a fresh run that was interrupted."""
    if not (folder / "run.json").exists():
        return True
    if not read_info(folder)["settings"]["fresh"]:
        return False
    return not (folder / "scores.csv").exists() or len((run := Run.load(folder)).scores) < run.planned


def _shown(name: str, value: Any) -> str:
    return "the default" if value is None else f"{value}{'M' if name == 'memory_mb' else ''}"
