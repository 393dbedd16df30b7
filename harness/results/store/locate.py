"""Finds the run that a folder's name or a git revision stands for."""

from dataclasses import dataclass
from pathlib import Path

from harness.errors import UserError
from harness.results.store import revisions
from harness.results.store.folder import RESULTS, StoredRun, last_used, read_info, runs
from harness.results.store.revisions import GitState
from harness.results.store.schema import RunInfo
from harness.text import counted, notice

#: Runs by their folders, each with its `run.json`.
Infos = dict[Path, RunInfo]


@dataclass(frozen=True, eq=False)
class Side:
    """What a user named: a run, a folder, a revision or, with None, the working tree."""

    given: StoredRun | str | Path | None
    #: The files of the revision or the working tree. None where a run or a folder was named.
    tree: GitState | None
    #: The runs that fit it, the best first.
    runs: Infos

    @classmethod
    def of(cls, given: StoredRun | str | Path | None) -> "Side":
        if isinstance(given, StoredRun):
            return cls(given, None, {given.folder: given.meta})
        for folder in (Path(given), RESULTS / given) if given is not None else ():
            if (folder / "run.json").is_file():
                return cls(given, None, {folder: read_info(folder)})
        working, commit = GitState.working(), revisions.commit_of(str(given or "HEAD"))
        if not working or not commit:
            what = f"{given} is neither a run's folder nor a git revision" if given else "This is not a git repository"
            raise UserError(f"{what}. Name a run's folder.\n{listing()}")
        tree = working if given is None else GitState.at(working.root, commit)
        return cls(given, tree, _fitting(tree, working))

    def __str__(self) -> str:
        return str(self.given.folder if isinstance(self.given, StoredRun) else self.given or "the working tree")

    def load(self, folder: Path) -> StoredRun:
        return self.given if isinstance(self.given, StoredRun) else StoredRun.load(folder)


def find(given: str | Path) -> Path:
    """The run that best fits a folder or a revision."""
    side = Side.of(given)
    if not side.runs:
        raise UserError(f"No run was made with the code of {side}.\n{listing()}")
    return next(iter(side.runs))


def best_pair(a: Side, b: Side) -> tuple[Path | None, Path | None]:
    """The folder of each side's run, if it has one. Of several, the one most like the other side's is taken."""
    after = _closest(b.runs, a.runs[next(iter(a.runs))]) if a.tree is None else next(iter(b.runs), None)
    if after is None:
        return next(iter(a.runs), None), None
    # A change that no job read lets the later run fit both sides. It stands for both only if no other run does.
    others = {folder: info for folder, info in a.runs.items() if folder != after} if a.given != b.given else {}
    return _closest(others or a.runs, b.runs[after]), after


def all_runs() -> Infos:
    """The runs here and at the repository's root. One that cannot be read is named, and passed over."""
    top = revisions.git("rev-parse", "--show-cdup")
    infos = {}
    for folder in dict.fromkeys([*runs(), *runs(Path(top or "") / RESULTS)]):
        try:
            infos[folder] = read_info(folder)
        except UserError as error:
            notice(str(error))
    return infos


def outline(info: RunInfo) -> str:
    """A run's commit and settings in one line."""
    commit = f"{info.commit[:7]}{' with changes' if info.dirty else ''}" if info.commit else "no commit"
    budgets = ",".join(f"{budget:g}" for budget in info.settings.budget)
    names = f"{','.join(info.datasets)}; {','.join(info.adapters)}"
    return f"{commit}; {budgets} s; {counted(info.settings.repeats, 'repeat')}; {names}"


def listing() -> str:
    """Lists all runs, one per line, for an error message."""
    lines = [f"  {folder} ({outline(info)})" for folder, info in all_runs().items()]
    return "\n".join(["Runs:", *lines]) if lines else "There is no run under results/."


def _fitting(tree: GitState, working: GitState) -> Infos:
    """The runs whose used files are unchanged in the tree, the best first.

    First come those made with all its code, then those made at the nearest ancestor, then the latest.
    """
    history = {one: place for place, one in enumerate((revisions.git("rev-list", str(tree.commit)) or "").split())}
    infos, ranks = all_runs(), {}
    for folder, info in infos.items():
        exact = tree.code in info.code
        differing = [name for name, state in (info.used or {}).items() if tree.state(name) != state]
        # A table that was never committed is in no revision, and takes none away from the run.
        loose = all(
            name in working.untracked and not name.endswith(".py") and not tree.state(name) for name in differing
        )
        if loose and (exact or info.used is not None):
            # A run made before its changes were committed belongs to the next commit.
            distance = history.get(str(info.commit), len(history)) - info.dirty / 2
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


def _replaces(newer: RunInfo, older: RunInfo) -> bool:
    """Whether the newer run is a `--fresh` one of the same code and jobs."""
    same = all(getattr(newer, name) == getattr(older, name) for name in ("code", "used", "adapters", "terms"))
    return newer.settings.fresh and same


def _closest(infos: Infos, other: RunInfo) -> Path | None:
    """The first of the runs that share the most terms with the other run."""
    shared = {
        folder: sum(a == b for a, b in zip(info.terms, other.terms, strict=True)) for folder, info in infos.items()
    }
    return max(shared, key=shared.__getitem__, default=None)
