"""Whether a comparison passes, and what to do if it does not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from math import nan

from harness.results.analysis.verdicts import REGRESSIONS
from harness.text import counted


class ExitStatus(IntEnum):
    PASSED = 0
    REGRESSED = 1
    COULD_NOT_TELL = 3


class Gap(StrEnum):
    """Why a row of the baseline was not compared."""

    MISSING = "missing"
    UNFINISHED = "unfinished"
    DISTURBED = "disturbed"
    PROCESSOR = "timed on another processor"
    OTHER_TERMS = "not comparable"
    ONE_REPEAT = "too short"
    UNSCORED = "without a score"


@dataclass
class ComparedRow:
    """The comparison of one adapter on one dataset at one budget between two runs."""

    dataset: str
    adapter: str
    budget: float
    metric: str
    before: float = nan
    after: float = nan
    difference: float = nan
    #: Half the width of a 95% interval.
    difference_ci: float = nan
    p_value: float = nan
    repeats: int = 0
    verdict: str = ""
    reason: str = ""
    cost: str = ""
    #: Why it was not wholly compared, if the baseline has it.
    gap: str = ""


_REMEDIES = {
    Gap.MISSING: "Restore what is missing, or pass --allow-gaps if it was removed on purpose.",
    Gap.UNFINISHED: "Repeat the run's command, or pass --run-missing.",
    Gap.DISTURBED: "Repeat the run's command on a quiet machine, or pass --run-missing.",
    Gap.PROCESSOR: "Pass --run-missing to make the baseline here.",
    Gap.OTHER_TERMS: "Pass --run-missing to make the baseline with the same options and data.",
    Gap.ONE_REPEAT: "Run both sides with --repeats 2 or more.",
    Gap.UNSCORED: "Mend what keeps the adapter from running, or leave it out.",
}


def exit_status(rows: Sequence[ComparedRow]) -> ExitStatus:
    if any(row.verdict in REGRESSIONS for row in rows):
        return ExitStatus.REGRESSED
    return ExitStatus.COULD_NOT_TELL if any(row.gap for row in rows) else ExitStatus.PASSED


def headline(rows: Sequence[ComparedRow]) -> str:
    """States a comparison's outcome, and what to do about it, in one line."""
    match exit_status(rows):
        case ExitStatus.REGRESSED:
            counts = Counter(row.verdict for row in rows if row.verdict in REGRESSIONS)
            found = ", ".join(f"{counted(count, 'row')} {verdict}" for verdict, count in counts.items())
            return f"Failed: {found}. Mend that, or accept it by making this run the baseline."
        case ExitStatus.COULD_NOT_TELL:
            gap, count = Counter(row.gap for row in rows if row.gap).most_common(1)[0]
            return f"Could not tell: {counted(count, 'row')} {gap}. {_REMEDIES[Gap(gap)]}"
        case _:
            return "Passed: every row of the baseline was compared, and none got worse."
