"""What is installed: the Python, packages and Java that a job would run with."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.cache.builds import local_path
from harness.cache.contents import UNSTEADY
from harness.fingerprint import fingerprint, signature


@dataclass(frozen=True, eq=False)
class Environment:
    python: str
    processor: str
    #: The `java` on the PATH and its file's signature, or two empty texts.
    java_program: tuple[str, str]
    #: Each package's version.
    versions: dict[str, str]
    #: For each import name, the packages that provide it, as `name==version#contents`.
    providers: dict[str, list[str]]

    @property
    def java(self) -> str:
        """The version line of `java -version`, or "" if no Java runs. Java is started only if something asks."""
        return _java(*self.java_program) if self.java_program[0] else ""

    def modules_of(self, package: str) -> list[str]:
        """The import names that an installed package says it provides."""
        prefix = f"{package}=="
        own = (name for name, providers in self.providers.items() if any(one.startswith(prefix) for one in providers))
        return list(filter(str.isidentifier, own))


@dataclass(frozen=True)
class Checkout:
    folder: Path
    #: Whether Python reads the folder itself, and not a copy.
    editable: bool


@dataclass(frozen=True)
class Interpreter:
    """A Python that can run jobs, and the folders that hold its packages."""

    executable: str
    folders: tuple[str, ...]

    @classmethod
    def of(cls, executable: str, folders: Iterable[str]) -> "Interpreter":
        """Makes an interpreter with PYTHONPATH before `folders`. A worker inherits that, but not our `sys.path`."""
        return cls(executable, tuple(dict.fromkeys([*python_path(), *folders])))

    @classmethod
    def current(cls) -> "Interpreter":
        return cls.of(sys.executable, (entry for entry in sys.path if entry.endswith("-packages")))

    def environment(self) -> Environment:
        """What is installed now. A folder is read again only after an install or a removal has touched it."""
        changed = tuple(Path(folder).stat().st_mtime_ns for folder in self.folders if Path(folder).exists())
        java = (program, signature(program)) if (program := shutil.which("java")) else ("", "")
        return Environment(platform.python_version(), processor(), java, *_packages(self.folders, changed))

    def search_path(self) -> list[str]:
        """The interpreter's folders, then those that `.pth` files add and those that hold editable packages."""
        added = (
            Path(folder, line).resolve()
            for folder in self.folders
            for file in sorted(Path(folder).glob("*.pth"))
            for line in file.read_text(errors="replace").splitlines()
            if line.strip() and not line.startswith(("#", "import"))
        )
        checkouts = (one.folder for one in self.checkouts().values() if one.editable)
        editable = (folder / "src" if (folder / "src").is_dir() else folder for folder in checkouts)
        return list(dict.fromkeys([*self.folders, *map(str, added), *map(str, editable)]))

    def source_folders(self) -> list[Path]:
        """The folders outside `site-packages` in which the interpreter finds code."""
        return [Path(folder) for folder in self.search_path() if not folder.endswith("-packages")]

    def checkouts(self) -> dict[str, Checkout]:
        """The packages that were installed from a source folder."""
        found = (file.parent for folder in reversed(self.folders) for file in Path(folder).glob("*/direct_url.json"))
        packages = map(Distribution.at, found)
        return {canonicalize_name(package.name): one for package in packages if (one := _checkout(package))}

    def lacks(self, requirements: Iterable[str], extra: str = "") -> list[str]:
        """The requirements that this interpreter's packages do not meet."""
        lacking = []
        for requirement in map(Requirement, requirements):
            if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
                continue
            package = next(iter(distributions(name=requirement.name, path=list(self.folders))), None)
            if (
                package is None
                or not requirement.specifier.contains(package.version, prereleases=True)
                or (requirement.url and not _is_installed_from(package, requirement.url))
                or any(self.lacks(package.requires or [], one) for one in requirement.extras if not extra)
            ):
                lacking.append(str(requirement))
        return lacking


def python_path() -> list[str]:
    """The folders in PYTHONPATH, as absolute paths."""
    return [str(Path(one).resolve()) for one in os.environ.get("PYTHONPATH", "").split(os.pathsep) if one]


def _checkout(package: Distribution) -> Checkout | None:
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if "dir_info" not in origin or not (folder := local_path(origin["url"])):
        return None
    return Checkout(folder / origin.get("subdirectory", ""), origin["dir_info"].get("editable", False))


def _is_installed_from(package: Distribution, url: str) -> bool:
    """Whether a package is what `url` holds now. A copy of a folder or a branch may be stale, so it never is."""
    if url.startswith(("file:", "git+")):
        return (folder := local_path(url)) is not None and _checkout(package) == Checkout(folder, editable=True)
    return url in (package.read_text("direct_url.json") or "")


@lru_cache
def _java(program: str, found_as: str) -> str:
    if signature(program) != found_as:
        return f'java version "{UNSTEADY}"'
    reply = subprocess.run([program, "-version"], capture_output=True, text=True, check=False)
    return next((line for line in reply.stderr.splitlines() if ' version "' in line), "")


@lru_cache(maxsize=32)
def _packages(folders: tuple[str, ...], changed: tuple[int, ...]) -> tuple[dict[str, str], dict[str, list[str]]]:
    versions: dict[str, str] = {}
    providers = defaultdict(list)
    for package in distributions(path=list(folders)):
        # Parsing the whole of each package's metadata would take half a second.
        head = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
        named, versioned = (re.search(rf"^{field}: (\S+)", head, re.MULTILINE) for field in ("Name", "Version"))
        if not named or not versioned or (name := canonicalize_name(named[1])) in versions:
            continue
        versions[name] = versioned[1]
        modules, contents = _contents(package)
        for module in modules:
            providers[module].append(f"{name}=={versions[name]}#{contents}")
    return versions, {module: sorted(packages) for module, packages in providers.items()}


def _contents(package: Distribution) -> tuple[set[str], str]:
    """A package's import names, and a hash of its files, which tells a rebuild under the same version apart."""
    record = (package.read_text("RECORD") or "").splitlines()
    files = sorted(line for line in record if "sha256=" in line and line[0] != "." and ".dist-info/" not in line)
    modules = {line.partition("/")[0].partition(".")[0] for line in files}
    return modules | set((package.read_text("top_level.txt") or "").split()), fingerprint("".join(files).encode())


@cache
def processor() -> str:
    """The name of this machine's processor."""
    if platform.system() == "Darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    # Virtual machines give one name to several generations, which the model's numbers tell apart.
    numbers = "/".join(facts[name] for name in ("cpu family", "model", "CPU implementer", "CPU part") if name in facts)
    return f"{facts.get('model name', platform.machine())} ({numbers})"
