"""Builds, with uv, a cached environment for an adapter whose packages the current one lacks."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import platformdirs
import uv
from filelock import FileLock
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.adapter import Skip
from harness.fingerprint import fingerprint
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Interpreter
from harness.text import notice

#: What a worker and `harness.toolkit` import.
_BASE = ("numpy", "pandas", "pyarrow", "psutil", "scikit-learn", "optuna")
_DEADLINE = 1800


class InstallFailed(Exception):
    """That adapter's failure alone."""


def interpreter_for(adapter: AdapterSpec, build: bool = True) -> Interpreter:
    """Raises `Skip` if packages are missing and may not be installed."""
    current = Interpreter.current()
    lacking = current.lacks(adapter.requirements)
    if not lacking:
        return current
    if not adapter.may_install:
        raise Skip(f"needs packages: pip install {' '.join(map(_quoted, lacking))}")

    wanted = [*adapter.requirements, *_BASE]
    cache = Path(os.environ.get("HARNESS_ENVS") or platformdirs.user_cache_path("automl-harness") / "environments")
    beside = [current.environment().versions.get(canonicalize_name(Requirement(line).name)) for line in wanted]
    folder = cache.resolve() / fingerprint(wanted, beside, _local_wheels(wanted), sys.version, platform.machine())
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    interpreter = Interpreter.of(str(folder / "bin" / "python"), [packages])
    if not (folder / "complete").exists():
        if not build:
            raise Skip(f"its first run installs {', '.join(lacking)} into an environment of its own")
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "complete").exists():
                notice(f"{adapter.name}: building an environment with {', '.join(lacking)}")
                _build(folder, wanted, current)
    return interpreter


def _build(folder: Path, wanted: list[str], current: Interpreter) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    asked, pinned = folder / "requirements.in", folder / "requirements.txt"
    try:
        _uv("venv", "--no-project", "--python", sys.executable, folder)
        asked.write_text("\n".join(wanted))
        # uv keeps the versions in an existing output file where it can. So only what must differ from the current
        # environment does, and two releases of a framework meet on the same learners.
        versions = current.environment().versions
        pinned.write_text("\n".join(f"{name}=={version}" for name, version in versions.items()))
        _uv("pip", "compile", "--python", folder, "--output-file", pinned, asked)
        # Without bytecode, the first job would spend its budget on compiling.
        _uv("pip", "install", "--python", folder, "--compile-bytecode", "--requirements", pinned)
        (folder / "complete").touch()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _uv(*arguments: str | Path) -> None:
    command = [uv.find_uv_bin(), "--quiet", "--color=never", "--no-python-downloads", *arguments]
    try:
        subprocess.run(command, capture_output=True, text=True, check=True, timeout=_DEADLINE)
    except subprocess.CalledProcessError as error:
        raise InstallFailed(f"its packages could not be installed: {' '.join(error.stderr.split())[:600]}") from None
    except subprocess.TimeoutExpired:
        raise InstallFailed(f"its packages were not installed within {_DEADLINE} s") from None


def _local_wheels(requirements: list[str]) -> list[str]:
    """A wheel on disk can be rebuilt under one name, which leaves the header as it was."""
    urls = (Requirement(line).url or "" for line in requirements)
    paths = (Path(url.removeprefix("file://")) for url in urls if url.startswith("file://"))
    return [fingerprint(path.read_bytes()) for path in paths if path.is_file()]


def _quoted(line: str) -> str:
    return f"'{line.partition(';')[0].strip()}'"
