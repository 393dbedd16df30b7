"""The options that each job runs under. Light enough for `--help` to import."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any

from harness.options import Option, count, whole


def _megabytes(given: Any) -> int:
    match = re.fullmatch(r"([\d.]+) ?([MGT])(I?B)?", str(given).upper())
    if not match:
        raise ValueError
    return int(float(match[1]) * 1024 ** "MGT".index(match[2]))


_GRACE = float, lambda seconds: 0 <= seconds < math.inf, "0 or more seconds"
_SEED = whole, lambda seed: 0 <= seed < 2**32, "a whole number from 0 to 4294967295"
_SIZE = _megabytes, lambda megabytes: megabytes > 0, "a size such as 512M or 8G"


@dataclass(frozen=True)
class JobOptions:
    grace: Annotated[float | None, Option("SECONDS", "past the budget before the kill (10 s or 10%)", *_GRACE)] = None
    seed: Annotated[int, Option("N", "of the splits and the adapters (0)", *_SEED)] = 0
    cores: Annotated[int | None, count("per job (what the machine or container allows)")] = None
    #: In MB.
    memory: Annotated[int | None, Option("SIZE", "per job, such as 512M or 8G (85% of what is allowed)", *_SIZE)] = None
