"""Identifies what a requirement such as `name @ URL` means now: a folder by its contents, a branch by its commit."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.cache import contents
from harness.cache.project import Project, Reach

_GIT_SECONDS = 60


class InstallFailed(Exception):
    """An adapter's packages could not be installed, which fails that adapter and no other."""


@dataclass(frozen=True)
class Build:
    package: str
    #: Installs exactly this build.
    requirement: str
    #: A fingerprint of a folder or a file, or a commit. Empty where the requirement says it all.
    identity: str = ""
    #: The identity as the leaderboard shows it.
    label: str = ""
    #: The folder to build it in, if it comes from one.
    source_folder: Path | None = None
    #: Why it cannot be had, if its folder, file or revision does not exist.
    fault: str = ""


def identify(line: str) -> Build:
    requirement = Requirement(line)
    package, url = canonicalize_name(requirement.name), requirement.url or ""
    if requirement.marker and not requirement.marker.evaluate():
        return Build(package, line)
    if url.startswith("git+"):
        address = urlsplit(url.removeprefix("git+"))
        path, _, revision = address.path.partition("@")
        repository = f"{address.scheme}://{address.netloc}{path}"
        try:
            commit = _commit(repository, revision or "HEAD")
        except InstallFailed as error:
            return Build(package, line, fault=str(error))
        requirement.url = f"git+{repository}@{commit}{'#' * bool(address.fragment)}{address.fragment}"
        return Build(package, str(requirement), commit, f"commit {commit[:10]}")
    if not (local := local_path(url)):
        return Build(package, line)
    if local.is_dir():
        files = Project(local).files(local, Reach.ALL)
        identity = contents.of_tree([file for file in files if not file.path.endswith((".log", ".out"))], local)
        return Build(package, line, identity, f"folder {identity[:10]}", local / url.partition("#subdirectory=")[2])
    identity = contents.state(local)
    return Build(package, line, identity, f"file {identity[:10]}", fault="" if identity else f"there is no {local}")


def local_path(url: str) -> Path | None:
    """The folder or file that a `file:` address names."""
    return Path(unquote(urlsplit(url).path)).resolve() if url.startswith("file:") else None


def _commit(repository: str, revision: str) -> str:
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    try:
        listed = subprocess.run(
            ["git", "ls-remote", "--", repository, revision, f"{revision}^{{}}"],
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            text=True,
            check=True,
            timeout=_GIT_SECONDS,
        ).stdout
    except subprocess.CalledProcessError as error:
        raise InstallFailed(f"git cannot read {repository}: {' '.join(error.stderr.split())}") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InstallFailed(f"git cannot read {repository}: {error}") from None
    commits = {name: commit for commit, name in map(str.split, listed.splitlines())}
    for name in (revision, f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}"):
        if name in commits:
            return commits[name]
    if re.fullmatch(r"[0-9a-f]{7,}", revision):
        return revision
    raise InstallFailed(f"{repository} has no branch or tag {revision!r}")
