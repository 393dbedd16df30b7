"""Finds the datasets of several runs that have the same labels and splits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from harness.results.store.schema import DatasetInfo, MetricInfo, RunInfo, SplitInfo


@dataclass(frozen=True, eq=False)
class Member:
    """A dataset as one run has it."""

    run: str
    name: str
    info: DatasetInfo


def match(runs: Mapping[str, RunInfo]) -> tuple[dict[str, list[Member]], list[str]]:
    """Each dataset of the join by its name there, with what it stands for in each run, and notes on what is not plain.

    Two datasets are one if their labels and splits match, they have a metric in common, and they share their name,
    their features or their OpenML task.
    """
    groups: list[list[Member]] = []
    for run, meta in runs.items():
        members = [Member(run, name, info) for name, info in meta.datasets.items()]
        # A namesake has the first claim, since two datasets of one run may differ in nothing but their features.
        for is_akin in (_is_namesake, _has_same_content):
            left: list[Member] = []
            for member in members:
                akin = (group for group in groups if any(is_akin(member, other) for other in group))
                next((group for group in akin if _fits(member, group)), left).append(member)
            members = left
        groups += [[member] for member in members]

    by_name = defaultdict(list)
    for group in groups:
        by_name[group[0].name].append(group)
    named: dict[str, list[Member]] = {}
    for group in groups:
        first, namesakes = group[0], by_name[group[0].name]
        tasks = [other[0].info.openml_task for other in namesakes]
        suffix = f"-{first.info.openml_task}" if all(tasks) and len(set(tasks)) == len(tasks) else f" [{first.run}]"
        name = first.name + suffix * (len(namesakes) > 1)
        named[unused(name, {*named, *by_name}) if len(namesakes) > 1 else name] = group
    return named, list(_notes(named))


def merged(group: list[Member]) -> DatasetInfo:
    """The dataset with the metrics that all its runs have, and the splits that any has."""
    infos = sorted((member.info for member in group), key=lambda info: info.imported)
    common = _common_metrics(infos)
    main = next((info.metric for info in infos if info.metric in common), next(iter(common)))
    metrics = {name: replace(one, shown=one.shown or name == main) for name, one in common.items()}
    warnings = list(dict.fromkeys(warning for info in infos for warning in info.warnings))
    if others := [member.run for member in group if member.info.metric != main]:
        warnings.append(f"Reranked: the adapters of {', '.join(others)} were fitted for a ranking by another metric.")
    with_features = [member for member in group if not member.info.imported]
    if len({member.info.features for member in with_features}) > 1:
        warnings.append(f"The features differ between {', '.join(member.run for member in with_features)}.")
    splits = [
        _split([info.splits[repeat] for info in infos if repeat < len(info.splits)])
        for repeat in range(max(len(info.splits) for info in infos))
    ]
    return replace(infos[0], metric=main, metrics=metrics, warnings=warnings, splits=splits)


def unused(name: str, taken: set[str]) -> str:
    """The name, with a number after it if it is taken."""
    return next(one for one in (name, *(f"{name} {n}" for n in range(2, len(taken) + 3))) if one not in taken)


def _is_namesake(member: Member, other: Member) -> bool:
    return member.name == other.name


def _has_same_content(member: Member, other: Member) -> bool:
    own, theirs = member.info, other.info
    return bool(own.openml_task and own.openml_task == theirs.openml_task) or (
        not own.imported and own.features == theirs.features
    )


def _fits(member: Member, group: list[Member]) -> bool:
    return all(other.run != member.run for other in group) and not _obstacle(member, group)


def _obstacle(member: Member, group: list[Member]) -> str:
    """Why a dataset cannot be one with these, or "" if it can."""
    own, others = member.info, [other.info for other in group]
    for other in others:
        if not own.same_labels(other):
            if own.openml_task and other.openml_task and own.openml_task != other.openml_task:
                return "they are different OpenML tasks"
            unproven = own.imported or other.imported
            return "no OpenML task shows that their splits match" if unproven else "their labels differ"
        if not own.same_splits(other, range(min(len(own.splits), len(other.splits)))):
            return "their splits differ"
    return "" if _common_metrics([own, *others]) else "they have no metric in common"


def _common_metrics(infos: list[DatasetInfo]) -> dict[str, MetricInfo]:
    return {
        name: one
        for name, one in infos[0].metrics.items()
        if all(name in info.metrics and info.metrics[name].definition == one.definition for info in infos)
    }


def _split(versions: list[SplitInfo]) -> SplitInfo:
    """The first one, but with a published constant where there is one, so that published failures count as before."""
    return replace(versions[0], constant={name: value for one in versions for name, value in one.constant.items()})


def _notes(named: Mapping[str, list[Member]]) -> Iterator[str]:
    first_named: dict[str, str] = {}
    apart: dict[str, dict[str, None]] = defaultdict(dict)
    for name, group in named.items():
        for member in group:
            if (earlier := first_named.setdefault(member.name, name)) != name:
                why = _obstacle(member, named[earlier]) or "each matches another dataset"
                apart[why] |= dict.fromkeys([earlier, name])
    yield from (f"Kept apart despite their names, as {why}: {', '.join(names)}." for why, names in apart.items())
    if aliases := [
        f"{member.name} of {member.run} is {name}"
        for name, group in named.items()
        for member in group
        if member.name != group[0].name
    ]:
        yield f"The same data under other names: {'; '.join(aliases)}."
