"""Every job that a run asks for, and the key under which each one's result is kept."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from harness import privacy
from harness.cache.adapter_spec import AdapterSpec
from harness.cache.provenance import WORKER_FILES, code_fingerprint
from harness.data.resampling import resampling
from harness.data.splits import Split
from harness.data.task import Task
from harness.execution.slot import Limits
from harness.fingerprint import fingerprint
from harness.results.store.schema import RunInfo
from harness.running import grading
from harness.running.settings import Settings
from harness.running.shelf import TaskShelf
from harness.text import counted, notice


@dataclass(frozen=True, eq=False)
class Repeat:
    """One split of one dataset, which all adapters share."""

    dataset: str
    number: int
    #: False for one that only an earlier command asked for. Its finished jobs are kept, and the others not run.
    wanted: bool
    seed: int
    objective: str
    #: A fingerprint of everything that the adapter receives.
    inputs: str
    #: A fingerprint of the names and types that the columns and classes have in the user's table.
    original: str
    #: Gives the task, the split and the groups that it keeps whole. A plan holds no rows itself.
    load: Callable[[], tuple[Task, Split, np.ndarray | None]]


@dataclass(frozen=True, eq=False)
class Job:
    repeat: Repeat
    adapter: AdapterSpec
    limits: Limits
    #: All that is known before the job runs, each part under the words for it. What the job turns out to use is in
    #: its `Provenance`.
    terms: dict[str, str]

    def __str__(self) -> str:
        return f"{self.repeat.dataset} {self.adapter.name} {self.limits.budget:g} s repeat {self.repeat.number}"

    @cached_property
    def key(self) -> str:
        return fingerprint(self.repeat.dataset, self.adapter.name, self.limits.budget, self.terms)

    @property
    def label(self) -> str:
        """The readable start of the name of the job's folder."""
        return re.sub(r"[^A-Za-z0-9.]+", "_", str(self))[-80:].lstrip("._")

    @cached_property
    def lineage(self) -> str:
        """Names the jobs that a `--fresh` run of this one replaces.

        They are those of its row. For a user's adapter they are all of its jobs: what went unseen touches each.
        """
        row = (self.repeat.dataset, self.adapter.name, self.limits.budget) if self.adapter.shipped else ()
        return fingerprint(self.adapter.location, self.adapter.source, row)


def repeats(tasks: TaskShelf, meta: RunInfo, settings: Settings, earlier: Mapping[str, int]) -> Iterator[Repeat]:
    """Yields every repeat of every dataset, and adds to `meta` each split that is not described there yet.

    A dataset has at least as many as it had `earlier` in the same run.
    """

    def way(name: str) -> resampling.Resampling:
        return resampling.choose(tasks[name], settings.seed, settings.test_size, settings.split)

    @lru_cache(maxsize=1)
    def load(name: str, number: int) -> tuple[Task, Split, np.ndarray | None]:
        return tasks[name], way(name).split(number), tasks[name].kept_whole(settings.split)

    for name, info in meta.datasets.items():
        wanted = way(name).repeats(settings.repeats)
        if wanted < (settings.repeats or resampling.REPEATS * (tasks[name].rows.folds is None)):
            notice(f"{name}: Its rows can be split for only {counted(wanted, 'repeat')}.")
        count = max(wanted, earlier.get(name, 0))
        meta.settings.repeats = max(meta.settings.repeats, count)
        for number in range(count):
            task, split, groups = load(name, number)
            if split.fingerprint not in [one.fingerprint for one in info.splits[number : number + 1]]:
                info.splits[number:] = [grading.of_split(task, split)]
            seed, together = (settings.seed * 1000 + number) % 2**30, b"" if groups is None else groups.tobytes()
            inputs = fingerprint(info.labels, info.features, together, split.fingerprint, seed)
            known = seed, task.objective, inputs, task.original.fingerprint
            yield Repeat(name, number, number < wanted, *known, partial(load, name, number))


def jobs(repeats: Iterable[Repeat], adapters: Sequence[AdapterSpec], settings: Settings) -> list[Job]:
    """All jobs, repeat by repeat, so that a whole leaderboard exists after the first."""
    code = code_fingerprint(WORKER_FILES)
    common = {"the harness": code, "--cores": str(settings.cores), "--memory": str(settings.memory)}
    own = {adapter: common | _adapter_terms(adapter) for adapter in adapters}
    return [
        Job(repeat, adapter, limits, own[adapter] | _repeat_terms(repeat, limits, adapter))
        for repeat in sorted(repeats, key=lambda repeat: repeat.number)
        for limits in [Limits.of(budget, settings.grace) for budget in settings.budget]
        for adapter in adapters
    ]


def _repeat_terms(repeat: Repeat, limits: Limits, adapter: AdapterSpec) -> dict[str, str]:
    terms = {"the rows": repeat.inputs, "the objective": repeat.objective, "--grace": str(limits.grace)}
    return terms if adapter.shipped else terms | {"the columns": repeat.original}


def _adapter_terms(adapter: AdapterSpec) -> dict[str, str]:
    # The key is committed, and must be no shortcut to guessing a secret.
    parameters = repr(adapter.parameters)
    slow = any(privacy.secrets_in(adapter.parameters))
    return {
        "its file": fingerprint(adapter.location, adapter.source),
        "its parameters": privacy.hidden(parameters) if slow else fingerprint(parameters),
    }
