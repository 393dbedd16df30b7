"""Finds the run that a folder's name or a git revision stands for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import CannotTell, UserError
from harness.results import revisions
from harness.results.differences import differences
from harness.results.folder import RESULTS, Run, last_used, read_info, runs
from harness.results.revisions import Tree
from harness.text import command, counted, notice

#: Runs by their folders, each with its `run.json`.
Infos = dict[Path, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Side:
    """What a user named: a run, a folder, a revision or, with None, the working tree."""

    given: Run | str | Path | None
    #: The files of the revision or the working tree. None where a run or a folder was named.
    tree: Tree | None
    #: The runs that fit it, the best first.
    runs: Infos

    @classmethod
    def of(cls, given: Run | str | Path | None) -> "Side":
        if isinstance(given, Run):
            return cls(given, None, {given.folder: given.info})
        for folder in (Path(given), RESULTS / given) if given is not None else ():
            if (folder / "run.json").is_file():
                return cls(given, None, {folder: read_info(folder)})
        working, commit = Tree.working(), revisions.commit_of(str(given or "HEAD"))
        if not working or not commit:
            what = f"{given} is neither a run's folder nor a git revision" if given else "This is not a git repository"
            raise UserError(f"{what}. Name a run's folder.\n{listing(all_runs())}")
        tree = working if given is None else Tree.at(working.root, commit)
        return cls(given, tree, _fitting(tree, working))

    def __str__(self) -> str:
        return str(self.given.folder if isinstance(self.given, Run) else self.given or "the working tree")

    def load(self, folder: Path) -> Run:
        return self.given if isinstance(self.given, Run) else Run.load(folder)


def find(given: str | Path) -> Path:
    """The run that best fits a folder or a revision."""
    side = Side.of(given)
    if not side.runs:
        raise UserError(f"No run was made with the code of {side}.\n{listing(all_runs())}")
    return next(iter(side.runs))


def pair(a: Side, b: Side) -> tuple[Run, Run]:
    """The two runs of a comparison. Raises `CannotTell` if a side has none, or one run would hide a difference."""
    before, after = best_pair(a, b)
    if before is None or after is None:
        missing = a if before is None else b
        raise CannotTell(f"No run was made with the code of {missing}. {_remedy(a, b)}\n{listing(all_runs())}")
    if before == after and a.tree and b.tree:
        if changed := a.tree.differences(b.tree):
            raise CannotTell(f"Only {after} fits both sides, which differ in {', '.join(changed[:3])}. {_remedy(a, b)}")
        if a.given != b.given:
            _refuse_if_replaced(b.load(after))
    return a.load(before), b.load(after)


def best_pair(a: Side, b: Side) -> tuple[Path | None, Path | None]:
    """The folder of each side's run, if it has one. Of several, the one that asks for the other side's jobs."""
    after = _closest(b.runs, a.runs[next(iter(a.runs))]) if a.tree is None else next(iter(b.runs), None)
    if after is None:
        return next(iter(a.runs), None), None
    # A change that no job read lets the later run fit both sides. It stands for both only if no other run does.
    others = {folder: info for folder, info in a.runs.items() if folder != after} if a.given != b.given else {}
    return _closest(others or a.runs, b.runs[after]), after


def terms(info: dict[str, Any]) -> list[Any]:
    """What two runs must share for all their rows to be comparable."""
    settings = [info["settings"][name] for name in ("budget", "seed", "test_size", "split", "cores")]
    return [*settings, set(info["datasets"]), set(info["adapters"])]


def all_runs() -> Infos:
    """Those here and at the repository's root. One that cannot be read is named, and passed over."""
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


def listing(infos: Infos) -> str:
    lines = [f"  {folder} ({outline(info)})" for folder, info in infos.items()]
    return "\n".join(["Runs:", *lines]) if lines else "There is no run under results/."


def _fitting(tree: Tree, working: Tree) -> Infos:
    """The runs whose files the tree has as they were.

    First come those made with all its code, then those made at the nearest ancestor, then the latest.
    """
    history = {one: place for place, one in enumerate((revisions.git("rev-list", str(tree.commit)) or "").split())}
    infos, ranks = all_runs(), {}
    for folder, info in infos.items():
        exact = tree.code in info["code"]
        differing = [name for name, state in (info["used"] or {}).items() if tree.state(name) != state]
        # A table that was never committed is in no revision, and takes none away from the run.
        loose = all(
            name in working.untracked and not name.endswith(".py") and not tree.state(name) for name in differing
        )
        if loose and (exact or info["used"] is not None):
            # A run made before its changes were committed belongs to the next commit.
            distance = history.get(info["commit"], len(history)) - info["dirty"] / 2
            later = distance < 0 and not exact
            place = 0 if tree.is_working else len(history) if later else max(0, distance)
            ranks[folder] = (not exact, len(differing), place)
    latest_first = sorted(ranks, key=last_used, reverse=True)
    current = [
        folder
        for place, folder in enumerate(latest_first)
        if not any(_replaces(infos[newer], infos[folder]) for newer in latest_first[:place])
    ]
    return {folder: infos[folder] for folder in sorted(current, key=ranks.__getitem__)}


def _replaces(newer: dict[str, Any], older: dict[str, Any]) -> bool:
    """Whether the newer run is a `--fresh` one of the same code and jobs."""
    return (
        newer["settings"]["fresh"]
        and all(newer[key] == older[key] for key in ("code", "used", "adapters"))
        and terms(newer) == terms(older)
    )


def _closest(infos: Infos, other: dict[str, Any]) -> Path | None:
    """The first of those that share the most terms with the other run."""
    shared = {
        folder: sum(a == b for a, b in zip(terms(info), terms(other), strict=True)) for folder, info in infos.items()
    }
    return max(shared, key=shared.__getitem__, default=None)


def _refuse_if_replaced(run: Run) -> None:
    """Git cannot see a change such as a package's version, and a run that is set against itself would hide it."""
    earlier = sorted(runs(run.folder / "earlier"), key=lambda folder: (len(folder.name), folder.name))
    for folder in earlier[-1:]:
        old = Run.load(folder)
        shared = [(name, name) for name in run.info["adapters"] if name in old.info["adapters"]]
        if found := [line for line in differences(old, run, shared) if not line.startswith("Setting")]:
            raise CannotTell(
                f"Both sides mean {run.folder}, whose earlier results differ. Compare the two: "
                f"{command('compare', folder, run.folder)}\n{found[0]}"
            )


def _remedy(a: Side, b: Side) -> str:
    if not all_runs() and a.tree and b.tree:
        return "Make a run of the working tree, and then add --run-missing."
    named = (str(side) for side in (a, b) if side.given is not None)
    return f"To make what is missing: {command('compare', *named, '--run-missing')}"
