"""Makes the runs that a comparison lacks, on this machine, each with the other side's options and data."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness import plugins
from harness.cache.environment import Checkout, Interpreter, python_path
from harness.data.download import data_folder
from harness.errors import CannotTell
from harness.execution import adapters
from harness.execution.overrides import Overrides
from harness.results.store import folder as results
from harness.results.store import locate, revisions
from harness.results.store.folder import RESULTS, StoredRun
from harness.results.store.locate import Side
from harness.results.store.revisions import GitState
from harness.results.store.schema import NO_JOB, Status
from harness.running import pins, worktree
from harness.running.invocation import Invocation
from harness.text import notice


@dataclass(frozen=True, eq=False)
class _Template:
    """The run whose options and data a missing one gets, and the tree that has that data."""

    run: StoredRun
    tree: GitState | None


def complete_pair(a: Side, b: Side) -> tuple[StoredRun, StoredRun]:
    """Finds or makes the two runs of a comparison. A side that is named by its folder is taken as it is."""
    before_folder, after_folder = locate.best_pair(a, b)
    if after_folder and (b.tree is None or _is_made_of(b.tree, b.load(after_folder))):
        after = b.load(after_folder)
    elif b.tree:
        if a.tree is None and before_folder:
            template = _Template(a.load(before_folder), None)
        elif found := _latest_made() if b.tree.is_working else after_folder or _latest_made():
            template = _Template(StoredRun.load(found), b.tree)
        else:
            raise CannotTell(
                "There is no run under results/ here to take the options from. Make one, or name its folder."
            )
        after = _make(b, template)

    candidates = [a.load(folder) for folder in a.runs]
    # The same command once gave more datasets, as before a download failed. A new baseline would hide their loss.
    same_command = (one for one in candidates if one.meta.command == after.meta.command and one.folder != after.folder)
    if (last := next(same_command, None)) and last.meta.datasets.keys() - after.meta.datasets.keys():
        return last, after
    for before in candidates:
        if a.tree is None or (_is_made_of(a.tree, before) and _is_like(before, after)):
            return before, after
    before = _make(a, _Template(after, b.tree))
    results.mark_used(after.folder)
    return before, after


def _latest_made() -> Path | None:
    """The run that was last asked for. An older one may fit the working tree only as it does not use what changed."""
    made = (folder for folder, info in locate.all_runs().items() if not info.imported)
    return max(made, key=results.last_used, default=None)


def _is_made_of(tree: GitState, run: StoredRun) -> bool:
    """Whether the run is whole, undisturbed, and of exactly this code."""
    flawed = any(job.disturbed or (job.status, job.job) == (Status.ERROR, NO_JOB) for job in run.jobs)
    same_files = all(
        tree.state(name) == state for name, state in (run.meta.used or {}).items() if name not in run.meta.data
    )
    return run.finished and not flawed and tree.code in run.meta.code and same_files


def _is_like(run: StoredRun, other: StoredRun) -> bool:
    """Whether a run has the other's options, data and processor, and at least its repeats."""

    def facts(one: StoredRun) -> list[object]:
        data = {name: (one.meta.used or {}).get(name) for name in one.meta.data}
        labels = {name: dataset.labels for name, dataset in one.meta.datasets.items()}
        return [one.meta.terms, data, labels, one.meta.processors]

    return facts(run) == facts(other) and run.meta.settings.repeats >= other.meta.settings.repeats


def _make(side: Side, template: _Template) -> StoredRun:
    assert side.tree
    invocation = Invocation.of(template.run)
    notice(f"Making the run of {side}, with the options of {template.run.folder}")
    here = side.tree.root / invocation.folder
    if side.tree.is_working:
        return _run(side, invocation.options, here, here, Overrides().as_environment())
    with worktree.checked_out(side.tree) as root:
        original, there = side.tree.root, root / invocation.folder
        for name in template.run.meta.data:
            worktree.replace(name, template.tree, original, root)
        # A dataset's definition and a `--config` file are part of a change, so the revision keeps its own.
        worktree.link(template.run.meta.loaders, original, root)
        _share_results(here / RESULTS, there / RESULTS)
        overrides = Overrides(str(original), str(root), dict(_requirements(side.tree, template, root)))
        options = {name: overrides.moved(value) for name, value in invocation.options.items()}
        if "adapters" in options:
            renamed = {root / new: root / old for new, old in _renames(side.tree, template.tree).items()}
            specs = (_in_revision(spec, here, there, renamed) for spec in plugins.split_specs(options["adapters"]))
            present = list(filter(None, specs))
            if not present:
                raise CannotTell(f"{side} has none of these adapters. Compare with a run that has its own.")
            options["adapters"] = ",".join(present)
        variables = {"PYTHONPATH": _search_path(overrides), "HARNESS_DATA": str(data_folder().resolve())}
        return _run(side, options, there, here, variables | overrides.as_environment())


def _run(side: Side, options: Mapping[str, str], folder: Path, home: Path, variables: Mapping[str, str]) -> StoredRun:
    """Makes a run in a process of its own, as the folder may hold another harness. It appears in `home`'s results."""
    arguments = [sys.executable, "-m", "harness", "run", *(f"--{name}={value}" for name, value in options.items())]
    environment = {
        name: value for name, value in (os.environ | dict(variables)).items() if value or name != "PYTHONPATH"
    }
    used_before = _last_uses(home)
    # In a session of its own it gets each Ctrl-C once, from here.
    with subprocess.Popen(
        arguments, cwd=folder, env=environment, stdout=subprocess.DEVNULL, start_new_session=True
    ) as run:
        try:
            run.wait()
        except BaseException:
            run.send_signal(signal.SIGTERM)
            run.wait()
            raise
    # A run whose jobs all failed exits with 1, and so does a Python that crashed before there was any run.
    made = {path: used for path, used in _last_uses(home).items() if used != used_before.get(path)}
    if run.returncode not in (0, 1) or not made:
        raise CannotTell(f"The run of {side} could not be made. Mend what it names above, or compare two folders.")
    return StoredRun.load(Path(os.path.relpath(max(made, key=made.__getitem__))))


def _last_uses(home: Path) -> dict[Path, tuple[float, str]]:
    """When each run in a folder's results was last used."""
    return {path: results.last_used(path) for path in results.runs(home / RESULTS)}


def _share_results(real: Path, in_checkout: Path) -> None:
    """Links the checkout's results to the user's, so that its run reuses their jobs and outlives the checkout."""
    real.mkdir(exist_ok=True)
    in_checkout.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(in_checkout):
        in_checkout.rename(in_checkout.with_name(".committed-results"))
    in_checkout.symlink_to(real)


def _renames(tree: GitState, other: GitState | None) -> dict[str, str]:
    """For each Python file of the other side that git takes to be renamed, its name in `tree`."""
    commits = [str(tree.commit), *([] if other is None or other.is_working else [str(other.commit)])]
    options = ["-z", "--name-status", "--find-renames=30%", "--diff-filter=R"]
    fields = revisions.paths(
        "-C", tree.root, "diff-index" if len(commits) == 1 else "diff-tree", "-r", *options, *commits, "--", "*.py"
    )
    return dict(zip(fields[2::3], fields[1::3], strict=True))


def _in_revision(spec: str, here: Path, there: Path, renamed: Mapping[Path, Path]) -> str | None:
    """Names an adapter as the revision does, following a rename. Gives None if only the user's tree has it."""
    name = adapters.split_build(plugins.parse(spec)[0])[0]
    files = [name] if name.endswith(".py") else [f"adapters/{name}.py", f"adapters/{name.replace('-', '_')}.py"]
    if any((there / file).is_file() for file in files):
        return spec
    if old := next(filter(None, (renamed.get(Path(os.path.normpath(there / file))) for file in files)), None):
        return os.path.relpath(old, there) + spec.removeprefix(name)
    return None if any((here / file).is_file() for file in files) else spec


def _requirements(tree: GitState, template: _Template, root: Path) -> Iterator[tuple[str, list[str]]]:
    """For each adapter, the packages of its own that the revision pins otherwise, or must build from its own files."""
    other = template.tree or GitState.working()
    assert other
    wanted = {name: f"{name}=={version}" for name, version in pins.differing(tree, other).items()}
    for package, checkout in Interpreter.current().checkouts().items():
        name = tree.name(checkout.folder)
        if name and _needs_building(package, checkout):
            wanted[package] = f"{package} @ {(root / name).as_uri()}"
    for adapter in template.run.meta.adapters:
        used = template.run.versions(template.run.jobs_of(adapter))
        if lines := [line for package, line in wanted.items() if package in used]:
            yield adapter, lines


def _needs_building(package: str, checkout: Checkout) -> bool:
    """Whether a package must be built from a revision's files. A plain editable one can be imported as it is."""
    places = [checkout.folder, checkout.folder / "src"]
    own = (name for name in Interpreter.current().environment().modules_of(package) if not name.startswith("_"))
    plain = all(any((place / name).is_dir() or (place / f"{name}.py").is_file() for place in places) for name in own)
    compiled = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", "*.so", ":!*-packages/*"]
    return not checkout.editable or not plain or bool(revisions.paths("-C", checkout.folder, *compiled))


def _search_path(overrides: Overrides) -> str:
    """PYTHONPATH for the checkout. An editable package of the repository would still be the user's working copy."""
    current = Interpreter.current()
    built = [one.folder for name, one in current.checkouts().items() if one.editable and _needs_building(name, one)]
    editable = [
        str(folder)
        for folder in current.source_folders()
        if folder.is_relative_to(overrides.original) and not any(map(folder.is_relative_to, built))
    ]
    return os.pathsep.join(dict.fromkeys(map(overrides.moved, [*python_path(), *editable])))
