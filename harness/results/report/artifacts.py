"""Shortens and anonymises jobs' logs and descriptions for the report."""

import contextlib
import getpass
import json
import re
from collections.abc import Mapping
from typing import Any

from harness.privacy import without_paths
from harness.results.store.job_folder import JobFolder

_LOG_LINES, _LOG_CHARACTERS = 30, 4000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def log_end(job: JobFolder) -> str | None:
    """The last lines of a job's log, or None if it is absent."""
    try:
        text = job.log_path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    # Paths go before the cut, which could leave half of one that no longer looks like a path.
    lines = anonymous(_TERMINAL_CODES.sub("", "\n".join(text.rstrip().splitlines()[-_LOG_LINES:])))
    return lines[-_LOG_CHARACTERS:]


def described(description: Mapping[str, Any]) -> dict[str, str]:
    """Each entry of a description that is not empty, as a short text. Trials are only counted."""
    trials = {"trials": len(found) or ""} if isinstance(found := description.get("trials"), list) else {}
    return {name: text for name, value in {**description, **trials}.items() if (text := short(value))}


def short(value: Any) -> str:
    """A JSON value as an anonymous text of limited length."""
    if isinstance(value, list):
        text = ", ".join(map(short, value))
    else:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else "" if value is None else str(value)
    text = anonymous(text)
    return text if len(text) <= 600 else f"{text[:600]}…"


def anonymous(text: str) -> str:
    """The text without folders and without the user's name, which frameworks also print outside any path."""
    text = without_paths(text)
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        text = re.sub(rf"(?<![^\W_]){re.escape(getpass.getuser())}(?![^\W_])", "[user]", text)
    return text
