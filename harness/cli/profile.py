"""The `inspect` command, which prints a dataset's profile."""

from typing import Any

from harness import options
from harness.data import sources
from harness.data.profile import STRONG, profile
from harness.results.render import formats
from harness.results.render.formats import Section
from harness.tables.options import TableOptions
from harness.text import counted

_PAIRS = 20


def show(dataset: str, given: dict[str, Any]) -> None:
    task = sources.load(dataset, options.read(TableOptions, given))
    found = profile(task)
    facts = [
        *task.notes,
        *(warning for warning in task.warnings if not warning.startswith("Suspected leak")),
        f"{counted(found.duplicates, 'duplicate row')}, {found.conflicts:,} of them with another label.",
        *([f"A split keeps each of {counted(found.groups, 'group')} whole."] if found.groups else []),
        *([f"Rows are ranked within {counted(found.lists, 'list')}."] if found.lists else []),
        f"Columns that look like ids: {', '.join(found.ids) or 'none'}.",
        f"Columns that give the label away: {', '.join(found.leaks) or 'none'}.",
    ]
    positive = task.target.classes[1] if len(task.target.classes) == 2 else None
    classes = [
        [f"{label} (positive)" if label == positive else label, f"{rows:,}", f"{rows / found.rows:.1%}"]
        for label, rows in found.classes.items()
    ]
    sections = [
        Section(
            title=f"{task.name}: {counted(found.rows, 'row')}, {counted(len(found.columns), 'feature')}",
            intro=f"{task.source.rstrip('.')}. Main metric: {task.metric.label}.".lstrip(". "),
            headers=["class", "rows", "share"] if classes else ["target", "value"],
            rows=classes or [[name, f"{value:,.6g}"] for name, value in found.spread.items()],
            notes=facts,
        ),
        Section(
            title=f"Pairs with a rank correlation of {STRONG} or more: {len(found.correlated):,}",
            intro=f"The strongest {_PAIRS}:" if len(found.correlated) > _PAIRS else "",
            headers=["column", "column", "correlation"],
            rows=[[first, second, f"{value:.3f}"] for first, second, value in found.correlated.to_numpy()[:_PAIRS]],
        ),
        Section(
            title="Columns",
            headers=["column", "kind", "missing", "distinct"],
            rows=[[name, kind, f"{share:.1%}", f"{count:,}"] for name, kind, share, count in found.columns.to_numpy()],
        ),
    ]
    print(formats.to_markdown(sections), end="")
