"""`leaderboard` and `compare`."""

from harness import api
from harness.errors import UserError
from harness.results.comparison import MARGIN
from harness.results.gate import ExitStatus
from harness.text import notice


def leaderboard(run: str | None = None, format: str = "markdown") -> None:
    found = api.load_run(run)
    notice(f"Run: {found.folder}")
    print(found.leaderboard(format), end="")


def compare(
    a: str,
    b: str | None = None,
    metric: str | None = None,
    margin: str | float = MARGIN,
    format: str = "markdown",
    run_missing: bool = False,
    allow_gaps: bool = False,
) -> int:
    try:
        least = float(margin)
    except ValueError:
        raise UserError(f"--margin must be a number, not {margin!r}.") from None
    comparison = api.compare(a, b, metric, least, run_missing=run_missing)
    print(comparison.render(format), end="")
    if format != "markdown":
        notice(comparison.headline)
        for line in comparison.differences:
            notice(f"Differs: {line}")
    if allow_gaps and comparison.status == ExitStatus.COULD_NOT_TELL:
        notice("Passed all the same, because of --allow-gaps.")
        return ExitStatus.PASSED
    return comparison.status
