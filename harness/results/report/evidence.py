"""Reads what a job left in its folder. Git ignores those, so any of it may be absent."""

import contextlib
import getpass
import json
import re
from typing import Any

import numpy as np

from harness.privacy import without_paths
from harness.results.folder import Run
from harness.results.standings import Job

_LOG_LINES, _LOG_CHARACTERS = 30, 4000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def description(run: Run, job: Job) -> dict[str, Any] | None:
    """What the adapter's `describe` returned."""
    try:
        return dict(json.loads((run.folder / "jobs" / job["job"] / "job.json").read_bytes())["report"]["description"])
    except (OSError, ValueError, TypeError, KeyError):
        return None


def predictions(run: Run, job: Job) -> tuple[np.ndarray, np.ndarray] | None:
    """The test rows' class codes, and their probabilities."""
    try:
        y, probabilities = (np.load(run.folder / "jobs" / job["job"] / f"{n}.npy") for n in ("labels", "predictions"))
    except (OSError, ValueError, EOFError):
        return None
    classes = len(run.info["datasets"][job["dataset"]]["classes"])
    return (y, probabilities) if probabilities.shape == (y.size, classes) else None


def log_end(run: Run, job: Job) -> str | None:
    try:
        text = (run.folder / "jobs" / job["job"] / "log.txt").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    # Paths go before the cut, which could leave half of one that no longer looks like a path.
    lines = anonymous(_TERMINAL_CODES.sub("", "\n".join(text.rstrip().splitlines()[-_LOG_LINES:])))
    return lines[-_LOG_CHARACTERS:]


def anonymous(text: str) -> str:
    """Frameworks also print the user's name outside any path, and a home folder's path ends in it."""
    text = without_paths(text)
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        text = re.sub(rf"(?<![^\W_]){re.escape(getpass.getuser())}(?![^\W_])", "[user]", text)
    return text
