"""Counts, durations, commands and columns' names as the user sees them."""

import shlex
import shutil
import sys
from collections.abc import Collection, Sequence
from pathlib import Path


def counted(number: int, noun: str) -> str:
    """A number with its noun, as in "1 row" and "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 120 else f"{minutes // 60} h {minutes % 60} min"


def command(*arguments: object) -> str:
    """A command of the harness that can be pasted into the shell which started this one."""
    found = shutil.which("python")
    python = "python" if found and Path(found).parent == Path(sys.executable).parent else sys.executable
    return shlex.join([python, "-m", "harness", *map(str, arguments)])


def id_column_names(names: Sequence[str], taken: Collection[str]) -> list[str]:
    """The names of a user's id columns beside the harness's own. One that is `taken` gets `input_` until it is free."""
    used, chosen = {*names, *taken}, []
    for name in names:
        if name in taken:
            while name in used:
                name = f"input_{name}"
            used.add(name)
        chosen.append(name)
    return chosen


def notice(message: str) -> None:
    """Prints to standard error, since standard output is for tables alone."""
    print(message, file=sys.stderr, flush=True)
