"""Whether a comparison passes, and what to do if it does not."""

from collections import Counter
from enum import IntEnum, StrEnum

import pandas as pd

from harness.results.verdicts import REGRESSIONS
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


_REMEDIES = {
    Gap.MISSING: "Restore what is missing, or pass --allow-gaps if it was removed on purpose.",
    Gap.UNFINISHED: "Repeat the run's command, or pass --run-missing.",
    Gap.DISTURBED: "Repeat the run's command on a quiet machine, or pass --run-missing.",
    Gap.PROCESSOR: "Pass --run-missing to make the baseline here.",
    Gap.OTHER_TERMS: "Pass --run-missing to make the baseline with the same options and data.",
    Gap.ONE_REPEAT: "Run both sides with --repeats 2 or more.",
    Gap.UNSCORED: "Mend what keeps the adapter from running, or leave it out.",
}


def exit_status(rows: pd.DataFrame) -> ExitStatus:
    if rows["verdict"].isin(REGRESSIONS).any():
        return ExitStatus.REGRESSED
    return ExitStatus.COULD_NOT_TELL if (rows["gap"] != "").any() else ExitStatus.PASSED


def headline(rows: pd.DataFrame) -> str:
    """One line: the outcome, and what to do about it."""
    match exit_status(rows):
        case ExitStatus.REGRESSED:
            counts = Counter(rows["verdict"][rows["verdict"].isin(REGRESSIONS)])
            found = ", ".join(f"{counted(count, 'row')} {verdict}" for verdict, count in counts.items())
            return f"Failed: {found}. Mend that, or accept it by making this run the baseline."
        case ExitStatus.COULD_NOT_TELL:
            gap, count = Counter(rows["gap"][rows["gap"] != ""]).most_common(1)[0]
            return f"Could not tell: {counted(count, 'row')} {gap}. {_REMEDIES[Gap(gap)]}"
        case _:
            return "Passed: every row of the baseline was compared, and none got worse."
