"""Downloads datasets ahead of a run."""

from typing import Any

from tqdm import tqdm

from harness.data import sources
from harness.data.download import Unavailable, data_folder
from harness.data.sources.defined import DEFAULT_SUITE
from harness.errors import UserError
from harness.running.settings import specs
from harness.text import counted, notice


def fetch(datasets: Any = None) -> dict[str, str]:
    """Gets these datasets or suites, by default those of the default run, so that they can be run offline.

    Returns the reason for each one that could not be had. Repeating the call tries only those.
    """
    asked = [sources.resolve(spec) for spec in specs(datasets or DEFAULT_SUITE)]
    members = [member for source in asked for member in source.members()]
    failures, ready = {}, 0
    with tqdm(members, unit="dataset", leave=False, disable=None) as progress:
        for place, member in enumerate(progress, 1):
            progress.set_description(str(member.given))
            try:
                taken = member.fetch()
                ready += taken
                line = f"{member.given}: {'ready' if taken else 'left out by the filter'}"
            except Unavailable as error:
                line = failures[str(member.given)] = str(error)
            with progress.external_write_mode():
                notice(f"[{place}/{len(members)}] {line}")
    if not ready and not failures:
        raise UserError("No task passes the filter.")
    left = f" {len(failures):,} could not be had: repeat the command to try again." * bool(failures)
    notice(f"{counted(ready, 'dataset')} ready in {data_folder()}.{left}")
    return failures
