"""What differs between two runs, apart from their scores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.results.store.folder import StoredRun
from harness.results.store.schema import IDENTIFYING


def differences(a: StoredRun, b: StoredRun, adapters: Sequence[tuple[str, str]]) -> list[str]:
    """Describes each difference in a line. `adapters` pairs the two names of each adapter that both runs have."""
    if a.is_plain and b.is_plain:
        settings = [run.meta.settings.pick(*IDENTIFYING, "repeats") for run in (a, b)]
    else:
        settings = [_stated(run) for run in (a, b)]
    found = [f"Setting {line}." for line in _changes(*settings)]
    for name in (name for name in b.meta.datasets if name in a.meta.datasets):
        before, after = a.meta.datasets[name], b.meta.datasets[name]
        if before.imported or after.imported:
            found += [f"{name}: not shown to be the same OpenML task."] * (not before.same_labels(after))
            continue
        if before.labels != after.labels:
            found.append(f"{name}: other labels ({before.rows:,} → {after.rows:,} rows).")
        if before.features != after.features:
            found.append(f"{name}: other features ({before.columns:,} → {after.columns:,} columns).")
    if a.meta.scoring != b.meta.scoring and a.is_plain and b.is_plain:
        found.append("The scoring code.")

    affected = defaultdict(list)
    for old, new in adapters:
        for change in _adapter_changes(a, old, b, new):
            affected[change].append(new)
    return found + [f"{', '.join(names)}: {change}." for change, names in affected.items()]


def _stated(run: StoredRun) -> dict[str, str]:
    """The settings that an imported or joined run has."""
    each = {row.terms for row in run.rows.values()}
    return {
        name: ",".join(f"{one:g}" if one else "unstated" for one in sorted({getattr(terms, name) for terms in each}))
        for name in ("budget", "cores")
    }


def _adapter_changes(a: StoredRun, old: str, b: StoredRun, new: str) -> Iterator[str]:
    before, after = a.meta.adapters[old], b.meta.adapters[new]
    if _is_imported(a, old) or _is_imported(b, new):
        # A file has no code and no packages, and their absence is no change.
        yield from _changes(_published_facts(a, old), _published_facts(b, new))
        return
    yield from (f"parameter {line}" for line in _changes(before.parameters, after.parameters))
    yield from (f"build of {line}" for line in _changes(before.builds, after.builds))
    sides = (a, a.jobs_of(old)), (b, b.jobs_of(new))
    used = [run.provenances(jobs) for run, jobs in sides]
    yield from (f"the variable {name}" for name in _edited(*([one.variables for one in side] for side in used)))
    edited = _edited(*([one.files for one in side] for side in used))
    if edited or before.source != after.source:
        yield "adapter code" + (f" ({', '.join(name.rpartition(':')[2] for name in edited)})" if edited else "")
    then, now = (run.versions(jobs) for run, jobs in sides)
    # A job that failed early imported less, which is no change of version.
    finished = all(any(job.ok for job in jobs) for _, jobs in sides)
    names = sorted(then.keys() | now.keys() if finished else then.keys() & now.keys())
    yield from _changes(*({name: " and ".join(side.get(name, ["none"])) for name in names} for side in (then, now)))


def _is_imported(run: StoredRun, adapter: str) -> bool:
    return any(row.terms.source for (_, _, name), row in run.rows.items() if name == adapter)


def _published_facts(run: StoredRun, adapter: str) -> dict[str, str]:
    """As much of what an adapter ran with as a published file can state."""
    seen = run.versions(run.jobs_of(adapter))
    keys = {"processor": "processor", "version": run.meta.adapters[adapter].package or ""}
    return {fact: " and ".join(seen.get(key, ["unstated"])) for fact, key in keys.items()}


def _edited(before: list[dict[str, str]], after: list[dict[str, str]]) -> list[str]:
    """The files or variables that both sides used, but with different fingerprints."""
    then, now = ({name: state for one in side for name, state in one.items()} for side in (before, after))
    return sorted(name for name in then if now.get(name, then[name]) != then[name])


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield f"{name} {_shown(before.get(name))} → {_shown(after.get(name))}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(f"{one:g}" for one in value)
    return "none" if value is None else str(value)
