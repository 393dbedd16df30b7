"""A temporary checkout of another revision, in which a run finds the data and the folders that it would find here."""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.errors import UserError
from harness.execution.scratch import PREFIX, Scratch
from harness.results.store import revisions
from harness.results.store.revisions import GitState

#: So many of the folders above the repository are mirrored, for paths such as `../data`.
_LEVELS = 3
_COPIED_BYTES = 2**20


@contextlib.contextmanager
def checked_out(tree: GitState) -> Iterator[Path]:
    """Checks out a revision for the block, and gives its root. The user's working tree and index are never touched."""
    _forget_abandoned(tree.root)
    with contextlib.closing(Scratch()) as scratch:
        root = _mirror(tree.root, scratch.path)
        try:
            quietly = ("-c", f"core.hooksPath={os.devnull}", "-C")
            if revisions.git(*quietly, tree.root, "worktree", "add", "--detach", root, str(tree.commit)) is None:
                raise UserError(f"git cannot check out {tree.commit}. A shallow clone needs `git fetch --unshallow`.")
            update = ("submodule", "update", "--init", "--recursive")
            if tree.submodules and revisions.git(*quietly, root, *update) is None:
                raise UserError(f"git cannot check out the submodules of {tree.commit}.")
            link(ignored(tree.root), tree.root, root)
            yield root
        finally:
            shutil.rmtree(root, ignore_errors=True)
            _forget_abandoned(tree.root)


def ignored(root: Path) -> list[str]:
    """The files and whole folders that git ignores, but for what Python and builds make of the source."""
    names = revisions.paths("-C", root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    made = ("__pycache__", ".pyc", ".egg-info", ".so")
    return [name for name in (name.rstrip("/") for name in names) if not name.endswith(made) and name != "build"]


def link(names: Iterable[str], original: Path, checkout: Path, copy_small: bool = True) -> None:
    """Lends the user's files to the checkout, where it has none of that name."""
    for name in names:
        if not os.path.lexists(checkout / name):
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            # A build may write a small file anew, such as one that holds its version.
            if copy_small and (original / name).is_file() and (original / name).stat().st_size < _COPIED_BYTES:
                shutil.copy2(original / name, checkout / name)
            else:
                (checkout / name).symlink_to(original / name)


def replace(name: str, source: GitState | None, original: Path, checkout: Path) -> None:
    """Gives the checkout this file as another revision has it, or else as the user's working tree does."""
    target = checkout / name
    if not target.parent.resolve().is_relative_to(checkout):
        return  # It lies in a folder that is lent.
    if source and not source.is_working and name in source.blobs:
        target.unlink(missing_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            command = ["git", "-C", str(original), "cat-file", "--filters", f"{source.commit}:{name}"]
            subprocess.run(command, stdout=file, check=True)
    elif (original / name).is_file():
        target.unlink(missing_ok=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(original / name, target)


def _mirror(root: Path, place: Path) -> Path:
    """Rebuilds the folders above the repository out of links, and gives the path among them for the checkout."""
    for folder in reversed([root, *root.parents[: _LEVELS - 1]]):
        if folder != folder.parent:
            place.mkdir(exist_ok=True)
            with contextlib.suppress(PermissionError):
                siblings = [entry.name for entry in folder.parent.iterdir() if entry != folder]
                link(siblings, folder.parent, place, copy_small=False)
            place /= folder.name
    return place if place.name == root.name else place / "checkout"


def _forget_abandoned(root: Path) -> None:
    """Takes the harness's own checkouts that no longer exist off git's list, and none of the user's."""
    listed = revisions.git("-C", root, "worktree", "list", "--porcelain") or ""
    for folder in re.findall(r"(?m)^worktree (.*)", listed):
        if f"/{PREFIX}" in folder and not Path(folder).exists():
            revisions.git("-C", root, "worktree", "remove", "--force", "--force", folder)
