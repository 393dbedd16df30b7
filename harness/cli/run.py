"""`run`."""

from typing import Any

from harness import api
from harness.jobs.runner import Interrupted
from harness.text import notice


def run(**options: Any) -> int:
    try:
        result = api.run(**options)
    except Interrupted as interruption:
        print(interruption.run.leaderboard(), end="")
        notice(f"Interrupted. Finished jobs are kept in {interruption.run.folder}, and the same command runs the rest.")
        raise
    if result.scores.empty:  # Only a dry run has no rows.
        return 0
    print(result.leaderboard(), end="")
    notice(f"Results are in {result.folder}")
    return 0 if (result.scores["status"] == "ok").any() else 1
