"""Builds, with uv, a cached environment for an adapter whose packages the current one lacks.

It holds only what must differ, and borrows every other package from the current environment. So a pinned framework
finds the same optional packages, such as torch, as the unpinned one. The adapters that come with the harness use no
GPU, and get no CUDA libraries unless the user asks for a build of torch.
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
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
_BASE = ("numpy", "pandas", "pyarrow", "psutil", "scikit-learn", "optuna", "cloudpickle")
_DEADLINE = 1800
#: uv's setting for which build of PyTorch it installs.
_TORCH_BACKEND = "UV_TORCH_BACKEND"
_NEEDS_CUDA = (
    "its packages would bring in gigabytes of CUDA libraries. Install a build of PyTorch here that it can borrow, "
    f"or set {_TORCH_BACKEND}=cpu to fetch the one for CPUs"
)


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
    machine = sys.version, platform.machine()
    folder = cache.resolve() / fingerprint(asked, adapter.shipped, lent, current.environment().versions, *machine)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    if not (folder / "complete").exists():
        if not build:
            raise Skip(f"its first run installs {', '.join(lacking)} into an environment of its own")
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "complete").exists():
                notice(f"{adapter.name}: building an environment with {', '.join(lacking)}")
                try:
                    _install(folder, wanted, current, cpu_only=adapter.shipped and adapter.package != "torch")
                    lines = (f"import site; site.addsitedir({one!r})\n" for one in lent)
                    (packages / "lent.pth").write_text("".join(lines))
                    (folder / "complete").touch()
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
    return Interpreter.of(str(folder / "bin" / "python"), [str(packages), *lent])


def _install(folder: Path, wanted: list[Build], current: Interpreter, cpu_only: bool) -> None:
    """Makes an environment with those packages that the current one lacks, or has in a version that does not do."""
    shutil.rmtree(folder, ignore_errors=True)
    asked, pinned = folder / "requirements.in", folder / "requirements.txt"
    _uv("venv", "--no-project", "--python", sys.executable, folder)
    asked.write_text("\n".join(_installable(one, folder / "wheels" / one.package) for one in wanted))
    pins = _missing_pins(asked, current.environment().versions, cpu_only)
    if cpu_only and not os.environ.get(_TORCH_BACKEND) and any(pin.startswith("nvidia-") for pin in pins):
        raise Skip(_NEEDS_CUDA)
    pinned.write_text("\n".join(pins))
    # Without bytecode, the first job would spend its budget on compiling.
    _uv("pip", "install", "--python", folder, "--no-deps", "--compile-bytecode", "--requirements", pinned)


def _missing_pins(asked: Path, versions: dict[str, str], cpu_only: bool) -> list[str]:
    """Resolves a file of requirements, and gives the packages that are not among the installed `versions`."""
    present = {f"{name}=={version}" for name, version in versions.items()}
    # An index knows torch 2.13.0+cpu, or conda's build, as 2.13.0, which there needs CUDA. On Linux so does xgboost,
    # unlike xgboost-cpu.
    borrowed = {pin.partition("+")[0] for pin in present if "+" in pin or pin.startswith("torch==")}
    if cpu_only and "xgboost" not in versions:
        borrowed |= {pin.replace("-cpu", "") for pin in present if pin.startswith("xgboost-cpu==")}
    # So only what must differ from the current environment does, and two releases of a framework meet on the same
    # learners.
    pins = _resolve(asked, preferred={pin for pin in present if "+" not in pin} | borrowed)
    replaced = [pin for pin in pins if pin in borrowed]
    for pin in set(pins) - present - borrowed:
        if cpu_only and sys.platform == "linux" and pin.startswith("xgboost=="):
            replaced.append(pin)
            asked.write_text(f"{asked.read_text()}\n{pin.replace('xgboost', 'xgboost-cpu')}")
    if replaced:
        pins = _resolve(asked, preferred=pins, without=[pin.partition("==")[0] for pin in replaced])
    return [pin for pin in pins if pin not in present]


def _resolve(asked: Path, preferred: Iterable[str], without: Sequence[str] = ()) -> list[str]:
    """Pins all that a file of requirements needs, but not the packages `without` and what only they need."""
    folder = asked.parent
    output, overrides = folder / "resolved.txt", folder / "overrides.txt"
    # uv keeps the versions in an existing output file where it can.
    output.write_text("\n".join(preferred))
    overrides.write_text("\n".join(f"{name}; sys_platform == 'never'" for name in without))
    options = ["--no-header", "--no-annotate", *(["--overrides", str(overrides)] if without else [])]
    _uv("pip", "compile", "--python", folder, *options, "--output-file", output, asked)
    return output.read_text().splitlines()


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
