"""A run's options, checked. They come as text from the command line, and as values from Python or a TOML file."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import UserError, unknown


@dataclass(frozen=True)
class Settings:
    budget: tuple[float, ...] = (240.0,)
    grace: float | None = None
    repeats: int = 5
    seed: int = 0
    test_size: float = 0.2
    split: str = "grouped"
    cores: int | None = None
    #: In MB.
    memory: int | None = None
    jobs: int = 1
    out: Path | None = None
    fresh: bool = False
    retry_failed: bool = False
    dry_run: bool = False

    @classmethod
    def read(cls, options: Mapping[str, Any]) -> "Settings":
        values = {}
        for name, given in options.items():
            if name not in _RULES:
                raise unknown("option", name, _RULES)
            convert, accept, wanted = _RULES[name]
            try:
                values[name] = convert(given)
                if not accept(values[name]):
                    raise ValueError
            except (TypeError, ValueError, OverflowError):
                raise UserError(f"--{name.replace('_', '-')} must be {wanted}, not {given!r}.") from None
        return cls(**values)

    def grace_for(self, budget: float) -> float:
        return max(10.0, budget / 10) if self.grace is None else self.grace


def one_budget(given: Any) -> float:
    budgets = Settings.read({"budget": given}).budget
    if len(budgets) > 1:
        raise UserError("This command takes one --budget, not a list.")
    return budgets[0]


def _budgets(given: Any) -> tuple[float, ...]:
    parts = given if isinstance(given, list | tuple) else str(given).split(",")
    return tuple(sorted({float(part) for part in parts}))


def _whole(given: Any) -> int:
    return int(str(given))


def _megabytes(given: Any) -> int:
    match = re.fullmatch(r"([\d.]+) ?([MGT])(I?B)?", str(given).upper())
    if not match:
        raise ValueError
    return int(float(match[1]) * 1024 ** "MGT".index(match[2]))


_COUNT = (_whole, lambda count: count >= 1, "a whole number of 1 or more")
_SWITCH = (lambda given: given, lambda given: isinstance(given, bool), "true or false")
_RULES: dict[str, tuple[Callable[[Any], Any], Callable[[Any], bool], str]] = {
    "budget": (_budgets, lambda each: bool(each) and all(0 < one < math.inf for one in each), "seconds above 0"),
    "grace": (float, lambda seconds: 0 <= seconds < math.inf, "0 or more seconds"),
    "repeats": _COUNT,
    "seed": (_whole, lambda seed: 0 <= seed < 2**32, "a whole number from 0 to 4294967295"),
    "test_size": (float, lambda share: 0 < share < 1, "a share between 0 and 1"),
    "split": (str, lambda kind: kind in ("grouped", "random"), "grouped or random"),
    "cores": _COUNT,
    "memory": (_megabytes, lambda megabytes: megabytes > 0, "a size such as 512M or 8G"),
    "jobs": _COUNT,
    "out": (lambda given: Path(given).expanduser(), lambda path: not path.is_file(), "a folder"),
    "fresh": _SWITCH,
    "retry_failed": _SWITCH,
    "dry_run": _SWITCH,
}
NAMES = tuple(field.name for field in dataclasses.fields(Settings))
