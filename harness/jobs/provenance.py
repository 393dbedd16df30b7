"""What a job really ran with. Its result may be reused only while all of that is unchanged."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from harness.fingerprint import of_files
from harness.jobs import imports
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Environment
from harness.jobs.slot import Outcome
from harness.plugins import builtin_folder
from harness.worker.trace import content_of

_PACKAGE = Path(harness.__file__).resolve().parent
# The harness's own files are named from these folders, wherever the adapter's file is.
_HOMES = {"adapters": builtin_folder("adapters"), "harness": _PACKAGE}


def worker_code() -> str:
    """The harness code that every worker has loaded before its trace begins."""
    loaded = ("__init__.py", "adapter.py", "errors.py", "fingerprint.py", "plugins.py", "jobs/slot.py")
    return of_files([*(_PACKAGE / name for name in loaded), *(_PACKAGE / "worker").glob("*.py")])


@dataclass(frozen=True, eq=False)
class Provenance:
    python: str
    processor: str
    #: None if the job ran no Java.
    java: str | None
    #: What provided each import name that the job asked for; nothing, for those that were absent.
    modules: dict[str, list[str]]
    #: The contents of each local file. Paths are relative, so that a copy of a project is judged on its own files.
    files: dict[str, str]

    @classmethod
    def traced(cls, outcome: Outcome, adapter: AdapterSpec, environment: Environment) -> "Provenance":
        found: dict[str, dict[str, str]] = {"module": {}, "file": {}, "written": {}, "program": {}}
        for kind, name, content in map(json.loads, outcome.trace.split("\n")[:-1]):
            found[kind].setdefault(name, content)
        sources = Sources(adapter)
        opened = {path: content for path, content in found["file"].items() if path not in found["written"]}
        # A child Python is not traced. So all that the local code names counts, and after a subprocess every package.
        scripts = (Path(path) for path in opened if path.endswith(".py") and not Path(path).is_relative_to(_PACKAGE))
        named_files, named = imports.closure(scripts, sources.folder, environment.providers)
        unseen = any(name.startswith("python") for name in found["program"])
        names = sorted({*found["module"], *named, *(environment.providers if unseen else ())})
        modules = {name: environment.providers.get(name, []) for name in names}
        opened |= {str(path): content_of(path) for path in sorted(named_files) if str(path) not in opened}
        read = {sources.name(path): content for path, content in opened.items()}
        java = environment.java if "java" in {*outcome.report.programs, *found["program"]} else None
        return cls(environment.python, environment.processor, java, modules, dict(sources.providing(modules)) | read)

    def change_in(self, environment: Environment) -> str | None:
        """Names something installed that is not as the job had it."""
        pairs = [
            ("the Python version", self.python, environment.python),
            ("the processor", self.processor, environment.processor),
            ("the Java version", self.java, None if self.java is None else environment.java),
            *((f"the package {name}", had, environment.providers.get(name, [])) for name, had in self.modules.items()),
        ]
        return next((what for what, then, now in pairs if then != now), None)

    def summary(self) -> dict[str, Any]:
        """For `run.json`."""
        packages = (one.partition("#")[0].split("==") for each in self.modules.values() for one in each)
        return {
            "python": self.python,
            "processor": self.processor,
            "java": self.java,
            "packages": dict(sorted(packages)),
            # A path that leaves the adapter's folder may pass through a home folder's name.
            "files": {
                f"../{Path(name).name}" if name.startswith("..") else name: content
                for name, content in self.files.items()
                if content
            },
        }


class Sources:
    """An adapter's local files. Each is read once, so this stays the state in which a run began."""

    def __init__(self, adapter: AdapterSpec) -> None:
        self.folder = adapter.file.parent if adapter.file else Path.cwd()
        self._contents = {self.name(adapter.target): adapter.source} if adapter.file else {}

    def change_since(self, job: Provenance) -> str | None:
        """Names a file that is not as the job had it, or that provides a module which the job looked for in vain."""
        then = {name: "" for name, _ in self.providing(job.modules)} | job.files
        return next((name for name, content in then.items() if content != self._content(name)), None)

    def providing(self, modules: Mapping[str, list[str]]) -> Iterator[tuple[str, str]]:
        """The name and content of the files beside the adapter that are named like a module that no package has."""
        for module in (module for module, packages in modules.items() if not packages):
            for name in (f"{module}.py", f"{module}/__init__.py"):
                if content := self._content(name):
                    yield name, content

    def name(self, path: str) -> str:
        for prefix, home in _HOMES.items():
            if Path(path).is_relative_to(home):
                return f"{prefix}:{Path(path).relative_to(home)}"
        return os.path.relpath(path, self.folder)

    def _content(self, name: str) -> str:
        if name not in self._contents:
            prefix, _, rest = name.partition(":")
            self._contents[name] = content_of(_HOMES[prefix] / rest if prefix in _HOMES else self.folder / name)
        return self._contents[name]
