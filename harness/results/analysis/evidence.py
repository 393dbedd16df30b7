"""Turns stored scores into what the statistics take."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.results.store.schema import DatasetInfo
from harness.scoring import jackknife
from harness.scoring.statistics import SHARED_TRAINING, Design, Estimate, Sample, estimate

#: One job's or stand-in's scores, and the text of their jackknife.
Scored = tuple[Mapping[str, float], str]
Samples = Mapping[str, Sample]


def samples(metrics: Iterable[str], splits: Sequence[Scored]) -> dict[str, Sample]:
    moves = [jackknife.from_text(text) for _, text in splits]
    return {
        name: Sample.of([scores.get(name, math.nan) for scores, _ in splits], [own.get(name) for own in moves])
        for name in metrics
    }


def on_this_data(info: DatasetInfo, repeats: Sequence[int]) -> Design:
    """The design for a question about these very rows, such as whether a commit moved a score."""
    return Design(repeats, info.parts, sum(info.splits[one].test for one in repeats) / max(len(repeats), 1))


def on_new_data(info: DatasetInfo, repeats: Sequence[int]) -> Design:
    """The design for a question about data of this kind, such as which adapter is the better."""
    design, train = on_this_data(info, repeats), sum(info.splits[one].train for one in repeats)
    return replace(design, correlation=SHARED_TRAINING, test_to_train=design.rows * len(repeats) / max(train, 1))


def differ(first: Samples, second: Samples) -> bool:
    """Whether any metric tells the two apart on any split that both have."""
    return any((abs((first[name] - second[name]).values) > 0).any() for name in first.keys() & second.keys())


def is_perfect(sample: Sample) -> bool:
    """Whether a score that is 1 at best is 1 on every split. Any number of different models can share that."""
    known = sample.values[~np.isnan(sample.values)]
    return bool(len(known) and np.allclose(known, 1, rtol=0, atol=1e-9))


def difference(first: Samples, second: Samples, metric: str, info: DatasetInfo, design: Design) -> Estimate:
    """One's score less the other's, paired by split.

    Two different models can agree on every test row by luck, so they differ by up to a row's worth for all one knows.
    """
    gap = first[metric] - second[metric]
    if not differ(first, second):
        return estimate(gap, design)
    agree = not info.metrics[metric].relative and (gap.moves == 0).any() and not (abs(gap.moves) > 0).any()
    return estimate(gap, design, info.step(metric) or agree / design.rows)
