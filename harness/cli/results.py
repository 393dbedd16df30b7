"""`leaderboard`, `compare` and `report`."""

from harness import api


def leaderboard(run: str | None = None, format: str = "markdown") -> None:
    print(api.load_run(run).leaderboard(format), end="")
