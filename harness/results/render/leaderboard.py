"""Puts the standings into words and tables."""

import dataclasses
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from harness.results.analysis import standings
from harness.results.analysis.standings import Board, Standing
from harness.results.analysis.summary import Summary, summaries
from harness.results.render import answer, formats, summary
from harness.results.render.figures import digits, interval, listed, open_verdicts, remedy
from harness.results.render.formats import Section
from harness.results.store.folder import StoredRun
from harness.results.store.schema import allowed_seconds
from harness.scoring.statistics import Estimate
from harness.text import counted

_COSTS = ("fit_seconds", "predict_seconds", "peak_memory_mb")
_LEGEND = (
    "Scores are means over the splits ± half a 95% interval. The difference from the leader is paired by split. Behind "
    "means worse, and is said of the truly best adapter at most 5% of the time. Tied means within the margin of {}, "
    "and unclear that these splits cannot tell. Times are means, and MB is the peak memory."
)
#: What no check for reuse covers in a user's adapter.
UNSEEN = (
    "The harness cannot see what it gets from a network or a clock, or what its compiled code and child processes "
    "read outside its project or in hidden folders. If that has changed, use --fresh."
)
_PROVISIONAL, _UNWEIGHTED = "†", "‡"


class Sections(NamedTuple):
    answer: Section
    #: One for each board.
    datasets: list[Section]
    summaries: list[Section]
    method: Section


def render(run: StoredRun, format: str, summary_only: bool = False) -> str:
    boards = standings.boards(run)
    pooled = summaries(boards) if len(run.meta.datasets) > 1 or summary_only else []
    parts = sections(run, boards, pooled)
    if summary_only:
        return formats.render(format, parts.summaries or [parts.answer], summary.values(pooled))
    return formats.render(format, [parts.answer, *parts.datasets, *parts.summaries, parts.method], values(run, boards))


def sections(run: StoredRun, boards: Sequence[Board], pooled: Sequence[Summary]) -> Sections:
    tables, across = [_dataset(run, board) for board in boards], [summary.section(run, one) for one in pooled]
    last = across or tables
    last[-1] = dataclasses.replace(last[-1], notes=[*last[-1].notes, *_disturbances(run)])
    margin = run.meta.settings.margin
    relative = dict.fromkeys(board.info.main.label for board in boards if board.info.main.relative)
    legend = _LEGEND.format(f"{margin:g}" + f" (in {', '.join(relative)}, {100 * margin:g}%)" * bool(relative))
    unmeasured = any(job.ok and not job.jackknife for job in run.jobs)
    fallback = "Where the test rows' own noise is not recorded, intervals are Nadeau and Bengio's." * unmeasured
    rules = dict.fromkeys(info.metrics[name].rule for info in run.meta.datasets.values() for name in info.shown)
    method = Section("Method", notes=[*_setting(run), legend, *filter(None, [fallback, *rules])])
    return Sections(answer.section(run, boards, pooled), tables, across, method)


def values(run: StoredRun, boards: Sequence[Board]) -> pd.DataFrame:
    """One row per dataset, budget and adapter. A `_ci` is half a 95% interval."""
    rows = []
    for board in boards:
        common = {"dataset": board.dataset, "budget": board.budget, "metric": board.metric}
        for standing in board.standings:
            difference, verdict, _ = pair = board.against_leader[standing.adapter]
            why = [f"is unclear: {remedy(board, pair)}."] * (verdict == "unclear")
            why += [f"stopped, as {standing.stopped}."] * bool(standing.stopped)
            provisional = ["is provisional, since a job was disturbed."] * standing.provisional
            unweighted = ["ignored the weights."] * standing.ignored_weights
            rows.append(
                common
                | _numbers(standing.estimates | {"difference": difference})
                | {column: standing.cost(column) for column in _COSTS}
                | {"adapter": standing.adapter, "rank": standing.rank, "verdict": verdict}
                | {"repeats": len(standing.jobs), "failed": len(standing.failed)}
                | {"reused": sum(job.reused for job in standing.jobs)}
                | {"note": " ".join([*_remarks(run, standing), *provisional, *unweighted, *why, *board.info.warnings])}
            )
        if board.ceiling:
            rows.append(common | _numbers(board.ceiling) | {"adapter": "(ceiling)", "repeats": len(board.repeats)})
        rows += [common | {"adapter": adapter, "note": why} for adapter, why in board.unranked.items()]
    scores = (f"{name}{suffix}" for name in (*run.meta.metrics, "difference") for suffix in ("", "_ci"))
    columns = ["dataset", "budget", "adapter", "rank", "metric", "repeats", *scores, "verdict", *_COSTS]
    table = pd.DataFrame(rows, columns=[*columns, "failed", "reused", "note"])
    places = max(3, *(digits(board, name) for board in boards for name in board.info.metrics))
    return table.astype(dict.fromkeys(("repeats", "failed", "reused"), "Int64")).round(places + 3)


def _numbers(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {name: one.mean for name, one in estimates.items()} | {
        f"{name}_ci": one.half_width for name, one in estimates.items()
    }


def _dataset(run: StoredRun, board: Board) -> Section:
    info, planned, shown = board.info, len(board.info.splits), board.info.shown
    labels = [info.metrics[metric].label for metric in shown]
    rows = [
        [
            str(1 + sum(other.rank < standing.rank for other in board.standings)),
            standing.adapter,
            *(interval(standing.estimates[metric], digits=digits(board, metric)) for metric in shown),
            _against_leader(board, standing),
            *(_cost(standing.cost(column), digits) for column, digits in zip(_COSTS, (1, 2, 0), strict=True)),
            f"{len(standing.failed)} of {len(standing.jobs)}" if standing.failed else "0",
        ]
        for standing in board.standings
    ]
    notes = [*info.warnings, *filter(None, [info.resampling, "Rows count by their weights." * info.weighted])]
    if unweighted := [one.adapter for one in board.standings if one.ignored_weights]:
        notes.append(f"Fitted without the weights, and so marked {_UNWEIGHTED}: {', '.join(unweighted)}.")
    if board.ceiling:
        rows.insert(0, ["", "(ceiling)", *(interval(board.ceiling[metric]) for metric in shown), *[""] * 5])
        notes.append("Simulated data. The ceiling is the score of the true probabilities.")
    if board.standings and (still_open := open_verdicts(board)):
        notes.append(f"Unclear, and what it takes to settle that: {still_open}.")
    notes += _stops(board)
    notes += [f"{one.adapter} {remark}" for one in board.standings for remark in _remarks(run, one)]
    notes += [f"{adapter} {why}" for adapter, why in board.unranked.items()]
    shipped = (one for one in board.standings if run.meta.adapters[one.adapter].shipped)
    if reused := [one.adapter for one in shipped if any(job.reused for job in one.jobs)]:
        notes.append(f"Reused from an earlier run, since nothing they depend on has changed: {', '.join(reused)}.")
    if board.standings and (undefined := len(board.repeats) - board.leader.estimates[board.metric].repeats):
        notes.append(f"{info.main.label} is undefined on {counted(undefined, 'split')} whose test rows have one label.")

    repeats = (
        counted(planned, "repeat") if len(board.repeats) == planned else f"{len(board.repeats)} of {planned} repeats"
    )
    target = f"{len(info.classes)} classes" if info.classes else info.task
    size = f"{counted(info.rows, 'row')}, {counted(info.columns, 'feature')}, {target}"
    lower = " (lower is better)" * (info.main.direction < 0)
    return Section(
        title=f"{board.dataset}: {size}",
        intro=f"{info.source.rstrip('.')}. ".lstrip(". ")
        + f"Ranked by {info.main.label}{lower} over {repeats} at {board.budget:g} s.",
        headers=["#", "adapter", *labels, "against leader", "fit s", "pred s", "MB", "failed"],
        rows=rows,
        notes=notes,
    )


def _stops(board: Board) -> Iterator[str]:
    """With `--settle`, when and why each row stopped."""
    grouped: dict[tuple[int, str], list[str]] = {}
    for one in (one for one in board.standings if one.stopped):
        grouped.setdefault((len(one.jobs), one.stopped), []).append(one.adapter)
    for (count, why), names in grouped.items():
        reason = re.sub(r"\bit\b", "each", why) if len(names) > 1 else why
        yield f"Stopped after {counted(count, 'repeat')}, as {reason}: {listed(names)}."
    judged = (one for one in board.standings if one.stopped.startswith("it is "))
    if any(not one.stopped.endswith(board.against_leader[one.adapter].verdict) for one in judged):
        yield "These reasons are by the metric and margin that the run was made with, and so differ from the verdicts."
    if len({len(one.jobs) for one in board.standings}) > 1:
        yield "Each score is the mean over that row's own splits. The order follows the paired differences."


def _against_leader(board: Board, standing: Standing) -> str:
    difference, verdict, _ = board.against_leader[standing.adapter]
    shown = "" if verdict == "leader" else interval(difference, "+", digits(board, board.metric))
    marks = _PROVISIONAL * standing.provisional + _UNWEIGHTED * standing.ignored_weights
    return " ".join(filter(None, [shown, verdict, marks]))


def _disturbances(run: StoredRun) -> Iterator[str]:
    """One line for all the jobs that were disturbed, if there are any."""
    if jobs := [job for job in run.jobs if job.disturbed]:
        causes = ", ".join(
            f"{count} by {cause}" for cause, count in Counter(job.disturbed for job in jobs).most_common()
        )
        adapters = ", ".join(dict.fromkeys(job.adapter for job in jobs))
        yield (
            f"Disturbed, and so provisional: {counted(len(jobs), 'job')} of {adapters} "
            f"({causes}). A row with such a score is marked {_PROVISIONAL}, and a split where such a job has none is "
            "left out. The same command runs only those jobs again."
        )


def _cost(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:.{digits}f}"


def _remarks(run: StoredRun, standing: Standing) -> Iterator[str]:
    """What a reader must know about a row."""
    jobs = standing.jobs
    if failed := standing.failed:
        yield (
            f"counts as a constant predictor on {len(failed)} of {counted(len(jobs), 'split')}, where it failed. "
            f"Repeat {failed[0].repeat}: {failed[0].status}: {failed[0].message}"
        )
        if any(job.reused for job in failed):
            yield "keeps a failure from an earlier run, which --retry-failed would run again."
    if not run.meta.adapters[standing.adapter].shipped and any(job.reused for job in jobs):
        yield f"is reused from an earlier run. {UNSEEN}"
    if retried := [job for job in jobs if job.earlier_failures]:
        yield f"was retried on {counted(len(retried), 'split')}, after {retried[0].earlier_failures}"
    passed = [job for job in jobs if job.ok and not job.disturbed]
    if late := [job.fit_seconds for job in passed if job.fit_seconds > allowed_seconds(job.budget)]:
        yield f"overran its budget on {counted(len(late), 'split')}, taking up to {max(late):.1f} s."
    metrics = run.meta.datasets[jobs[0].dataset].metrics
    if troubled := [job.message for job in passed if job.message and len(job.scores) == len(metrics)]:
        yield f"gave its predictions, and then: {troubled[0]}"
    if missing := sorted({job.missing for job in jobs} - {""}):
        yield f"ran without: {'; '.join(missing)}."
    if mixed := [f"{name} {' and '.join(seen)}" for name, seen in run.versions(jobs).items() if len(seen) > 1]:
        yield f"mixes {'; '.join(mixed)}."


def _build(label: str | None) -> str:
    return f" from {label}" if label else ""


def _setting(run: StoredRun) -> Iterator[str]:
    info, settings, processors = run.meta, run.meta.settings, run.meta.processors
    if not run.finished:
        yield f"Unfinished: {len(run.jobs)} of {run.planned} jobs. A table uses the splits that all its rows have."
    commit = f" Commit {info.commit[:7]}{' with changes' if info.dirty else ''}." if info.commit else ""
    splits = f" Splits: {settings.split}, {settings.test_size:.0%} for testing, seed {settings.seed}."
    if all(dataset.resampling for dataset in info.datasets.values()):
        splits = f" Seed {settings.seed}."
    yield (
        f"Each job had {counted(settings.cores, 'core')} and {settings.memory_mb} MB"
        f"{' on ' if processors else ''}{' or '.join(processors)}.{splits}{commit}"
    )
    if len(processors) > 1:
        yield "This run mixes processors, so its jobs did not all get the same amount of computing."
    if not all(provenance.pinned for provenance in info.provenance.values()):
        yield "This platform cannot hold a job to its cores: they were only asked for."
    lines = []
    for name, adapter in sorted(info.adapters.items()):
        package, builds = adapter.package or "", adapter.builds
        if seen := run.versions(run.jobs_of(name)).get(package):
            lines.append(f"{name} ran {package} {' and '.join(seen)}{_build(builds.get(package))}")
        lines += [f"{name} had {other}{_build(build)}" for other, build in builds.items() if other != package]
    if lines:
        yield f"Versions: {'; '.join(lines)}."
