"""What the harness and a warden tell each other, as lines of JSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

#: A job's phases in order, each with the words for it in a message.
PHASES = {
    "import": "the import",
    "start": "start()",
    "read": "reading the training rows",
    "fit": "fit()",
    "save": "saving the model",
    "load": "loading the model",
    "wait": "reading the test rows",
    "predict": "the prediction",
    "finish": "describe() or stop()",
}

#: Every process of a job inherits this variable, which names its scratch folder.
MARKER = "HARNESS_SCRATCH"
#: What the test rows are called in a job's folder, where they appear once `fit` has returned.
TEST_ROWS = "test"
#: What a job leaves in its scratch folder.
PREDICTIONS, LOG = "predictions.npy", "log.txt"
#: The name in the `Access` of a job that went through all environment variables.
EVERY_VARIABLE = "*"


class Access(NamedTuple):
    """One thing that a job used."""

    #: "module", "module changed" (it wrote into that package), "variable" or "program". For a path: "read", "listed",
    #: "sought" (asked whether it exists), "passed" (to a program), "replaced" or "changed".
    kind: str
    name: str
    #: Of a path, at that moment. See `harness.fingerprint.signature`.
    signature: str = ""
    #: Whether the user's own code asked, and not an installed package.
    own: bool = False


@dataclass(frozen=True)
class JobRequest:
    """Asks a warden to run one job."""

    #: Holds the job's inputs and outputs.
    folder: str
    #: A file's path, or an entry point's `module:Class`.
    target: str
    #: A Python literal, which keeps tuples and numeric keys as the user wrote them.
    parameters: str
    budget: float
    seed: int
    #: The numbers of the cores that it runs on.
    cores: list[int]
    memory_mb: int
    #: The seconds that each phase may take.
    deadlines: dict[str, float]
    #: Only builds the adapter and asks whether it can run.
    probe: bool = False
    #: A folder to save the fitted model in.
    save: str = ""
    #: A saved model's folder. The model is loaded, in the place of building and fitting an adapter.
    load: str = ""
    #: Whether further rows may follow each prediction.
    rounds: bool = False


@dataclass
class JobStatus:
    """How a job ended. Besides the statuses of a result, a probe can give "refused": the user must mend something."""

    status: str = "ok"
    #: Fit for a committed file: it never quotes an exception, whose text may hold a row of the data.
    message: str = ""
    #: The message with the exception's text, for the terminal. Empty if the message says it all.
    detail: str = ""
    #: What happened to the job from outside, if anything. Its outcome then says nothing about the adapter.
    disturbed: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    peak_memory_mb: float = 0.0
    description: dict[str, Any] = field(default_factory=dict)
    #: The names of the programs seen among the job's child processes.
    programs: list[str] = field(default_factory=list)
    #: The share of the time of the job's cores that went to other programs, in `fit` or the phase that timed out.
    others_cpu: float = 0.0
    #: Whether the platform could hold the job to its cores.
    pinned: bool = False
    #: Whether the rows had weights, and `fit` never read them.
    ignored_weights: bool = False

    @property
    def used_weights(self) -> bool:
        """Whether the fit used any weights that it was given: by the adapter's word, or else by its reading them."""
        return bool(self.description.get("weighted", not self.ignored_weights))

    @property
    def full_message(self) -> str:
        return self.detail or self.message
