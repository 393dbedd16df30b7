"""Every job that a run asks for, and the key under which each one's result is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.data.splits import Split, holdout
from harness.data.task import Task
from harness.errors import UserError
from harness.fingerprint import fingerprint
from harness.jobs.adapters import AdapterSpec
from harness.jobs.provenance import worker_code
from harness.jobs.settings import Settings
from harness.jobs.slot import Limits, Work
from harness.worker import handover
from harness.worker.trace import content_of


@dataclass(frozen=True, eq=False)
class Repeat:
    """One split of one dataset, which all adapters share."""

    task: Task
    number: int
    split: Split
    #: Of the rows on each side, in their order.
    fingerprint: str
    #: Of all that an adapter gets.
    inputs: str
    seed: int
    kind: str

    @classmethod
    def of(cls, task: Task, number: int, settings: Settings) -> "Repeat":
        groups = task.kept_whole(settings.split)
        split = holdout(task.y, groups, settings.test_size, settings.seed, number)
        if not len(split.test):
            raise UserError(
                f"{task.name}: no rows are left for testing once every class has a group in training. "
                "It needs more rows or groups, or a larger --test-size."
            )
        rows = fingerprint(split.train.tobytes(), split.test.tobytes())
        seed = (settings.seed * 1000 + number) % 2**30
        together = b"" if groups is None else groups.tobytes()
        inputs = fingerprint(task.labels_fingerprint, task.features_fingerprint, together, rows, seed)
        return cls(task, number, split, rows, inputs, seed, settings.split)

    def work(self) -> Work:
        training = handover.Training.of(self.task, self.split.train, self.task.kept_whole(self.kind))
        return Work(training, handover.take(self.task.X, self.split.test), self.seed)


@dataclass(frozen=True, eq=False)
class Job:
    repeat: Repeat
    adapter: AdapterSpec
    limits: Limits
    #: Of all that is known before the job runs. What it turns out to use is in its `Provenance`.
    key: str

    def __str__(self) -> str:
        return f"{self.repeat.task.name} {self.adapter.name} {self.limits.budget:g} s repeat {self.repeat.number}"


def jobs(repeats: Sequence[Repeat], adapters: Sequence[AdapterSpec], settings: Settings) -> list[Job]:
    """Repeat by repeat, so that a whole leaderboard exists after the first."""
    common = fingerprint(worker_code(), settings.cores, settings.memory)
    own = {adapter: _identity(adapter) for adapter in adapters}
    return [
        Job(repeat, adapter, limits, fingerprint(common, own[adapter], repeat.task.name, repeat.inputs, repr(limits)))
        for repeat in sorted(repeats, key=lambda repeat: repeat.number)
        for limits in [Limits(budget, settings.grace_for(budget)) for budget in settings.budget]
        for adapter in adapters
    ]


def _identity(adapter: AdapterSpec) -> str:
    paths = (Path(value) for value in adapter.parameters.values() if isinstance(value, str) and value.startswith("/"))
    return fingerprint(adapter.name, adapter.source, repr(adapter.parameters), [content_of(path) for path in paths])
