"""The options of a run as they were typed, so that `compare --run-missing` can give them to another."""

import contextlib
import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from harness import files
from harness.errors import CannotTell
from harness.results.folder import Run

#: It may hold secrets, so it lies where git ignores it.
_FILE = Path("jobs", ".invocation.json")


@dataclass(frozen=True)
class Invocation:
    #: By their names on the command line, without the dashes.
    options: dict[str, str]
    #: The working folder, relative to the repository's root.
    folder: str = "."
    #: False if a table came from Python's memory.
    repeatable: bool = True

    @classmethod
    def of(cls, run: Run) -> "Invocation":
        """A fresh clone has only the recorded command, in which secrets and absolute paths are cut out."""
        words = shlex.split(run.info["command"])[4:]
        found = cls({name.removeprefix("--"): value for name, value in zip(words[::2], words[1::2], strict=False)})
        with contextlib.suppress(OSError):
            found = cls(**json.loads((run.folder / _FILE).read_bytes()))
        if not found.repeatable:
            raise CannotTell(f"{run.folder} was made from a DataFrame. Save that as a file, and run on the file.")
        # These decide whether two runs can be compared, and may have come from a default or a `--config` file.
        settings = run.info["settings"]
        terms = {
            name.replace("_", "-"): str(settings[name]) for name in ("cores", "repeats", "seed", "test_size", "split")
        }
        return cls(found.options | terms | {"budget": ",".join(map(str, settings["budget"]))}, found.folder)

    def save(self, run_folder: Path) -> None:
        files.write(run_folder / _FILE, json.dumps(asdict(self)))
        (run_folder / _FILE).chmod(0o600)
