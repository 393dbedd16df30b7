"""Turns a job's trace into its provenance, and widens it to what the job could have read without a trace."""

import os
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.cache import contents, variables
from harness.cache.contents import ABSENT, UNSTEADY
from harness.cache.inputs import Inputs
from harness.cache.mentions import Mentions, as_absolute, parameter_paths
from harness.cache.project import LEFT_OUT, Reach, is_system
from harness.cache.provenance import EVERY_MODULE, Provenance
from harness.fingerprint import signature
from harness.worker.protocol import EVERY_VARIABLE, Access

_WRITES = ("replaced", "changed")


class Recording:
    """Records one job's provenance. It is made just before the job begins, to note the files as they were.

    The shipped adapters are known to read nothing that the trace misses, so only others get the wider net.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._adapter, self._project = inputs, inputs.adapter, inputs.project
        self._untrusted = not self._adapter.shipped
        self._beside = self._adapter.folder or self._project.root
        paths = parameter_paths(self._adapter.parameters, (self._beside, self._project.root, Path.cwd()))
        # An absolute path keeps its name, since it means the same file in a copy of the project.
        self._named = {str(path) if absolute else self._project.relative(path): path for path, absolute in paths}
        self._folders = {".": Reach.DATA} if self._untrusted else {}
        self._folders |= {name: Reach.ALL for name, path in self._named.items() if os.path.isdir(path)}
        self._folders |= dict.fromkeys(self._folders_of_object(), Reach.DATA)
        self._before = self._project.nearby(self._folders)
        self._began = time.time()

    def provenance(self, trace: Sequence[Access], children: Sequence[str]) -> Provenance:
        """The finished job's provenance. `children` names the programs that were seen below the job."""
        inputs, project, environment = self._inputs, self._project, self._inputs.environment
        accesses: dict[str, list[Access]] = defaultdict(list)
        for access in trace:
            accesses[access.kind].append(access)
        paths = _by_path(trace)
        written = {path for path, own in paths.items() if _writes(own) and not os.path.isdir(path)}
        programs = {*children, *(Path(access.name).name for access in accesses["program"])}
        # Which modules another Python imports is unknown, and any program that the user's code starts may start one.
        hidden_python = self._untrusted and (
            any(name.startswith("python") for name in programs) or any(access.own for access in accesses["program"])
        )

        mentions = self._mentions(paths)
        modules = {access.name for access in trace if access.kind.startswith("module")} | mentions.modules
        if hidden_python:
            # Another adapter counts only if the source has its name, as in `python -c "import base"`.
            words = set(re.findall(r"\w+", " ".join(mentions.texts)))
            left_out = map(Path, project.left_out)
            mentions.sources |= {path for path in left_out if path.suffix == ".py" and path.stem in words}
            modules |= {EVERY_MODULE, *environment.providers, *inputs.packages.names()}
        own_variables, names = self._variables(accesses["variable"], mentions, bool(programs))

        named = {name: path for name, path in self._named_paths(mentions, own_variables) if str(path) not in written}
        traced = dict(self._traced(paths))
        files = {name: self._state_since_start(path) for name, path in named.items()} | traced
        if self._adapter.file:
            # On a cluster the file may lie elsewhere in the project.
            files[self._adapter.location] = files.pop(project.name(self._adapter.file), UNSTEADY)
        folders = self._folders | dict(self._further_folders(accesses, modules, hidden_python))
        nearby = project.without(written).nearby(folders, since=self._began)
        nearby |= {name: state for name, state in self._before.items() if nearby.get(name) != LEFT_OUT}
        own_files = {project.name(path) for path, own in paths.items() if any(access.own for access in own)}
        return Provenance(
            python=environment.python,
            processor=environment.processor,
            java=environment.java if "java" in programs else None,
            modules={name: environment.providers.get(name, []) for name in sorted(modules)},
            packages=inputs.package_states(sorted(modules)),
            variables=variables.states(names),
            programs={one.name: inputs.program_state(one.name) for one in accesses["program"] if self._untrusted},
            files=files,
            folders=dict(folders),
            nearby=nearby,
            written=sorted(written),
            named=sorted(named.keys() - traced.keys()),
            own=sorted({*named, *(own_files if self._untrusted else ()), *own_variables}),
            root=str(project.root),
        )

    def _folders_of_object(self) -> Iterator[str]:
        """The folders outside the project that an object's strings name, such as that of a Parquet dataset."""
        texts = [text for text in self._adapter.pickled.texts if "/" in text] if self._adapter.pickled else []
        root = self._project.root
        for path, _ in parameter_paths({"texts": texts}, [self._beside]):
            apart = not (path.is_relative_to(root) or root.is_relative_to(path) or is_system(str(path)))
            if apart and os.path.isdir(path) and path != Path(tempfile.gettempdir()):
                yield str(path)

    def _variables(self, read: list[Access], mentions: Mentions, has_children: bool) -> tuple[set[str], set[str]]:
        """The names of the variables that the user's own code read, and those of all that count for reuse."""
        own = {access.name for access in read if access.own and self._untrusted}
        names = {access.name for access in read} | mentions.variables() | ({EVERY_VARIABLE} if has_children else set())
        names = own | {name for name in names if not variables.is_session(name)}
        return own, names if self._untrusted else names - {EVERY_VARIABLE}

    def _mentions(self, paths: dict[str, list[Access]]) -> Mentions:
        """The names found in the project's Python files that the job loaded or passed on, and in its object."""
        used = (path for path, own in paths.items() if any(access.kind in ("read", "passed") for access in own))
        sources = [Path(path) for path in used if path.endswith(".py") and self._is_users(path)]
        found = Mentions.of(sources if self._untrusted else [], self._beside, self._inputs.environment.providers)
        if pickled := self._adapter.pickled:
            found.texts |= pickled.texts
            found.modules |= pickled.modules
        return found

    def _is_users(self, path: str) -> bool:
        in_project = self._project.name(path) == self._project.relative(path) != path
        return in_project or (Path(path).parent == self._beside)

    def _named_paths(self, mentions: Mentions, own_variables: set[str]) -> Iterator[tuple[str, Path]]:
        """The paths in parameters, in the variables that the adapter reads, and in its source."""
        yield from self._named.items()
        values = {path for name in own_variables if (path := as_absolute(os.environ.get(name, "")))}
        yield from ((str(path), path) for path in values if os.path.isfile(path))
        yield from ((self._project.name(path), path) for path in mentions.sources)
        bases = {self._beside, self._project.root, self._project.root.parent, Path.home(), *values}
        for path in mentions.files(bases):
            yield str(path) if str(path) in mentions.texts else self._project.name(path), path

    def _state_since_start(self, path: Path) -> str:
        state = contents.state(path)
        return UNSTEADY if os.path.isfile(path) and path.stat().st_ctime > self._began else state

    def _traced(self, paths: dict[str, list[Access]]) -> Iterator[tuple[str, str]]:
        """The name of each path that was an input of the job, with the state in which the job found it."""
        for text, accesses in paths.items():
            path, name, kinds = Path(text), self._project.name(text), [access.kind for access in accesses]
            first, now = accesses[0], signature(text)
            own = self._untrusted and any(access.own for access in accesses)
            only_sought = set(kinds) == {"sought"} and not own
            if only_sought and (is_system(text) or (os.path.isdir(path) and not os.path.islink(path))):
                # Packages look around the system, as for its libraries. An update of it should not rerun everything.
                continue
            if _writes(accesses) and not first.signature and not now:
                continue  # A temporary file or folder.
            if "listed" in kinds:
                steady = accesses[kinds.index("listed")].signature == now
                yield f"{name}/", contents.listing(path) if steady else UNSTEADY
            elif "replaced" in kinds and ("read" not in kinds[: kinds.index("replaced")] or not first.signature):
                # Its own product. But had the file been there when the job looked for it, it might have been read.
                if first.kind in ("sought", "read") and not first.signature:
                    yield name, contents.state(path)
            elif "read" in kinds or "changed" not in kinds:
                found = accesses[kinds.index("read")].signature if "read" in kinds else first.signature
                if not found:
                    if first.kind != "passed" or (first.own and path.suffix):
                        yield name, UNSTEADY if now else ABSENT
                elif not os.path.isdir(path):
                    # Compiled code may have written it just before, as `torch.save` does.
                    yield name, self._state_since_start(path) if found == now else UNSTEADY
                elif os.path.islink(path) or not self._beside.is_relative_to(path):
                    yield name, contents.state(path)

    def _further_folders(
        self, accesses: dict[str, list[Access]], modules: set[str], hidden_python: bool
    ) -> Iterator[tuple[str, Reach]]:
        """The folders of editable packages, those passed to a program, and all where a hidden Python finds modules."""
        folders = {
            path.parent: Reach.CODE
            for path in (Path(access.name) for access in accesses["read"] if access.name.endswith("/__init__.py"))
            if path.parent.name in modules and path.parent.parent.name not in modules
        }
        if self._untrusted:
            passed = (Path(access.name) for access in accesses["passed"] if access.own)
            folders |= {path: Reach.ALL for path in passed if os.path.isdir(path)}
        for folder, reach in folders.items():
            # The folder of the adapter itself holds other adapters too.
            if not self._beside.is_relative_to(folder):
                yield self._project.relative(folder), reach
        if hidden_python:
            for folder in (self._project.root, *self._inputs.interpreter.source_folders()):
                if (name := self._project.relative(folder)) not in self._named:
                    yield name, Reach.CODE


def _writes(accesses: Sequence[Access]) -> bool:
    return any(access.kind in _WRITES for access in accesses)


def _by_path(trace: Sequence[Access]) -> dict[str, list[Access]]:
    paths = defaultdict(list)
    for access in trace:
        if access.kind in ("read", "listed", "sought", "passed", *_WRITES):
            paths[access.name].append(access)
    return paths
