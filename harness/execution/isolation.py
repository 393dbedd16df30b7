"""Builds, with uv, a cached environment for an adapter whose packages the current one lacks.

It holds only what must differ, and borrows every other package from the current environment. So a pinned framework
finds the same optional packages, such as torch, as the unpinned one.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import uv
from filelock import FileLock
from packaging.requirements import Requirement

from harness.adapter import Skip
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.builds import Build, InstallFailed, identify
from harness.cache.contents import cache_folder
from harness.cache.environment import Interpreter
from harness.cache.project import Project, Reach
from harness.fingerprint import fingerprint
from harness.results.store import revisions
from harness.results.store.folder import RESULTS
from harness.text import notice

#: What a worker and `harness.toolkit` import.
_BASE = ("numpy", "pandas", "pyarrow", "psutil", "scikit-learn", "optuna")
_DEADLINE = 1800


def interpreter_for(adapter: AdapterSpec, build: bool = True) -> Interpreter:
    """Finds or builds a Python that has the adapter's packages.

    Raises `Skip` if packages are missing and may not be installed, and `InstallFailed` if they cannot be.
    """
    current = Interpreter.current()
    lacking = current.lacks(adapter.requirements)
    if not lacking:
        return current
    if not adapter.may_install:
        raise Skip(f"needs packages: `pip install {shlex.join(line.partition(';')[0].strip() for line in lacking)}`")
    for fault in filter(None, (one.fault for one in adapter.builds)):
        raise InstallFailed(fault)

    wanted = [*adapter.builds, *map(identify, _BASE)]
    lent = [folder for folder in current.folders if folder.endswith("-packages")]
    # A folder counts by its contents, wherever it lies.
    asked = [[one.requirement.partition("file:")[0], one.identity] for one in wanted]
    cache = Path(os.environ.get("HARNESS_ENVS") or cache_folder() / "environments")
    folder = cache.resolve() / fingerprint(asked, lent, current.environment().versions, sys.version, platform.machine())
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    if not (folder / "complete").exists():
        if not build:
            raise Skip(f"its first run installs {', '.join(lacking)} into an environment of its own")
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "complete").exists():
                notice(f"{adapter.name}: building an environment with {', '.join(lacking)}")
                try:
                    _install(folder, wanted, current)
                    lines = (f"import site; site.addsitedir({one!r})\n" for one in lent)
                    (packages / "lent.pth").write_text("".join(lines))
                    (folder / "complete").touch()
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
    return Interpreter.of(str(folder / "bin" / "python"), [str(packages), *lent])


def _install(folder: Path, wanted: list[Build], current: Interpreter) -> None:
    """Makes an environment with those packages that the current one lacks, or has in a version that does not do."""
    shutil.rmtree(folder, ignore_errors=True)
    asked, pinned = folder / "requirements.in", folder / "requirements.txt"
    _uv("venv", "--no-project", "--python", sys.executable, folder)
    asked.write_text("\n".join(_installable(one, folder / "wheels" / one.package) for one in wanted))
    # uv keeps the versions in an existing output file where it can. So only what must differ from the current
    # environment does, and two releases of a framework meet on the same learners.
    present = [f"{name}=={version}" for name, version in current.environment().versions.items()]
    pinned.write_text("\n".join(present))
    _uv("pip", "compile", "--python", folder, "--no-header", "--no-annotate", "--output-file", pinned, asked)
    pinned.write_text("\n".join(line for line in pinned.read_text().splitlines() if line not in present))
    # Without bytecode, the first job would spend its budget on compiling.
    _uv("pip", "install", "--python", folder, "--no-deps", "--compile-bytecode", "--requirements", pinned)


def _installable(build: Build, wheels: Path) -> str:
    """A build's requirement for uv. A source folder becomes a new wheel, or uv would reuse its earlier build."""
    if build.source_folder is None:
        return build.requirement
    wheels.mkdir(parents=True)
    # By default setuptools builds inside the source folder, and ships what an earlier build left there.
    config = wheels / "setuptools.cfg"
    config.write_text(f"[build]\nbuild_base = {wheels / 'build'}\n[egg_info]\negg_base = {wheels}\n")
    source = build.source_folder
    if (source / RESULTS).is_dir():
        source = _copy_without_results(source, wheels / "source")
    _uv("build", "--wheel", "--python", sys.executable, "--out-dir", wheels, source, DIST_EXTRA_CONFIG=str(config))
    for made in ("build", "source"):
        shutil.rmtree(wheels / made, ignore_errors=True)
    requirement = Requirement(build.requirement)
    requirement.url = next(wheels.glob("*.whl")).as_uri()
    return str(requirement)


def _copy_without_results(source: Path, copy: Path) -> Path:
    """Copies a project without its results folder, which setuptools would take for a second package and refuse."""
    if (source / ".git").exists():
        # Versions are often read from git.
        revisions.git("clone", "--shared", "--no-checkout", source, copy)
        revisions.git("-C", copy, "reset")
    for file in Project(source).without([str(source / RESULTS)]).files(source, Reach.ALL):
        (target := copy / Path(file.path).relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file.path, target)
    return copy


def _uv(*arguments: str | Path, **variables: str) -> None:
    command = [uv.find_uv_bin(), "--no-progress", "--color=never", "--no-python-downloads", *arguments]
    try:
        subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, check=True, timeout=_DEADLINE
        )
    except subprocess.CalledProcessError as error:
        raise InstallFailed(" ".join(error.stderr.split())[-1500:]) from None
    except subprocess.TimeoutExpired:
        raise InstallFailed(f"uv took over {_DEADLINE} s") from None
