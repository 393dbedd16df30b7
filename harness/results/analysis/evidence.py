"""Turns stored scores into what the statistics take."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import structs

from harness.results.store.schema import DatasetInfo, JobRow, MetricInfo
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
    sizes = [info.splits[one].test for one in repeats if info.splits[one].test]
    return Design(repeats, info.parts, sum(sizes) / len(sizes) if sizes else math.inf)


def on_new_data(info: DatasetInfo, repeats: Sequence[int]) -> Design:
    """The design for a question about data of this kind, such as which adapter is the better."""
    train, test = sum(info.splits[one].train for one in repeats), sum(info.splits[one].test for one in repeats)
    # Imported splits have no sizes, and are folds.
    ratio = test / train if train else 1 / max(info.parts - 1, 1)
    return replace(on_this_data(info, repeats), correlation=SHARED_TRAINING, test_to_train=ratio)


def with_worst_as_constant(info: DatasetInfo, rows: Iterable[Mapping[int, JobRow]]) -> DatasetInfo:
    """The dataset with a score just below the worst of these rows' wherever a constant predictor's is not known."""
    worst, direction = dict[int, float](), info.main.direction
    for job in (job for row in rows for job in row.values() if info.metric in job.scores):
        worst[job.repeat] = min(worst.get(job.repeat, math.inf), direction * job.scores[info.metric])
    below = {repeat: direction * (score - (1e-6 * abs(score) or 1e-6)) for repeat, score in worst.items()}
    splits = [
        structs.replace(split, constant={info.metric: below[repeat]} | split.constant) if repeat in below else split
        for repeat, split in enumerate(info.splits)
    ]
    return structs.replace(info, splits=splits)


def with_spread_of(own: Estimate, wider: Estimate) -> Estimate:
    """The mean over a few splits, with the variance that more splits show. Two splits alone tell next to nothing."""
    if not 0 < own.repeats < wider.repeats:
        return own
    return replace(wider, mean=own.mean, repeats=own.repeats, scales=np.sqrt([wider.variance_with(own.repeats)]))


def known_mean(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis of all but NaN, or 0 if that is all."""
    return np.nansum(values, axis=-1) / np.maximum((~np.isnan(values)).sum(axis=-1), 1)


def errors(scores: Sequence[np.ndarray], metric: MetricInfo) -> np.ndarray:
    """Scores by adapter and split, such that less is better and a perfect score, if any, is 0.

    A split on which no adapter has a score is left out.
    """
    values = np.array(scores)
    values = values[:, ~np.isnan(values).all(axis=0)]
    return values if metric.direction < 0 else (not metric.relative) - values


def ranks(errors: np.ndarray) -> np.ndarray:
    """Each adapter's place from 1, for `errors` by adapter and split. Leading axes may hold many draws.

    NaN stands for a split that an adapter had stopped before, so each is placed by its mean difference from the best
    one that has every split. Equals share the mean of their places.
    """
    whole = np.where(np.isnan(errors).any(axis=-1), np.inf, np.nan_to_num(errors).mean(axis=-1)).argmin(axis=-1)
    behind = known_mean(errors - np.take_along_axis(errors, whole[..., None, None], axis=-2))
    if errors.shape[-1] > 1:
        # Means that differ only by the order of their sums are equal. One adapter's wild error must not make all so.
        sizes = known_mean(np.abs(errors))
        behind = (behind / (np.quantile(sizes, 0.5, method="lower") or sizes.max() or 1)).round(11)
    return pd.DataFrame(behind.reshape(-1, behind.shape[-1])).rank(axis=1).to_numpy().reshape(behind.shape)


def differ(first: Samples, second: Samples) -> bool:
    """Whether any metric tells the two apart on any split that both have."""
    return any((abs((first[name] - second[name]).values) > 0).any() for name in first.keys() & second.keys())


def is_perfect(sample: Sample) -> bool:
    """Whether a score that is 1 at best is 1 on every split. Any number of different models can share that."""
    known = sample.values[~np.isnan(sample.values)]
    return bool(len(known) and (abs(known - 1) <= 1e-9).all())


def difference(first: Samples, second: Samples, metric: str, info: DatasetInfo, design: Design) -> Estimate:
    """One's score less the other's, paired by split.

    Two different models can agree on every test row by luck, so they differ by up to a row's worth for all one knows.
    """
    gap = first[metric] - second[metric]
    if not differ(first, second):
        return estimate(gap, design)
    agree = not info.metrics[metric].relative and (gap.moves == 0).any() and not (abs(gap.moves) > 0).any()
    return estimate(gap, design, info.step(metric) or agree / design.rows)
