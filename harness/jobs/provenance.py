"""What a job really ran with. Its result may be reused only while all of that is unchanged."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from harness.fingerprint import of_files
from harness.jobs.adapters import AdapterSpec
from harness.jobs.environment import Environment, java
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

    def summary(self) -> dict[str, Any]:
        """For `run.json`."""
        packages = (one.partition("#")[0].split("==") for each in self.modules.values() for one in each if "==" in one)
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


class Surroundings:
    """An adapter's packages and files. Each file is read once, so this stays the state in which a run began."""

    def __init__(self, adapter: AdapterSpec, environment: Environment) -> None:
        self._environment = environment
        self._folder = adapter.file.parent if adapter.file else Path.cwd()
        self._contents = {self._name(adapter.target): adapter.source} if adapter.file else {}
        self._providers: dict[str, list[str]] = {}

    def traced(self, trace: str, programs: list[str]) -> Provenance:
        """`trace` is what a job's `Tracer` wrote, and `programs` what its watch saw."""
        found: dict[str, dict[str, str]] = {"module": {}, "file": {}, "written": {}, "program": {}}
        for kind, name, content in map(json.loads, trace.split("\n")[:-1]):
            found[kind].setdefault(name, content)
        # What another Python imports cannot be seen, so then every package counts.
        unseen = any(name.startswith("python") for name in found["program"])
        modules = {*found["module"], *(self._environment.providers if unseen else ())}
        return Provenance(
            python=self._environment.python,
            processor=self._environment.processor,
            java=java() if "java" in {*programs, *found["program"]} else None,
            modules={name: self._provider(name) for name in sorted(modules)},
            files={
                self._name(path): content for path, content in found["file"].items() if path not in found["written"]
            },
        )

    def change_since(self, job: Provenance) -> str | None:
        """Names something that is not as the job had it."""
        pairs = [
            ("the Python version", job.python, self._environment.python),
            ("the processor", job.processor, self._environment.processor),
            *([("the Java version", job.java, java())] if job.java is not None else []),
            *((name, content, self._content(name)) for name, content in job.files.items()),
            *((f"the package {name}", provider, self._provider(name)) for name, provider in job.modules.items()),
        ]
        return next((what for what, then, now in pairs if then != now), None)

    def _name(self, path: str) -> str:
        for prefix, home in _HOMES.items():
            if Path(path).is_relative_to(home):
                return f"{prefix}:{Path(path).relative_to(home)}"
        return os.path.relpath(path, self._folder)

    def _content(self, name: str) -> str:
        if name not in self._contents:
            prefix, _, rest = name.partition(":")
            self._contents[name] = content_of(_HOMES[prefix] / rest if prefix in _HOMES else self._folder / name)
        return self._contents[name]

    def _provider(self, module: str) -> list[str]:
        if module not in self._providers:
            local = (self._folder / f"{module}.py").exists() or (self._folder / module / "__init__.py").exists()
            self._providers[module] = self._environment.providers.get(module, ["local"] if local else [])
        return self._providers[module]
