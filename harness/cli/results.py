"""`leaderboard` and `compare`."""

from harness import api
from harness.errors import UserError
from harness.results.comparison import MARGIN
from harness.text import notice


def leaderboard(run: str | None = None, format: str = "markdown") -> None:
    found = api.load_run(run)
    notice(f"Run: {found.folder}")
    print(found.leaderboard(format), end="")


def compare(
    a: str, b: str | None = None, metric: str | None = None, margin: str | float = MARGIN, format: str = "markdown"
) -> int:
    try:
        least = float(margin)
    except ValueError:
        raise UserError(f"--margin must be a number, not {margin!r}.") from None
    comparison = api.compare(a, b, metric, least)
    print(comparison.render(format), end="")
    if format != "markdown":
        for line in comparison.differences:
            notice(f"Differs: {line}")
    return int(comparison.regressed)
