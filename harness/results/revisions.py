"""Ties runs to the code that made them, through git."""

import itertools
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.fingerprint import fingerprint

_NOT_CODE = {".md", ".rst", ".html", ".png", ".svg", ".pdf", ".pyc"}
_CODE = {".py", ".toml"}


@dataclass(frozen=True)
class Code:
    """The state of the working tree. Outside a repository it has no commit and no fingerprints."""

    commit: str | None = None
    dirty: bool = False
    #: Of the code, then of the code with each set of untracked files that may get committed with it.
    fingerprints: tuple[str, ...] = ()


def git(*arguments: str, input: str | None = None) -> str | None:
    """None if git refuses, or is not installed."""
    try:
        reply = subprocess.run(
            ["git", *arguments], input=input, capture_output=True, check=True, text=True, errors="surrogateescape"
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return reply.stdout.rstrip("\n")


def commit_of(revision: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")


def code_at(commit: str) -> str:
    """The fingerprint of a commit's code: all its files but the runs and the prose."""
    entries = (entry.split("\t", 1) for entry in _paths("ls-tree", "-rz", "--full-tree", commit))
    return _fingerprint({path: facts.split()[2] for facts, path in entries if facts.split()[1] == "blob"})


def working_tree(used: Iterable[Path] = ()) -> Code:
    """`used` are the files that a run names. Source files among them are code even while git does not track them."""
    top, commit = git("rev-parse", "--show-toplevel"), commit_of("HEAD")
    if not top:
        return Code()
    root = Path(top).resolve()
    entries = (entry.split("\t", 1) for entry in _paths("-C", top, "ls-files", "-sz"))
    blobs = {path: facts.split()[1] for facts, path in entries if not facts.startswith("160000")}
    untracked = _paths("-C", top, "ls-files", "-oz", "--exclude-standard")
    used = {path.resolve() for path in used}
    sources = [path for path in untracked if PurePosixPath(path).suffix in _CODE]
    tables = [path for path in untracked if root / path in used and path not in sources]
    changed = _paths("-C", top, "ls-files", "-mz") + [path for path in sources if root / path in used]

    # What `git add --all` would take, unless that is more than anyone commits.
    sizes = itertools.accumulate((root / path).lstat().st_size + 2**14 for path in untracked)
    everything = untracked if all(size < 2**26 for size in sizes) else []

    present = [path for path in {*changed, *sources, *tables, *everything} if (root / path).is_file()]
    hashes = git("-C", top, "hash-object", "--stdin-paths", input="\n".join(present)) or ""
    now = dict(zip(present, hashes.split(), strict=False))
    kept = {path: blob for path, blob in blobs.items() if path not in changed}
    states = [
        _fingerprint(kept | {path: now[path] for path in changed + more if path in now})
        for more in ([], sources, tables, sources + tables, everything)
    ]
    return Code(commit, not commit or states[0] != code_at(commit), tuple(dict.fromkeys(states)))


def _paths(*arguments: str) -> list[str]:
    return (git(*arguments) or "").split("\0")[:-1]


def _fingerprint(blobs: dict[str, str]) -> str:
    runs = tuple(path.removesuffix("run.json") for path in blobs if path.endswith("/run.json"))
    return fingerprint(
        {
            path: blob
            for path, blob in blobs.items()
            if not path.startswith((*runs, "results/")) and PurePosixPath(path).suffix not in _NOT_CODE
        }
    )
