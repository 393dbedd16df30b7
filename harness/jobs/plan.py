"""Every job that a run asks for, and the key under which each one's result is kept."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness import privacy
from harness.cache.provenance import worker_code
from harness.data.splits import Split, holdout
from harness.data.task import Task
from harness.errors import UserError
from harness.fingerprint import fingerprint
from harness.jobs.adapters import AdapterSpec
from harness.jobs.settings import Settings
from harness.jobs.slot import Limits, Work
from harness.worker import handover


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

    def rows(self) -> "SplitRows":
        return SplitRows(self.split, self.task.kept_whole(self.kind), self.seed)


@dataclass(frozen=True, eq=False)
class SplitRows:
    """What a machine that holds the dataset needs to make a job's rows. It never splits them itself."""

    split: Split
    #: For all rows of the dataset.
    groups: np.ndarray | None
    seed: int

    def work(self, task: Task) -> Work:
        training = handover.Training.of(task, self.split.train, self.groups)
        return Work(training, handover.take(task.X, self.split.test), self.seed)


@dataclass(frozen=True, eq=False)
class Job:
    repeat: Repeat
    adapter: AdapterSpec
    limits: Limits
    #: All that is known before the job runs, each part under the words for it. What the job turns out to use is in
    #: its `Provenance`.
    terms: dict[str, str]

    def __str__(self) -> str:
        return f"{self.repeat.task.name} {self.adapter.name} {self.limits.budget:g} s repeat {self.repeat.number}"

    @cached_property
    def key(self) -> str:
        return fingerprint(self.repeat.task.name, self.adapter.name, self.limits.budget, self.terms)

    @property
    def label(self) -> str:
        """The start of its folder's name."""
        return re.sub(r"[^A-Za-z0-9.]+", "_", str(self))[-80:].lstrip("._")

    @cached_property
    def lineage(self) -> str:
        """Names the jobs that a `--fresh` run of this one replaces.

        They are those of its row. For a user's adapter they are all of its jobs: what went unseen touches each.
        """
        row = (self.repeat.task.name, self.adapter.name, self.limits.budget) if self.adapter.shipped else ()
        return fingerprint(self.adapter.location, self.adapter.source, row)


def jobs(repeats: Sequence[Repeat], adapters: Sequence[AdapterSpec], settings: Settings) -> list[Job]:
    """Repeat by repeat, so that a whole leaderboard exists after the first."""
    common = {"the harness": worker_code(), "--cores": str(settings.cores), "--memory": str(settings.memory)}
    own = {adapter: common | _terms(adapter) for adapter in adapters}
    return [
        Job(repeat, adapter, limits, own[adapter] | _own_terms(repeat, limits))
        for repeat in sorted(repeats, key=lambda repeat: repeat.number)
        for limits in [Limits(budget, settings.grace_for(budget)) for budget in settings.budget]
        for adapter in adapters
    ]


def _own_terms(repeat: Repeat, limits: Limits) -> dict[str, str]:
    return {"the rows": repeat.inputs, "the objective": repeat.task.objective, "--grace": str(limits.grace)}


def _terms(adapter: AdapterSpec) -> dict[str, str]:
    # The key is committed, and must be no shortcut to guessing a secret.
    parameters = repr(adapter.parameters)
    slow = any(privacy.secrets_in(adapter.parameters))
    return {
        "its file": fingerprint(adapter.location, adapter.source),
        "its parameters": privacy.hidden(parameters) if slow else fingerprint(parameters),
    }
