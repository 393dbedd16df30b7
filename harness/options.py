"""Options are declared once, as annotated fields of a dataclass. The command line, TOML files and Python share them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from harness.errors import UserError

T = TypeVar("T")
#: The default for a difference that is too small to matter.
MARGIN = 0.002


@dataclass(frozen=True)
class Option:
    #: What `--help` calls its value, or "" for a switch.
    value: str
    help: str
    #: Turns text, or a value from Python or TOML, into the field's value.
    convert: Callable[[Any], Any] = str
    accept: Callable[[Any], bool] = lambda value: True
    #: Completes "--NAME must be" where `convert` raises or `accept` refuses.
    wanted: str = ""
    #: False for one that says how to run and not what, which a run's recorded command leaves out.
    recorded: bool = True

    def read(self, name: str, given: Any) -> Any:
        """The converted value. Raises a `UserError` that names the option."""
        try:
            if self.accept(value := self.convert(given)):
                return value
        except (TypeError, ValueError, OverflowError):
            pass
        raise UserError(f"{flag(name)} must be {self.wanted}, not {given!r}.")


def as_given(given: Any) -> Any:
    return given


def whole(given: Any) -> int:
    return int(str(given))


def count(help: str) -> Option:
    """An option for a number of things."""
    return Option("N", help, whole, lambda number: number >= 1, "a whole number of 1 or more")


def seconds(help: str) -> Option:
    """An option for a length of time."""
    return Option("SECONDS", help, float, lambda length: 0 < length < math.inf, "one number of seconds above 0")


def switch(help: str) -> Option:
    """An option without a value."""
    return Option("", help, as_given, lambda given: isinstance(given, bool), "true or false", recorded=False)


def margin(default: object = MARGIN) -> Option:
    """The option for a difference that is too small to matter."""
    help = f"a difference too small to matter; of an error or a cost, as a share of it ({default})"
    return Option("SIZE", help, float, lambda size: 0 <= size < math.inf, "0 or more")


def flag(name: str) -> str:
    """A field's name as it is typed on the command line."""
    return f"--{name.replace('_', '-')}"


def declared(*groups: Any) -> dict[str, Option]:
    """The options of these dataclasses, by name."""
    return {field.name: field.type.__metadata__[0] for group in groups for field in fields(group)}  # type: ignore[union-attr]


def read(group: type[T], given: Mapping[str, Any]) -> T:
    """An instance of the dataclass with those of the given options that are its own."""
    return group(**{name: one.read(name, given[name]) for name, one in declared(group).items() if name in given})
