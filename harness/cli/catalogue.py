"""`list`."""

from harness import plugins
from harness.data import sources
from harness.errors import UserError
from harness.jobs import adapters, resources
from harness.jobs.installed import Installed
from harness.jobs.slot import Limits, Slot
from harness.results import folder, formats, locate
from harness.results.formats import Section
from harness.worker.protocol import Report


def show() -> None:
    with Slot(resources.shares()[0]) as slot:
        known = [_adapter(name, slot) for name in adapters.known()]
    sections = [_section("Adapters", "adapter", known), _section("Datasets", "dataset", sources.catalogue()), _runs()]
    print(formats.to_markdown(sections), end="")


def _adapter(name: str, slot: Slot) -> tuple[str, str, str | None]:
    """Its name, its description and what it lacks. Installs nothing."""
    try:
        adapter = adapters.resolve_one(name)
        installed = Installed(adapter, build=False)
        report = installed.obstacle or Report()
        # Importing every framework would take half a minute, and a header tells what its adapter needs.
        if not adapter.requirements or (adapter.file and b"def require(" in adapter.file.read_bytes()):
            report = installed.probe(slot, Limits(budget=1, grace=10))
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
            run = folder.Run.load(path)
            notes.append(f"{path}: {len(run.scores)} of {run.planned} jobs; {locate.outline(run.info)}")
        except UserError as error:
            notes.append(str(error))
    return Section("Runs", intro="" if notes else "None under results/ yet.", notes=notes)
