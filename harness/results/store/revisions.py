"""The files of a git revision or of the working tree, by which a run is tied to the code that made it."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from harness.fingerprint import fingerprint

_NOT_CODE = {".md", ".rst", ".html", ".png", ".svg", ".pdf", ".pyc", ".ipynb"}
#: Files that are no part of what a project builds or runs: hidden ones, logs, tests, docs and notebooks.
_INCIDENTAL = re.compile(
    r"(.*/)?(\.[^/]*|tests?|docs?|test_[^/]*\.py|[^/]*_test\.py|conftest\.py|[^/]*\.(log|out|ipynb)|LICEN[CS]E[^/]*)(/.*)?"
)
_SUBMODULE = "160000"


def git(*arguments: str | Path, input: str | None = None) -> str | None:
    """What a git command prints, or None if git refuses or is not installed."""
    try:
        reply = subprocess.run(
            ["git", *arguments], input=input, capture_output=True, check=True, text=True, errors="surrogateescape"
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return reply.stdout.rstrip("\n")


def commit_of(revision: str) -> str | None:
    return git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")


def paths(*arguments: str | Path) -> list[str]:
    """The entries that a git command with `-z` prints."""
    return (git(*arguments) or "").split("\0")[:-1]


@dataclass(frozen=True, eq=False)
class GitState:
    """The files of a commit or of the working tree, by their names from the repository's root."""

    root: Path
    #: For the working tree, that of HEAD, or None before the first commit.
    commit: str | None
    #: The id that git gives each tracked file's contents, and the commit of each submodule.
    blobs: dict[str, str]
    submodules: dict[str, str]
    #: The files of the working tree that git neither tracks nor ignores, each with its id once that was needed.
    untracked: dict[str, str | None] = field(default_factory=dict)
    is_working: bool = False

    @classmethod
    def at(cls, root: Path, commit: str) -> "GitState":
        entries = [entry.split("\t", 1) for entry in paths("-C", root, "ls-tree", "-rz", commit)]
        return cls(root, commit, *_split((name, facts.split()[0], facts.split()[2]) for facts, name in entries))

    @classmethod
    def working(cls) -> "GitState | None":
        """The state of the working tree, or None outside a repository."""
        if not (top := git("rev-parse", "--show-toplevel")):
            return None
        root = Path(top).resolve()
        entries = [entry.split("\t", 1) for entry in paths("-C", root, "ls-files", "-sz")]
        blobs, submodules = _split((name, *facts.split()[:2]) for facts, name in entries)
        changed = set(paths("-C", root, "ls-files", "-mz"))
        submodules |= {name: git("-C", root / name, "rev-parse", "HEAD") or "" for name in changed & submodules.keys()}
        blobs = {name: blob for name, blob in blobs.items() if name not in changed} | _hashed(root, changed)
        untracked = dict.fromkeys(paths("-C", root, "ls-files", "-oz", "--exclude-standard"))
        return cls(root, commit_of("HEAD"), blobs, submodules, untracked, is_working=True)

    @cached_property
    def code(self) -> str:
        """A fingerprint of all tracked files but the runs and the prose."""
        return fingerprint({name: blob for name, blob in self.blobs.items() if self._is_code(name)})

    def name(self, path: Path) -> str | None:
        """A path's name from the repository's root, or None if it lies outside or in an environment."""
        inside = path.is_relative_to(self.root) and not any(part.endswith("-packages") for part in path.parts)
        return str(path.relative_to(self.root)) if inside else None

    def state(self, name: str) -> str:
        """A file's id, or "" if git sees none. `folder/` stands for a folder's files, and `folder/*` their names."""
        if name.endswith(("/", "/*")):
            prefix = name.removesuffix("*").removeprefix("./")
            below = [one for one in self._names() if one.startswith(prefix) and self._is_source(one, prefix)]
            if name.endswith("*"):
                return fingerprint(sorted({one.removeprefix(prefix).partition("/")[0] for one in below}))
            self._hash(below)
            return fingerprint({one: self.state(one) for one in below}) if below else self.state(prefix.rstrip("/"))
        self._hash([name])
        within = (commit for folder, commit in self.submodules.items() if f"{name}/".startswith(f"{folder}/"))
        return self.blobs.get(name) or self.untracked.get(name) or next(within, "")

    def differences(self, other: "GitState") -> list[str]:
        """The tracked files that are not the same in both, apart from runs, prose, logs and tests."""
        ours, theirs = (tree.blobs | tree.submodules for tree in (self, other))
        differing = (name for name in ours | theirs if ours.get(name) != theirs.get(name))
        return sorted(name for name in differing if self._is_source(name) and other._is_source(name))

    def _names(self) -> Iterable[str]:
        return self.blobs | self.submodules | self.untracked

    @cached_property
    def _runs(self) -> tuple[str, ...]:
        return ("results/", *(name.removesuffix("run.json") for name in self._names() if name.endswith("/run.json")))

    def _is_code(self, name: str) -> bool:
        return not name.startswith(self._runs) and PurePosixPath(name).suffix not in _NOT_CODE

    def _is_source(self, name: str, folder: str = "") -> bool:
        return self._is_code(name) and not _INCIDENTAL.fullmatch(name.removeprefix(folder))

    def _hash(self, names: Iterable[str]) -> None:
        if new := [name for name in names if self.untracked.get(name, "") is None]:
            self.untracked.update(dict.fromkeys(new, "") | _hashed(self.root, new))


def _split(entries: Iterable[tuple[str, ...]]) -> tuple[dict[str, str], dict[str, str]]:
    """The ids of the files and of the submodules, from each entry's name, mode and id."""
    blobs, submodules = dict[str, str](), dict[str, str]()
    for name, mode, identifier in entries:
        (submodules if mode == _SUBMODULE else blobs)[name] = identifier
    return blobs, submodules


def _hashed(root: Path, names: Iterable[str]) -> dict[str, str]:
    present = [name for name in names if (root / name).is_file() and "\n" not in name]
    hashes = git("-C", root, "hash-object", "--stdin-paths", input="\n".join(present)) if present else ""
    return dict(zip(present, (hashes or "").split(), strict=False))
