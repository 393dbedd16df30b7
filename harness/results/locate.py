"""Finds the run that a folder's name or a git revision stands for."""

from pathlib import Path
from typing import Any

from harness.errors import UserError
from harness.results import revisions
from harness.results.folder import RESULTS, Run, read_info, runs
from harness.text import counted, notice

#: Runs by their folders, each with its `run.json`.
Infos = dict[Path, dict[str, Any]]


def find(given: str | Path | None) -> Path:
    """The one run that fits a folder, a revision or, with None, the working tree."""
    return _only(given, _fitting(given))


def pair(a: Run | str | Path, b: Run | str | Path | None) -> tuple[Run, Run]:
    """The two sides of a comparison. Of several runs that fit one side, one may have the other side's settings."""
    first, second = ({side.folder: side.info} if isinstance(side, Run) else _fitting(side) for side in (a, b))
    before = a if isinstance(a, Run) else Run.load(_only(a, _alike(first, second)))
    after = b if isinstance(b, Run) else Run.load(_only(b, _alike(second, first)))
    if before.folder == after.folder and not any(isinstance(side, Run) for side in (a, b)) and a != b:
        _refuse_rivals(after)
    return before, after


def _only(given: str | Path | None, infos: Infos) -> Path:
    if len(infos) > 1:
        raise UserError(f"Several runs fit {given or 'the working tree'}. Name one by its folder.\n{_listing(infos)}")
    return next(iter(infos))


def _alike(own: Infos, others: Infos) -> Infos:
    """Those of `own` that ask for the same jobs as the other side's one run, or else all."""

    def terms(info: dict[str, Any]) -> list[Any]:
        settings = [info["settings"][name] for name in ("budget", "seed", "test_size", "split", "cores")]
        return [*settings, set(info["datasets"]), set(info["adapters"])]

    if len(others) > 1:
        return own
    return {folder: info for folder, info in own.items() if terms(info) == terms(*others.values())} or own


def _fitting(given: str | Path | None) -> Infos:
    """At least one run."""
    name = None if given is None else str(given)
    if name is not None:
        for folder in (Path(name), RESULTS / name):
            if (folder / "run.json").is_file():
                return {folder: read_info(folder)}
    commit = revisions.commit_of(name or "HEAD")
    infos = _infos()
    if not commit:
        what = f"{name} is neither a run's folder nor a git revision" if name else "This is not a git repository"
        raise UserError(f"{what}. Name a run's folder.\n{_listing(infos)}")

    codes = set(revisions.working_tree().fingerprints) if name is None else {revisions.code_at(commit)}
    fitting = {folder: info for folder, info in infos.items() if codes.intersection(info["code"])}
    if not fitting:
        raise UserError(
            f"No run was made with the code of {name or 'the working tree'}.\n{_listing(infos)}\n"
            f"To make it: {_command(commit if name else None, infos)}"
        )

    # A run made before its changes were committed counts as made at the next commit.
    history = {one: place for place, one in enumerate((revisions.git("rev-list", commit) or "").split())}
    distance = {
        folder: history.get(info["commit"], len(history)) - info["dirty"] / 2 for folder, info in fitting.items()
    }
    return {folder: info for folder, info in fitting.items() if distance[folder] == min(distance.values())}


def _refuse_rivals(run: Run) -> None:
    """Git cannot tell runs apart that differ in a package's version, and a run set against itself would hide that."""
    infos = _infos() | {folder: read_info(folder) for folder in runs(run.folder / "earlier")}
    alike = {folder: info for folder, info in infos.items() if set(info["code"]) & set(run.info["code"])}
    if len(alike) > 1:
        raise UserError(
            f"Both sides mean {run.folder}, but more runs have its code. Name two by their folders.\n{_listing(alike)}"
        )


def _infos() -> Infos:
    """A run that cannot be read is named, and does not stand in the way of the others."""
    top = revisions.git("rev-parse", "--show-cdup")
    infos = {}
    for folder in dict.fromkeys([*runs(), *runs(Path(top or "") / RESULTS)]):
        try:
            infos[folder] = read_info(folder)
        except UserError as error:
            notice(str(error))
    return infos


def outline(info: dict[str, Any]) -> str:
    settings = info["settings"]
    commit = f"{info['commit'][:7]}{' with changes' if info['dirty'] else ''}" if info["commit"] else "no commit"
    budgets = ",".join(f"{budget:g}" for budget in settings["budget"])
    names = "; ".join(",".join(info[kind]) for kind in ("datasets", "adapters"))
    return f"{commit}; {budgets} s; {counted(settings['repeats'], 'repeat')}; {names}"


def _listing(infos: Infos) -> str:
    lines = [f"  {folder} ({outline(info)})" for folder, info in infos.items()]
    return "\n".join(["Runs:", *lines]) if lines else "There is no run under results/."


def _command(commit: str | None, infos: Infos) -> str:
    newest = max(infos.values(), key=lambda info: str(info["started"]), default={"command": "python -m harness run"})
    if commit is None or revisions.code_at(commit) in revisions.working_tree().fingerprints:
        return str(newest["command"])
    there = f"git switch --detach {commit[:10]} && {{ {newest['command']}; git switch -; }}"
    # A switch would carry uncommitted changes along.
    return f"git stash && {{ {there}; git stash pop; }}" if revisions.git("diff", "--name-only", "HEAD") else there
