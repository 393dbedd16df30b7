"""All that a job used or could have used. Its result may be reused only while all of that is unchanged."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.cache.contents import ABSENT, FOLDER
from harness.cache.project import Project
from harness.fingerprint import of_files
from harness.locations import PACKAGE
from harness.privacy import hidden
from harness.results.store.schema import ProvenanceInfo

#: In the place of an import name, for the list of all that are installed.
EVERY_MODULE = "*"
#: The files that feed a worker, or that it loads before its trace begins.
WORKER_FILES = (
    *("__init__", "adapter", "errors", "fingerprint", "locations", "worker/*"),
    *("data/__init__", "data/download", "data/rows", "cache/variables"),
    *("execution/slot", "execution/exchange", "execution/warden_process", "execution/hosts/host"),
)


def code_fingerprint(patterns: Iterable[str]) -> str:
    """A fingerprint of the harness's Python files that match these patterns, which leave out the `.py`."""
    return of_files(path for pattern in patterns for path in PACKAGE.glob(f"{pattern}.py"))


@dataclass(frozen=True, eq=False)
class Provenance:
    """What one job depended on, with the state of each thing: a fingerprint, or "" if it was absent.

    Paths go by their names in the adapter's `Project`.
    """

    python: str
    processor: str
    #: None if the job ran no Java.
    java: str | None
    #: The packages that provided each import name that the job asked for.
    modules: dict[str, list[str]]
    #: The state of the installed files under each of those names.
    packages: dict[str, str]
    variables: dict[str, str]
    #: The state of the file that each command started.
    programs: dict[str, str]
    #: The state of each path that the job read, looked for or named. A name that ends in "/" is a folder's listing.
    files: dict[str, str]
    #: The folders that it could have read without a trace, each with its `Reach`, and the state of their files.
    folders: dict[str, str]
    nearby: dict[str, str]
    #: The absolute paths that it wrote to.
    written: list[str]
    #: The files that its source or parameters name, and that the trace did not see it use.
    named: list[str]
    #: The files and variables that the user's own code or parameters asked for.
    own: list[str]
    #: Where the project was.
    root: str

    def written_names(self) -> set[str]:
        """The paths that the job wrote to, by their names in its project."""
        return {Project(Path(self.root)).name(path) for path in self.written}

    def versions(self) -> dict[str, str]:
        """The version of each package that the job used."""
        return dict(sorted(one.partition("#")[0].split("==") for each in self.modules.values() for one in each))

    def summary(self, pinned: bool) -> ProvenanceInfo:
        """The part of the provenance that `run.json` keeps."""
        variables = {name: state and hidden(state) for name, state in self.variables.items() if name in self.own}
        # A path outside the project may pass through a home folder's name.
        files = {
            name: state
            for name, state in sorted(self.files.items())
            if state != ABSENT and not state.startswith(FOLDER) and not name.startswith("/") and name[-1] != "/"
        }
        return ProvenanceInfo(self.python, self.processor, self.java, self.versions(), variables, files, pinned)
