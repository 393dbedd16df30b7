"""Decides what counts where a published file has several rows for one framework on one split."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from harness.errors import UserError
from harness.results.store.published import Result
from harness.results.store.schema import FAILURES
from harness.text import counted


class Counted(NamedTuple):
    result: Result
    #: The failed attempts that it replaces.
    failures: list[Result]


def resolve(results: list[Result]) -> tuple[list[Counted], list[str]]:
    """The one result that counts for each job, and notes on those that do not."""
    results, notes = _with_variants_named(results)
    kept, copies, replaced = [], 0, 0
    for attempts in _grouped(results, _job).values():
        distinct = list({(one.status, tuple(one.scores.items())): one for one in attempts}.values())
        last = _last(attempts) if len(distinct) > 1 else attempts[-1]
        kept.append(Counted(last, [one for one in distinct if one.status in FAILURES and one.status != last.status]))
        copies, replaced = copies + len(attempts) - len(distinct), replaced + len(distinct) - 1
    notes += [f"Left out, as another row has the same result of the same job: {counted(copies, 'row')}."] * bool(copies)
    notes += [f"Left out, as a later attempt at the same job counts: {counted(replaced, 'row')}."] * bool(replaced)
    return kept, notes


def _job(result: Result) -> Hashable:
    return result.dataset, result.adapter, result.budget, result.fold


def _grouped(results: Iterable[Result], key: Callable[[Result], Hashable]) -> dict[Hashable, list[Result]]:
    groups = defaultdict(list)
    for one in results:
        groups[key(one)].append(one)
    return groups


def _hardware(result: Result) -> str:
    return ", ".join(filter(None, [counted(result.cores, "core") if result.cores else "", result.processor]))


def _with_variants_named(results: list[Result]) -> tuple[list[Result], list[str]]:
    """Makes several adapters of a framework that ran one job in several versions, or one task on several machines."""
    jobs = _grouped((one for one in results if one.scores), _job).values()
    tasks = _grouped(results, lambda one: (one.dataset, one.adapter, one.budget)).values()
    facets: list[tuple[Callable[[Result], str], Iterable[list[Result]]]] = [
        (lambda one: one.version, jobs),
        (lambda one: one.parameters, jobs),
        (_hardware, tasks),
    ]
    varying = [
        (facet, {group[0].adapter for group in groups if len(set(map(facet, group))) > 1}) for facet, groups in facets
    ]
    named, names = [], dict[str, None]()
    for one in results:
        if told := [facet(one) or "default" for facet, adapters in varying if one.adapter in adapters]:
            names[name := f"{one.adapter} [{', '.join(told)}]"] = None
        named.append(dataclasses.replace(one, adapter=name) if told else one)
    note = f"Kept apart, as their versions, parameters or hardware differ: {', '.join(names)}."
    return named, [note] * bool(names)


def _last(attempts: list[Result]) -> Result:
    """The latest of attempts that differ. Without times, a score is taken for the retry of a failure."""
    candidates = [one for one in attempts if one.scores] or attempts[-1:]
    with contextlib.suppress(ValueError):
        times = [datetime.fromisoformat(one.time) for one in attempts]
        times = [time if time.tzinfo else time.replace(tzinfo=UTC) for time in times]
        candidates = [one for one, time in zip(attempts, times, strict=True) if time == max(times)]
        candidates = [one for one in candidates if one.scores] or candidates[-1:]
    if other := next((one for one in candidates if one.scores != candidates[0].scores), None):
        raise UserError(
            f"Data rows {candidates[0].line} and {other.line} give {other.adapter} different scores on fold "
            f"{other.fold} of {other.dataset}, and no time says which is the later. Remove one, or rename it."
        )
    return candidates[-1]
