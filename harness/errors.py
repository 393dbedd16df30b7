"""Mistakes that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Names a cause and its remedy. The command line prints it without a traceback and exits with 2."""


class CannotTell(UserError):
    """A comparison lacks a run that it needs. The command line exits with 3."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The refusal of a misspelt name, with the nearest match."""
    choices = sorted(known)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(choices[:30]) + (", ..." if len(choices) > 30 else "")
    return UserError(f"Unknown {kind} {name!r}.{hint} Choices: {listed or 'none'}.")
