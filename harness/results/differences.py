"""What differs between two runs, apart from their scores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.results.folder import Run
from harness.results.leaderboard import versions

_SETTINGS = ("budget", "grace", "repeats", "seed", "test_size", "split", "cores", "memory_mb")


def differences(a: Run, b: Run, adapters: Sequence[tuple[str, str]]) -> list[str]:
    """`adapters` holds the name in each run of those that both have."""
    found = [f"Setting {line}." for line in _changes(*(_pick(run.info["settings"], _SETTINGS) for run in (a, b)))]
    for name in (name for name in b.info["datasets"] if name in a.info["datasets"]):
        before, after = a.info["datasets"][name], b.info["datasets"][name]
        if before["labels"] != after["labels"]:
            found.append(f"{name}: other labels ({before['rows']:,} → {after['rows']:,} rows).")
        if before["features"] != after["features"]:
            found.append(f"{name}: other features ({before['columns']:,} → {after['columns']:,} columns).")
    if a.info["scoring"] != b.info["scoring"]:
        found.append("The scoring code.")

    affected = defaultdict(list)
    for old, new in adapters:
        for change in _adapter_changes(a, old, b, new):
            affected[change].append(new)
    return found + [f"{', '.join(names)}: {change}." for change, names in affected.items()]


def _adapter_changes(a: Run, old: str, b: Run, new: str) -> Iterator[str]:
    before, after = a.info["adapters"][old], b.info["adapters"][new]
    yield from (f"parameter {line}" for line in _changes(before["parameters"], after["parameters"]))
    yield from (f"build of {line}" for line in _changes(before["builds"], after["builds"]))
    variables_before, variables_after = _recorded(a, old, "variables"), _recorded(b, new, "variables")
    for name in sorted(variables_before.keys() & variables_after.keys()):
        if variables_before[name] != variables_after[name]:
            yield f"the variable {name}"
    (files_before, used_before), (files_after, used_after) = _used(a, old), _used(b, new)
    edited = sorted(name for name in files_before if files_after.get(name, files_before[name]) != files_before[name])
    if edited or before["source"] != after["source"]:
        yield "adapter code" + (f" ({', '.join(name.rpartition(':')[2] for name in edited)})" if edited else "")
    # A job that failed early imported less, which is no change of version.
    finished = all(
        (run.scores[run.scores["adapter"] == name]["status"] == "ok").any() for run, name in ((a, old), (b, new))
    )
    names = sorted(used_before.keys() | used_after.keys() if finished else used_before.keys() & used_after.keys())
    yield from _changes(_pick(used_before, names), _pick(used_after, names))


def _used(run: Run, adapter: str) -> tuple[dict[str, str], dict[str, str]]:
    """The files and the versions that an adapter's jobs ran with."""
    jobs = run.scores[run.scores["adapter"] == adapter].drop_duplicates("provenance").to_dict("records")
    return _recorded(run, adapter, "files"), {
        name: " and ".join(sorted(seen)) for name, seen in versions(run, jobs).items()
    }


def _recorded(run: Run, adapter: str, part: str) -> dict[str, str]:
    """The fingerprints of the "files" or "variables" that an adapter's jobs used."""
    keys = run.scores["provenance"][run.scores["adapter"] == adapter].unique()
    return {name: state for key in keys if key for name, state in run.info["provenance"][key][part].items()}


def _pick(values: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: values.get(name) for name in names}


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    for name in {**before, **after}:
        if before.get(name) != after.get(name):
            yield f"{name} {_shown(before.get(name))} → {_shown(after.get(name))}"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(f"{one:g}" for one in value)
    return "none" if value is None else str(value)
