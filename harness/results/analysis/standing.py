"""One adapter's scores and costs on one dataset."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.results.analysis import evidence
from harness.results.store.schema import JobRow
from harness.scoring.statistics import Design, Estimate, Sample, estimate


@dataclass(frozen=True, eq=False)
class Standing:
    """One adapter on one dataset."""

    adapter: str
    #: Its jobs on the board's splits. With `--settle`, those may be only the first.
    jobs: list[JobRow]
    #: Each metric on each of the board's splits, with a constant predictor's in place of a failed job's.
    samples: dict[str, Sample]
    design: Design
    #: Adapters with one score share the mean of their places.
    rank: float = math.nan
    #: With `--settle`, why it got no further repeats.
    stopped: str = ""
    #: An imported row on all the splits that its file has, if those are more than the board's.
    uncut: "Standing | None" = None

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        return {metric: sample.values for metric, sample in self.samples.items()}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each metric's mean. A perfect score may be off by a row's worth."""
        own = {
            metric: estimate(sample, self.design, 1 / self.design.rows if evidence.is_perfect(sample) else 0.0)
            for metric, sample in self.samples.items()
        }
        wider = self.uncut.estimates if self.uncut else own
        return {metric: evidence.with_spread_of(own[metric], wider[metric]) for metric in own}

    @property
    def failed(self) -> list[JobRow]:
        return [job for job in self.jobs if not job.ok]

    @property
    def provisional(self) -> bool:
        """Whether a job that was disturbed is among its scores."""
        return any(job.disturbed for job in self.jobs)

    @property
    def ignored_weights(self) -> bool:
        return any(job.ignored_weights for job in self.jobs)

    def cost(self, column: str) -> float:
        """The mean of a time, or the greatest peak of memory."""
        known = [value for job in self.jobs if not math.isnan(value := getattr(job, column))]
        return math.nan if not known else max(known) if column == "peak_memory_mb" else sum(known) / len(known)
