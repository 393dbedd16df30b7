"""Notes which of the repository's files a run uses. Any revision that has those files as they were finds the run."""

import os
from collections.abc import Iterable
from pathlib import Path

from harness.cache.adapter_spec import AdapterSpec
from harness.cache.contents import ABSENT, FOLDER
from harness.cache.environment import Interpreter
from harness.cache.provenance import Provenance
from harness.locations import PACKAGE
from harness.privacy import public_text
from harness.results.store.revisions import GitState
from harness.running.suite import Suite


class Usage:
    def __init__(self, suite: Suite) -> None:
        #: None outside a repository.
        self.tree = GitState.working()
        #: The `GitState.state` of each file or folder that is used, apart from those that git ignores.
        self.used: dict[str, str] = {}
        self._copies = {name: one.folder for name, one in Interpreter.current().checkouts().items() if not one.editable}
        self._note(filter(None, [*suite.data, *suite.loaders, *(adapter.file for adapter in suite.adapters)]))
        self._note(file for adapter in suite.adapters if adapter.pickled for file in adapter.pickled.sources)
        built = (build.source_folder for adapter in suite.adapters for build in adapter.builds)
        self._note([PACKAGE, *filter(None, built)], ending="/")

    def names(self, paths: Iterable[Path]) -> list[str]:
        """The names, from the repository's root, of those paths that lie in it."""
        return sorted(name for path in paths if self.tree and (name := self.tree.name(path)))

    def is_dirty(self) -> bool:
        """Whether the code differs from that of the last commit."""
        tree = self.tree
        if tree is None or tree.commit is None:
            return tree is not None
        new = any(name in tree.untracked and name.endswith((".py", ".toml")) for name in self.used)
        return new or tree.code != GitState.at(tree.root, tree.commit).code

    def add(self, adapter: AdapterSpec, job: Provenance) -> None:
        project, own, written = adapter.project, set(job.own), job.written_names()
        for name, state in job.files.items():
            if name.endswith("/"):
                self._note([project.path(name)], ending="/*")
            elif state.startswith(FOLDER):
                self._note([project.path(name)] if name in job.folders and name in own else [], ending="/")
            elif name not in written and (state != ABSENT or name in own):
                self._note([project.path(name)])
        # What `pip install .` copied stands for the folder that it came from.
        self._note([self._copies[name] for name in job.versions() if name in self._copies], ending="/")

    def _note(self, paths: Iterable[Path], ending: str = "") -> None:
        for path in paths:
            if self.tree and (name := self.tree.name(path)) and name + ending not in self.used:
                state = self.tree.state(name + ending)
                # An absent one may be any word that a job passed to a program.
                if state or (not os.path.exists(path) and public_text(name) == name):
                    self.used[name + ending] = state
