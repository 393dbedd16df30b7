"""The `list` command, which shows the adapters, datasets and runs."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from harness import plugins
from harness.data.sources.defined import catalogue
from harness.errors import UserError
from harness.execution import adapters, readiness, resources
from harness.execution.slot import Slot
from harness.results.render import formats
from harness.results.render.formats import Section
from harness.results.store import folder, locate
from harness.text import command


def show() -> None:
    names, allocations = list(adapters.known()), resources.allocate(min(4, resources.usable_cores()))
    # A user's adapter is really imported, which can take seconds.
    with ThreadPoolExecutor() as threads:
        parts = threads.map(_adapters, (names[start :: len(allocations)] for start in range(4)), allocations)
        known = sorted(itertools.chain(*parts))
    unloaded = (
        f"A built-in adapter is ready once its packages are installed. `{command('check', 'NAME')}` tries it out."
    )
    sections = [_section("Adapters", "adapter", known, unloaded), _section("Datasets", "dataset", catalogue()), _runs()]
    print(formats.to_markdown(sections), end="")


def _adapters(names: list[str], allocation: resources.Allocation) -> list[tuple[str, str, str | None]]:
    with Slot(allocation, timed=False) as slot:
        return [_adapter(name, slot) for name in names]


def _adapter(name: str, slot: Slot) -> tuple[str, str, str | None]:
    """An adapter's name, its description and what it lacks, found without installing anything."""
    try:
        adapter = adapters.resolve_one(name)
        lack = readiness.lack(adapter, slot)
    except UserError as error:
        return name, "", str(error)
    return name, plugins.summary(adapter.file) if adapter.file else adapter.target, lack


def _section(title: str, noun: str, entries: list[tuple[str, str, str | None]], intro: str = "") -> Section:
    rows = [[name, "no" if missing else "yes", description] for name, description, missing in entries]
    notes = [f"{name}: {missing}" for name, _, missing in entries if missing]
    return Section(title, intro=intro, headers=[noun, "ready", "what it is"], rows=rows, notes=notes)


def _runs() -> Section:
    notes = []
    for path in folder.runs():
        try:
            run = folder.StoredRun.load(path)
            notes.append(f"{path}: {len(run.jobs)} of {run.planned} jobs; {locate.outline(run.meta)}")
        except UserError as error:
            notes.append(str(error))
    return Section("Runs", intro="" if notes else "None under results/ yet.", notes=notes)
