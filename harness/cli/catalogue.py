"""The `list` command, which shows the adapters, datasets and runs."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from harness import plugins
from harness.data.sources.defined import catalogue
from harness.errors import UserError
from harness.execution import adapters, resources
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import Limits, Slot
from harness.results.render import formats
from harness.results.render.formats import Section
from harness.results.store import folder, locate


def show() -> None:
    names, allocations = list(adapters.known()), resources.allocate(min(4, resources.usable_cores()))
    # Each adapter is really imported, which takes seconds for a framework.
    with ThreadPoolExecutor() as threads:
        parts = threads.map(_adapters, (names[start :: len(allocations)] for start in range(4)), allocations)
        known = sorted(itertools.chain(*parts))
    sections = [_section("Adapters", "adapter", known), _section("Datasets", "dataset", catalogue()), _runs()]
    print(formats.to_markdown(sections), end="")


def _adapters(names: list[str], allocation: resources.Allocation) -> list[tuple[str, str, str | None]]:
    with Slot(allocation) as slot:
        return [_adapter(name, slot) for name in names]


def _adapter(name: str, slot: Slot) -> tuple[str, str, str | None]:
    """An adapter's name, its description and what it lacks, found without installing anything."""
    try:
        adapter = adapters.resolve_one(name)
        report = AdapterRuntime(adapter, build=False).probe(slot, Limits(budget=1, grace=10))
    except UserError as error:
        return name, "", str(error)
    return name, plugins.summary(adapter.file) if adapter.file else adapter.target, report.full_message or None


def _section(title: str, noun: str, entries: list[tuple[str, str, str | None]]) -> Section:
    rows = [[name, "no" if missing else "yes", description] for name, description, missing in entries]
    notes = [f"{name}: {missing}" for name, _, missing in entries if missing]
    return Section(title, headers=[noun, "ready", "what it is"], rows=rows, notes=notes)


def _runs() -> Section:
    notes = []
    for path in folder.runs():
        try:
            run = folder.StoredRun.load(path)
            notes.append(f"{path}: {len(run.jobs)} of {run.planned} jobs; {locate.outline(run.meta)}")
        except UserError as error:
            notes.append(str(error))
    return Section("Runs", intro="" if notes else "None under results/ yet.", notes=notes)
