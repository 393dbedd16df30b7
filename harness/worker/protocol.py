"""What the harness and a warden tell each other, as lines of JSON."""

from dataclasses import dataclass, field
from typing import Any

#: A job's phases in order, each with the words for it in a message.
PHASES = {
    "import": "the import",
    "start": "start()",
    "read": "reading the training rows",
    "fit": "fit()",
    "wait": "reading the test rows",
    "predict": "predict_proba()",
    "finish": "describe() or stop()",
}

#: Every process of a job inherits this variable, which names its scratch folder.
MARKER = "HARNESS_SCRATCH"


@dataclass(frozen=True)
class Order:
    """One job, for a warden."""

    #: Holds the job's inputs and outputs.
    folder: str
    #: A file's path, or an entry point's `module:Class`.
    target: str
    #: A Python literal, which keeps tuples and numeric keys as the user wrote them.
    parameters: str
    budget: float
    seed: int
    cores: int
    memory_mb: int
    #: The seconds that each phase may take.
    deadlines: dict[str, float]
    #: Only builds the adapter and asks whether it can run.
    probe: bool = False


@dataclass
class Report:
    """How a job ended. Besides the statuses of a result, a probe can give "refused": the user must mend something."""

    status: str = "ok"
    message: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    peak_memory_mb: float = 0.0
    description: dict[str, Any] = field(default_factory=dict)
    #: The names of the programs seen in the job's process tree.
    programs: list[str] = field(default_factory=list)
    #: The share of the time of the job's cores that went to other programs.
    others_cpu: float = 0.0
    #: Whether the platform could hold the job to its cores.
    pinned: bool = False
