"""Identifies what a requirement such as `name @ URL` means now: a folder by its contents, a branch by its commit."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement

from harness.cache import contents
from harness.cache.project import Project, Reach

_GIT_SECONDS = 60


class InstallFailed(Exception):
    """An adapter's packages cannot be had. That is its failure alone."""


@dataclass(frozen=True)
class Build:
    package: str
    #: Installs exactly this build.
    requirement: str
    #: A fingerprint of a folder or a file, or a commit. Empty where the requirement says it all.
    identity: str = ""
    #: The folder to build it in, if it comes from one.
    source_folder: Path | None = None


def identify(line: str) -> Build:
    """Raises `InstallFailed` if the requirement's folder, file or revision does not exist."""
    requirement = Requirement(line)
    url, identity, source = requirement.url or "", "", None
    if requirement.marker and not requirement.marker.evaluate():
        pass
    elif url.startswith("git+"):
        address = urlsplit(url.removeprefix("git+"))
        path, _, revision = address.path.partition("@")
        repository = f"{address.scheme}://{address.netloc}{path}"
        identity = _commit(repository, revision or "HEAD")
        requirement.url = f"git+{repository}@{identity}{'#' * bool(address.fragment)}{address.fragment}"
    elif local := local_path(url):
        if not local.exists():
            raise InstallFailed(f"there is no {local}")
        identity = _of_folder(local) if local.is_dir() else contents.state(local)
        source = local / url.partition("#subdirectory=")[2] if local.is_dir() else None
    return Build(requirement.name, str(requirement), identity, source)


def is_local(line: str) -> bool:
    """Whether a requirement names a folder or a file."""
    return local_path(Requirement(line).url or "") is not None


def local_path(url: str) -> Path | None:
    """The folder or file that a `file:` address names."""
    return Path(unquote(urlsplit(url).path)).resolve() if url.startswith("file:") else None


def _of_folder(folder: Path) -> str:
    files = Project(folder).files(folder, Reach.ALL)
    return contents.of_tree([file for file in files if not file.path.endswith((".log", ".out"))], folder)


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
