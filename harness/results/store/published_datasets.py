"""Describes the datasets of a published file, as far as its rows tell."""

import dataclasses
import math
from collections import Counter, defaultdict

from msgspec.structs import replace

from harness.data.task_kinds import CONVENTIONAL_METRICS
from harness.errors import UserError, naming
from harness.fingerprint import fingerprint
from harness.results.store import amlb
from harness.results.store.published import Publication, Result
from harness.results.store.schema import DatasetInfo, MetricInfo, SplitInfo, Status
from harness.scoring import metric as metrics
from harness.scoring.metric import NUMBERS, Metric

#: The names under which AMLB and the harness run a predictor that ignores the features.
_CONSTANTS = ("constantpredictor", "constant")


def named(results: list[Result]) -> list[Result]:
    """The results with one name for each OpenML task. Tasks that share a name get their ids after it."""
    names = {one.openml_task: one.dataset for one in reversed(results) if one.openml_task}
    uses = Counter([*names.values(), *{one.dataset for one in results if not one.openml_task}])
    names = {task: f"{name}-{task}" if uses[name] > 1 else name for task, name in names.items()}
    return [
        one
        if (name := names.get(one.openml_task or 0, one.dataset)) == one.dataset
        else dataclasses.replace(one, dataset=name)
        for one in results
    ]


def describe(results: list[Result], publication: Publication, content: str) -> dict[str, DatasetInfo]:
    """Each dataset by its name. `content` is the file's fingerprint, which stands for labels that have no task id."""
    by_dataset = defaultdict(list)
    for one in results:
        by_dataset[one.dataset].append(one)
    names = {name for one in results for name in (one.metric, *one.scores)}
    known = {name: metrics.built_in(name) for name in {*names, *CONVENTIONAL_METRICS.values()}}
    described = {}
    for name, own in by_dataset.items():
        with naming(name):
            described[name] = _dataset(own, publication, content, known)
    return described


def _dataset(
    results: list[Result], publication: Publication, content: str, known: dict[str, Metric | None]
) -> DatasetInfo:
    first, scored = results[0], [one for one in results if one.scores]
    if len(tasks := {one.task for one in results} - {""}) > 1:
        raise UserError(f"Its rows disagree on the kind of task: {', '.join(sorted(tasks))}.")
    task = next(iter(tasks), "")
    asked = [name for name, _ in Counter(one.metric for one in scored or results if one.metric).most_common()]
    if not asked and not task:
        raise UserError("No row says its metric or its kind of task.")
    asked = asked or [CONVENTIONAL_METRICS[task]]
    names = [name for name in scored[0].scores if all(name in one.scores for one in scored)] if scored else asked[:1]
    if not (main := next((name for name in asked if name in names), "")):
        raise UserError(f"Its rows have different metrics: {', '.join(asked)}. Import each as a run of its own.")
    if not task:
        is_number = main in ("mse", "msle") or bool((built_in := known[main]) and built_in.tasks == NUMBERS)
        task = "regression" if is_number else "binary" if "auc" in names else "multiclass"
    is_loss = any(one.is_loss for one in results if one.metric == main)
    count = 1 + max(one.fold for one in results)
    return DatasetInfo(
        source=f"OpenML task {first.openml_task}" if first.openml_task else "",
        rows=0,
        columns=0,
        task=task,
        classes=[],
        metric=main,
        metrics={name: _metric(name, known[name], is_loss, shown=name == main) for name in names},
        simulated=False,
        labels=fingerprint(first.openml_task or [content, first.dataset]),
        features="",
        warnings=[],
        splits=[SplitInfo("", 0, 0, 0, constant) for constant in _constants(results, names, count)],
        parts=publication.folds or count,
        most_repeats=max(publication.splits, count),
        openml_task=first.openml_task,
    )


def _metric(name: str, built_in: Metric | None, is_loss: bool, shown: bool) -> MetricInfo:
    """A metric's description. Only one that is known to be defined as here can be set beside the harness's own."""
    if built_in and name in amlb.METRICS.values():
        return MetricInfo.of(built_in, shown)
    like = built_in or Metric(name, name, lambda: math.nan, direction=-1 if is_loss else 1, relative=True)
    return replace(MetricInfo.of(like, shown), definition=f"{name} as imported", stepped=False, rule="")


def _constants(results: list[Result], names: list[str], count: int) -> list[dict[str, float]]:
    """A constant predictor's scores on each split, as far as the file has them. Its AUC is always a half."""
    constants: list[dict[str, float]] = [{"auc": 0.5} if "auc" in names else {} for _ in range(count)]
    for one in results:
        if one.adapter in _CONSTANTS and one.status == Status.OK:
            constants[one.fold] |= {name: one.scores[name] for name in names}
    for one in (one for one in results if math.isfinite(one.constant) and one.metric in names):
        constants[one.fold][one.metric] = one.constant
    return constants
