"""Mistakes that the user can mend, and an interruption."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class UserError(Exception):
    """Names a cause and its remedy. The command line prints it without a traceback and exits with 2."""


class CannotTell(UserError):
    """A comparison lacks a run that it needs. The command line exits with 3."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `run` holds every job that had finished."""

    def __init__(self, run: Any) -> None:
        self.run = run


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Puts the subject, such as a dataset's name, before the message of any `UserError` in the block."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{subject}: {error}") from error.__cause__


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The refusal of a misspelt name, with the nearest match."""
    choices = sorted(known)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return UserError(f"Unknown {kind} {name!r}.{hint} Choices: {listed or 'none'}.")
