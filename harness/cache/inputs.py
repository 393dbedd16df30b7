"""What an adapter's job would find on this machine now, and how that differs from what a finished job found."""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness.cache import contents, variables
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.contents import ABSENT, UNSTEADY
from harness.cache.environment import Environment, Interpreter
from harness.cache.packages import PackageFiles
from harness.cache.project import FURTHER_FILES, LEFT_OUT, MOST_FILES, Project, is_system
from harness.cache.provenance import EVERY_MODULE, Provenance
from harness.fingerprint import fingerprint


@dataclass(frozen=True, eq=False)
class Inputs:
    adapter: AdapterSpec
    project: Project
    interpreter: Interpreter
    #: As the command found it.
    environment: Environment
    packages: PackageFiles

    def changes(self, jobs: Sequence[Provenance], written: Collection[str]) -> list[str | None]:
        """For each job, why its result no longer holds, or None if it does.

        The paths that any adapter's jobs have `written` count only where a job read them or names them.
        """
        files = _FileStates(self.project, written, own_outputs=[path for job in jobs for path in job.written])
        packages = self.package_states({name for job in jobs for name in job.packages})
        return [next(self._changes(job, files, packages), None) for job in jobs]

    def installed_change(self, job: Provenance, now: Environment) -> str | None:
        """Names the Python, processor, Java or package that differs between the job and `now`, if any."""
        pairs = [
            ("the Python version", job.python, now.python),
            ("the processor", job.processor, now.processor),
            ("the Java version", job.java, None if job.java is None else now.java),
            *((f"the package {name}", had, now.providers.get(name, [])) for name, had in job.modules.items()),
        ]
        return next((what for what, then, today in pairs if then != today), None)

    def package_states(self, names: Iterable[str]) -> dict[str, str]:
        states = self.packages.states(names, self.project)
        if EVERY_MODULE in states:
            states[EVERY_MODULE] = fingerprint(sorted(self.environment.providers))
        return states

    def program_state(self, command: str) -> str:
        """The state of the file that a command starts. The job's own Python is left out, since its version counts."""
        found = shutil.which(command)
        return contents.state(Path(found)) if found and command != self.interpreter.executable else ABSENT

    def _changes(self, job: Provenance, files: "_FileStates", packages: Mapping[str, str]) -> Iterator[str]:
        if change := self.installed_change(job, self.environment):
            yield f"{change} changed"
        for name, then in job.packages.items():
            what = "the set of packages" if name == EVERY_MODULE else f"the package {name}"
            yield from _change(what, then, packages[name])
        now = variables.states(job.variables)
        for name in job.variables | now:
            yield from _change(f"the variable {name}", job.variables.get(name, ABSENT), now.get(name, ABSENT))
        for name, then in job.programs.items():
            yield from _change(f"the program {name}", then, self.program_state(name))
        for name, then in job.files.items():
            # The adapter's own file is in the job's key.
            if name != self.adapter.location and not (name in job.named and files.is_left_out(name)):
                yield from _change(_file_words(name), then, files.state(name))
                if name in job.own and name.startswith("/") and job.root != str(self.project.root):
                    # The job may have reached it from its own folder, and would reach another file from this one.
                    twin = os.path.normpath(self.project.root / os.path.relpath(name, job.root))
                    yield from _change(twin, then, files.state(twin) or then)
        yield from files.nearby_changes(job, job.folders)


def unlike_here(job: Provenance, adapter: AdapterSpec, project: Project) -> str | None:
    """Names a file or variable of the user's that a job on another machine did not find as it is on this one.

    What only that machine has is no fault: data may well lie on the cluster alone.
    """
    files, own = _FileStates(project), set(job.own)
    written = job.written_names()
    for name, there in job.files.items():
        # The system's files, and the hidden ones in a home folder, belong to a machine.
        private = name in own or name.rstrip("/") in own or not (is_system(name) or "/." in name)
        if name != adapter.location and name not in written and there != UNSTEADY and (private or name[0] != "/"):
            here = files.state(name)
            unsent = name in job.named and files.is_left_out(name)
            if here not in (there, ABSENT) and not unsent and (name in own or not here.startswith(contents.FOLDER)):
                return _file_words(name)
    for name, reach in job.folders.items():
        named = name in own and name[0] == "/"
        if named and project.path(name).is_dir() and any(files.nearby_changes(job, {name: reach})):
            return f"the folder {name}"
    for name, here in variables.states(own & job.variables.keys() - {"HOME"}).items():
        if name in own and not variables.is_session(name) and here not in (job.variables[name], ABSENT):
            return f"the variable {name}"
    return None


class _FileStates:
    """The current states of a project's files, each looked up only once."""

    def __init__(self, project: Project, written: Collection[str] = (), own_outputs: Collection[str] = ()) -> None:
        self.state: Callable[[str], str] = cache(
            lambda name: (contents.listing if name.endswith("/") else contents.state)(project.path(name))
        )
        self._nearby = cache(lambda name, reach: project.without(written).nearby({name: reach}))
        self._project = project.without(own_outputs)

    def is_left_out(self, name: str) -> bool:
        """Whether a file is a dataset or this adapter's output. A source file that an adapter names always counts."""
        return str(self._project.path(name)) in self._project.left_out and not name.endswith(".py")

    def nearby_changes(self, job: Provenance, folders: Mapping[str, str]) -> Iterator[str]:
        now = {name: state for folder in folders.items() for name, state in self._nearby(*folder).items()}
        prefixes = tuple("" if name == "." else f"{name}/" for name in folders)
        for name in (name for name in job.nearby | now if name.startswith(prefixes)):
            then, today = job.nearby.get(name, ABSENT), now.get(name, ABSENT)
            if name.endswith(FURTHER_FILES):
                folder = name.removesuffix(FURTHER_FILES) or "its project"
                if today == UNSTEADY:
                    yield f"{folder} has over {MOST_FILES:,} files, too many to show that none has changed"
                yield from _change(f"one of the many files in {folder}", then, today)
            elif LEFT_OUT not in (then, today):
                yield from _change(f"{name}, which it may have read,", then, today)


def _file_words(name: str) -> str:
    return f"the listing of {name}" if name.endswith("/") else name


def _change(what: str, then: str, now: str) -> Iterator[str]:
    if then == UNSTEADY:
        yield f"{what} changed while its job ran (a job's own files belong in context.workdir)"
    elif then != now:
        yield f"{what} {'is new' if then == ABSENT else 'is gone' if now == ABSENT else 'changed'}"
