"""The code, files and versions that a fit used. Its model takes the first two along, and records the third."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.environment import Environment, Interpreter
from harness.cache.mentions import Mentions
from harness.cache.project import is_system
from harness.execution.slot import Outcome
from harness.locations import BUILT_IN, PACKAGE
from harness.worker.saving import MODULES

_CODE = "code"
_HARNESS, _PYTHON, _JAVA = "automl-harness", "Python", "Java"
_MOST_NAMED = 10


def copy_into(model: Path, adapter: AdapterSpec, outcome: Outcome, interpreter: Interpreter) -> list[str]:
    """Copies the modules that the job listed, and the files that it read beside them. Returns those files' names.

    The user's files keep their places relative to each other, so that paths from `__file__` still lead somewhere.
    """
    listed = {name: Path(file) for name, file in json.loads((model / MODULES).read_bytes()).items()}
    own_file, root = None if adapter.shipped else adapter.file, adapter.project.root
    built_in = {name: file for name, file in listed.items() if name.startswith("harness.") and file != own_file}
    installed = interpreter.environment().providers
    own = {
        name: file
        for name, file in listed.items()
        if name not in built_in and file.is_file()
        if name.partition(".")[0] not in installed or (own_file and file.is_relative_to(root))
    }
    # A function may import a module that no row has called for yet.
    sources = {*own.values(), *(Mentions.of([own_file], own_file.parent, installed).sources if own_file else ())}
    homes = {file.parent for file in sources} | ({root} if own_file else set())
    data = {
        file
        for file in _files_read(outcome, interpreter)
        if file not in sources and file not in listed.values()
        if any(file.is_relative_to(home) and not _is_hidden(file.relative_to(home)) for home in homes)
    }
    files = set(filter(os.path.isfile, sources | data))
    top = Path(os.path.commonpath([file.parent for file in files] or ["/"]))
    places = {file: Path(_CODE, "own", file.relative_to(top)) for file in files}
    for name, file in built_in.items():
        package = name.split(".") if file.stem == "__init__" else name.split(".")[:-1]
        places[file] = Path(_CODE, *package, file.name)
    for file, place in places.items():
        (model / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, model / place)
    (model / MODULES).write_text(
        json.dumps({name: str(places[file]) for name, file in (own | built_in).items()}, indent=1)
    )
    return sorted(str(file.relative_to(top)) for file in data & files)


def read_outside(model: Path, outcome: Outcome, interpreter: Interpreter) -> list[Path]:
    """The user's files outside its folder that a loaded model read."""
    packages = [*interpreter.source_folders(), model]
    return sorted(
        file
        for file in _files_read(outcome, interpreter)
        if not _is_hidden(file) and not any(map(file.is_relative_to, packages))
    )


def versions(outcome: Outcome, environment: Environment) -> dict[str, str]:
    """The versions of the harness, of Python, of Java if the job ran it, and of the packages that it imported."""
    modules = {access.name for access in outcome.trace if access.kind == "module"}
    packages = {one.partition("==")[0] for module in modules for one in environment.providers.get(module, ())}
    used = [_HARNESS, _PYTHON, *[_JAVA] * ("java" in outcome.report.programs), *sorted(packages)]
    return _installed(used, environment)


def differences(then: Mapping[str, str], environment: Environment, first: Iterable[str] = ()) -> str:
    """A sentence that names each version which is missing or different now, or "". Those named `first` come first."""
    now, leading = _installed(then, environment), {*first, _PYTHON, "scikit-learn"}
    changed = sorted((name for name in then if now.get(name) != then[name]), key=lambda name: name not in leading)
    named = [f"{name} {then[name]} ({f'here {now[name]}' if name in now else 'missing here'})" for name in changed]
    more = f" and {len(named) - _MOST_NAMED} more, which its README.txt lists" * (len(named) > _MOST_NAMED)
    return f"The model was fitted with {', '.join(named[:_MOST_NAMED])}{more}." if named else ""


def _installed(names: Collection[str], environment: Environment) -> dict[str, str]:
    """The versions that these have here, without those that are missing. Java is started only if it is named."""
    java = {_JAVA: environment.java.split('"')[1]} if _JAVA in names and environment.java else {}
    own = {one.name: one.version for one in metadata.distributions(name=_HARNESS)}
    present = environment.versions | own | java | {_PYTHON: environment.python}
    return {name: present[name] for name in names if name in present}


def _files_read(outcome: Outcome, interpreter: Interpreter) -> Iterator[Path]:
    """The files that a job read and did not make, apart from those of the system, the harness and packages."""
    made = {access.name for access in outcome.trace if access.kind == "replaced"}
    others = [PACKAGE, BUILT_IN / "adapters", *(Path(one) for one in interpreter.folders if one.endswith("-packages"))]
    for name in {access.name for access in outcome.trace if access.kind == "read"} - made:
        if os.path.isfile(name) and not is_system(name) and not any(map(Path(name).is_relative_to, others)):
            yield Path(name)


def _is_hidden(path: Path) -> bool:
    """Whether it is a file such as `.env`, or in a folder such as `.aws`. These hold settings and secrets."""
    return any(part.startswith(".") for part in path.parts)
