"""What a row of a leaderboard ran with, and so which rows may be judged against each other."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Terms:
    """A row's budget and hardware. Only rows with equal terms get a verdict against each other.

    A budget or a number of cores of 0, and a processor of "", are not known.
    """

    budget: float
    cores: int
    processor: str
    #: Where one of the three is not known, the imported file's fingerprint: its rows equal only each other.
    publication: str = ""
    #: The name of the run that the row comes from, and that run's source if it was imported.
    run: str = field(default="", compare=False)
    source: str = field(default="", compare=False)
