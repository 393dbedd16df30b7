"""The types of all that `run.json` and `scores.csv` hold. docs/results-format.md describes each field."""

import itertools
import math
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from msgspec import Struct

from harness.adapter import UNSUITED
from harness.errors import UserError
from harness.options import MARGIN
from harness.scoring.metric import Metric

FORMAT = 2
#: In the `job` column where nothing was run or kept.
NO_JOB = "none"
#: A verdict that would need more repeats than this is out of reach.
MOST_REPEATS = 50
#: The settings that decide the splits, those that must agree for two runs' scores to be compared, and those that
#: identify a run. The number of repeats is not among them, since more of them extend a run.
SPLITTING = ("seed", "test_size", "split")
COMPARABLE = ("budget", *SPLITTING, "cores")
IDENTIFYING = (*COMPARABLE, "grace", "memory_mb")
_LEADERBOARD_COLUMNS = ("rank", "metric", "repeats", "difference", "verdict", "failed", "note")


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    #: Disturbed before it had a score. A disturbed job with a score is `OK`, and has `disturbed` filled in.
    DISTURBED = "disturbed"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    ERROR = "error"
    INVALID = "invalid"
    #: In an imported run: it gave no result, and the publisher put another method's scores in its place.
    IMPUTED = "imputed"


FAILURES = (Status.TIMEOUT, Status.MEMORY, Status.ERROR, Status.INVALID)


class JobRow(Struct, kw_only=True):
    """One row of `scores.csv`, where `scores` is spread over a column for each metric."""

    dataset: str
    adapter: str
    budget: float
    repeat: int
    status: Status
    scores: dict[str, float] = {}
    fit_seconds: float = math.nan
    predict_seconds: float = math.nan
    peak_memory_mb: float = math.nan
    message: str = ""
    startup_seconds: float = math.nan
    others_cpu: float = math.nan
    reused: bool = False
    earlier_failures: str = ""
    model: str = ""
    missing: str = ""
    provenance: str = ""
    disturbed: str = ""
    ignored_weights: bool = False
    job: str
    jackknife: str = ""

    @property
    def key(self) -> tuple[str, str, float, int]:
        """What names the job within a run."""
        return self.dataset, self.adapter, self.budget, self.repeat

    @property
    def row(self) -> tuple[str, float, str]:
        """What names its row of the leaderboard."""
        return self.dataset, self.budget, self.adapter

    @property
    def ok(self) -> bool:
        return self.status == Status.OK

    @property
    def unsuited(self) -> bool:
        """Whether it was skipped because its adapter is not made for this kind of task."""
        return self.status == Status.SKIPPED and self.message.startswith(UNSUITED)

    def score(self, metric: str) -> float:
        return self.scores.get(metric, math.nan)


class RunSettings(Struct):
    grace: float | None
    repeats: int
    seed: int
    test_size: float
    split: str
    fresh: bool
    budget: list[float]
    cores: int
    memory_mb: int
    jobs: int = 1
    margin: float = MARGIN
    settle: bool = False

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


class MetricInfo(Struct):
    """As much of a `Metric` as it takes to rank by it without its code."""

    label: str
    direction: int
    definition: str
    stepped: bool
    shown: bool
    relative: bool = False
    rule: str = ""

    @classmethod
    def of(cls, metric: Metric, shown: bool) -> "MetricInfo":
        if metric.name in (*JobRow.__struct_fields__, *_LEADERBOARD_COLUMNS):
            raise UserError(f"The results have a column {metric.name!r} already. Rename the metric's function.")
        return cls(
            metric.label, metric.direction, metric.definition, metric.stepped, shown, metric.relative, metric.rule
        )


class SplitInfo(Struct, omit_defaults=True):
    fingerprint: str
    train: int
    test: int
    kappa_step: float
    constant: dict[str, float]
    ceiling: dict[str, float] = {}
    ceiling_jackknife: str = ""


class DatasetInfo(Struct):
    source: str
    rows: int
    columns: int
    task: str
    classes: list[str]
    metric: str
    metrics: dict[str, MetricInfo]
    simulated: bool
    labels: str
    features: str
    warnings: list[str]
    #: One for each of its repeats.
    splits: list[SplitInfo]
    #: How its rows are split in words, and a fingerprint of the times or folds. Both are empty for a plain holdout.
    resampling: str = ""
    splitting: str = ""
    weighted: bool = False
    #: The number of repeats after which its test rows come round again, or 0 if they never do.
    parts: int = 0
    #: The most repeats that it allows, up to `MOST_REPEATS`.
    most_repeats: int = MOST_REPEATS
    #: The OpenML task whose rows and splits it has, unchanged. Repeat r is then that task's r-th split.
    openml_task: int | None = None

    @property
    def imported(self) -> bool:
        """Whether only published scores tell of it. Its size, classes and features are then not known."""
        return not self.rows

    def same_labels(self, other: "DatasetInfo") -> bool:
        """Whether both have the same labels. For an imported one, its OpenML task stands for them."""
        by_task = self.openml_task and (self.imported or other.imported)
        return self.openml_task == other.openml_task if by_task else self.labels == other.labels

    def same_splits(self, other: "DatasetInfo", repeats: Iterable[int]) -> bool:
        """Whether both have the same rows in each of these repeats. An imported one's go with its labels."""
        if self.imported or other.imported:
            return self.same_labels(other)
        return all(self.splits[one].fingerprint == other.splits[one].fingerprint for one in repeats)

    @property
    def main(self) -> MetricInfo:
        """The metric that ranks the dataset."""
        return self.metrics[self.metric]

    @property
    def shown(self) -> list[str]:
        """The metrics that its tables and plots show."""
        return [name for name, metric in self.metrics.items() if metric.shown]

    def step(self, metric: str) -> float:
        """The least by which a metric can move, or 0 where that is too little to matter."""
        return self.splits[0].kappa_step if self.metrics[metric].stepped else 0.0


class AdapterInfo(Struct):
    parameters: dict[str, str]
    source: str
    package: str | None
    shipped: bool
    builds: dict[str, str]


class ProvenanceInfo(Struct, omit_defaults=True):
    python: str
    processor: str
    java: str | None
    packages: dict[str, str]
    variables: dict[str, str]
    files: dict[str, str]
    pinned: bool
    #: In an imported run, whose jobs may differ in that. 0 is not known.
    cores: int = 0


class ImportInfo(Struct):
    """Where the results of an imported run come from."""

    source: str
    layout: str
    #: Of the file.
    fingerprint: str
    #: What the file lacks or has twice, and what was done about it.
    notes: list[str]
    #: The adapter whose Elo the publisher sets to 1000, if any.
    elo_anchor: str


class Stop(Struct):
    """With `--settle`: after how many repeats one adapter stopped on one dataset at one budget, and why."""

    dataset: str
    budget: float
    adapter: str
    repeats: int
    reason: str

    @property
    def row(self) -> tuple[str, float, str]:
        """What names its row of the leaderboard."""
        return self.dataset, self.budget, self.adapter


class RunInfo(Struct):
    """The content of `run.json`."""

    format: int
    started: str
    command: str
    commit: str | None
    dirty: bool
    code: list[str]
    #: None in a run of format 1.
    used: dict[str, str] | None
    data: list[str]
    loaders: list[str]
    scoring: str
    settings: RunSettings
    datasets: dict[str, DatasetInfo]
    adapters: dict[str, AdapterInfo]
    provenance: dict[str, ProvenanceInfo]
    stops: list[Stop] = []
    #: Each task that was asked for and could not be had, with the reason.
    unavailable: dict[str, str] = {}
    imported: ImportInfo | None = None

    @classmethod
    def without_code(cls, **fields: Any) -> "RunInfo":
        """For a run that no one state of the code made: an imported one, or a join."""
        return cls(commit=None, dirty=False, code=[], used=None, data=[], loaders=[], scoring="", **fields)

    def planned_repeats(self) -> dict[tuple[str, float, str], int]:
        """For each dataset, budget and adapter, the number of repeats that it has once the run is finished."""
        rows = itertools.product(self.datasets, self.settings.budget, self.adapters)
        planned = {row: len(self.datasets[row[0]].splits) for row in rows}
        return planned | {stop.row: stop.repeats for stop in self.stops}

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that any of its datasets has."""
        return list(dict.fromkeys(name for dataset in self.datasets.values() for name in dataset.metrics))

    @property
    def processors(self) -> list[str]:
        return sorted({provenance.processor for provenance in self.provenance.values()} - {""})

    @property
    def terms(self) -> list[Any]:
        """What two runs must share for all their rows to be comparable."""
        return [*self.settings.pick(*COMPARABLE).values(), set(self.datasets), set(self.adapters)]


def allowed_seconds(budget: float) -> float:
    """The longest fit that counts as inside its budget."""
    return max(1.05 * budget, budget + 3)
