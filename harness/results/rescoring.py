"""Ranks a finished run by another metric, from its stored scores or else from its jobs' predictions."""

import dataclasses
from typing import Any

import numpy as np
from msgspec.structs import replace

from harness.data import own_metric
from harness.errors import UserError, naming
from harness.results.store.folder import StoredRun
from harness.results.store.schema import DatasetInfo, JobRow, MetricInfo, Status
from harness.scoring import jackknife
from harness.scoring.metric import Metric, MetricFailed, Truth, score
from harness.text import notice


def ranked_by(run: StoredRun, given: Any) -> tuple[StoredRun, str]:
    """A copy of the run whose datasets are ranked by this metric where it suits them, and the metric's name."""
    # A bare name also means a user's metric, or one with parameters, as the run recorded it.
    is_recorded = given in run.meta.metrics
    metric = _recorded_built_in(run, given) if is_recorded else own_metric.find(given)
    name = metric.name if metric else given
    datasets, jobs, obstacles = dict(run.meta.datasets), {job.key: job for job in run.jobs}, {}
    scored: dict[str, list[JobRow]] = {dataset: [] for dataset in datasets}
    for job in (job for job in run.jobs if job.ok):
        scored[job.dataset].append(job)
    for dataset, info in run.meta.datasets.items():
        if name in info.metrics and (is_recorded or (metric and _is_same(metric, info.metrics[name]))):
            datasets[dataset] = _with_main(info, name, info.metrics[name])
        elif obstacle := _obstacle(run, info, scored[dataset], metric) if metric else f"It has no {name}.":
            obstacles[dataset] = obstacle
        elif metric:
            with naming(dataset):
                datasets[dataset], rescored = _rescored(run, info, scored[dataset], metric)
            jobs |= {job.key: job for job in rescored}
    if len(obstacles) == len(datasets):
        raise UserError("{}: {} Choose another --metric.".format(*next(iter(obstacles.items()))))
    for dataset, obstacle in obstacles.items():
        notice(f"{dataset}: {obstacle} It stays ranked by {datasets[dataset].main.label}.")
    return dataclasses.replace(run, meta=replace(run.meta, datasets=datasets), jobs=list(jobs.values())), name


def _recorded_built_in(run: StoredRun, name: str) -> Metric | None:
    """The built-in metric of this name, if that is what the run recorded, for the datasets that lack it."""
    try:
        metric = own_metric.find(name)
    except UserError:
        return None
    recorded = (info.metrics[name] for info in run.meta.datasets.values() if name in info.metrics)
    return metric if all(_is_same(metric, one) for one in recorded) else None


def _is_same(metric: Metric, recorded: MetricInfo) -> bool:
    """Whether the stored scores are this metric's. A user's function may bear a built-in name, so it never is."""
    return not own_metric.is_own(metric) and metric.definition == recorded.definition


def _without(scores: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in scores.items() if key != name}


def _with_main(info: DatasetInfo, name: str, metric: MetricInfo) -> DatasetInfo:
    warnings = info.warnings
    if name != info.metric or metric.rule != info.main.rule:
        warnings = [*warnings, f"Reranked: the adapters were fitted for a ranking by {info.main.label}."]
    return replace(info, metric=name, metrics=info.metrics | {name: replace(metric, shown=True)}, warnings=warnings)


def _obstacle(run: StoredRun, info: DatasetInfo, jobs: list[JobRow], metric: Metric) -> str | None:
    if any(run.origin(job).run.meta.imported for job in jobs):
        return f"Imported results have no predictions, and so no {metric.name}."
    if info.task not in metric.tasks:
        return metric.mismatch(info.task, np.arange(len(info.classes)))
    # The jobs of one repeat have the same test rows.
    one_each = {job.repeat: job for job in jobs[::-1]}
    reasons = (metric.mismatch(info.task, _predicted(run, one_each[repeat])[0].y) for repeat in sorted(one_each))
    return next(filter(None, reasons), None) if jobs else "It has no predictions."


def _predicted(run: StoredRun, job: JobRow) -> tuple[Truth, np.ndarray]:
    folder = run.folder_of(job)
    if not (found := folder.predicted()):
        raise UserError(
            f"The predictions of {job.adapter} on {job.dataset} are not in {folder.run}, and git does not keep them. "
            f"Repeat the run's command, or choose a metric that it recorded: {', '.join(run.meta.metrics)}."
        )
    y, predictions = np.array(found[0], dtype=int if found[1].ndim == 2 else float), np.array(found[1])
    if (constant := folder.array("constant")) is None:
        # Format 1 kept no class shares. Its splits are stratified, so the test rows have those of the training rows.
        constant = np.bincount(y, minlength=predictions.shape[1]) / len(y)
    weights = folder.array("weights", needed=run.meta.datasets[job.dataset].weighted)
    return Truth(y, constant, folder.array("lists"), weights), predictions


def _rescored(
    run: StoredRun, info: DatasetInfo, jobs: list[JobRow], metric: Metric
) -> tuple[DatasetInfo, list[JobRow]]:
    metric, warnings = own_metric.tried(metric, _predicted(run, jobs[0])[0])
    splits, rescored = list(info.splits), []
    for job in jobs:
        truth, predictions = _predicted(run, job)
        if (split := splits[job.repeat]) is info.splits[job.repeat]:
            constant = score([metric], truth, truth.constant_predictions()).values
            splits[job.repeat] = replace(
                split,
                constant=_without(split.constant, metric.name) | constant,
                ceiling=_without(split.ceiling, metric.name),
            )
        try:
            scores = _without(job.scores, metric.name) | score([metric], truth, predictions).values
            moves = _without(jackknife.from_text(job.jackknife), metric.name)
            if (blocks := run.folder_of(job).array("blocks")) is not None:
                moves |= jackknife.measure([metric], truth, predictions, blocks)
            rescored.append(replace(job, scores=scores, jackknife=jackknife.to_text(moves)))
        except MetricFailed as error:
            rescored.append(replace(job, status=Status.INVALID, scores={}, message=str(error)))
    info = replace(info, splits=splits, warnings=[*info.warnings, *warnings])
    return _with_main(info, metric.name, MetricInfo.of(metric, shown=True)), rescored
