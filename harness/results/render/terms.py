"""Words for what rows ran with: their budgets, their hardware and their runs."""

from collections.abc import Iterable, Sequence
from typing import Any

from harness.results.analysis.standings import UNEQUAL, Board
from harness.results.analysis.summary import Summary
from harness.results.render.figures import listed
from harness.results.store.terms import Terms
from harness.text import counted

HEADING = "ran with"
RULE = "Only the largest group of rows with the same budget, cores and processor gets verdicts."
#: What CSV and JSON have beyond their usual columns, for an imported or joined run.
COLUMNS = ("table_budget", "cores", "processor", "run", "source")


def at(*tables: Board | Summary) -> str:
    """The budgets of the tables' rows as the end of a phrase, such as " at 30 s", or nothing if none is stated."""
    boards = [board for table in tables for board in (table.boards if isinstance(table, Summary) else [table])]
    budgets = sorted({terms.budget for board in boards for terms in board.terms.values()})
    return f" at {listed([seconds(one) for one in budgets])}" if any(budgets) else ""


def seconds(budget: float) -> str:
    return f"{budget:g} s" if budget else "an unstated budget"


def hardware(terms: Terms) -> str:
    if not terms.cores and not terms.processor:
        return "unstated hardware"
    cores = counted(terms.cores, "core") if terms.cores else "unstated cores"
    return f"{cores}, {terms.processor or 'unstated processor'}"


def label(each: Iterable[Terms]) -> str:
    """What a row ran with, as in "mine: 30 s, 1 core, AMD EPYC". Across datasets, it may have had several terms."""
    runs: dict[str, dict[str, None]] = {}
    for terms in each:
        budget = seconds(terms.budget).removeprefix("an ")
        runs.setdefault(f"{budget}, {hardware(terms)}", {})[terms.run] = None
    return "; ".join(
        f"{', '.join(names) if len(names) < 3 else counted(len(names), 'run')}: {words}"
        for words, names in runs.items()
    )


def labels(boards: Sequence[Board]) -> dict[str, str]:
    """Each adapter's label on these boards, or none at all if each board has only rows on equal terms."""
    if not any(board.mixed for board in boards):
        return {}
    adapters = dict.fromkeys(name for board in boards for name in board.terms)
    return {name: label(board.terms[name] for board in boards if name in board.terms) for name in adapters}


def verdict(word: str, blank: str = "no verdict") -> str:
    return blank if word == UNEQUAL else word


def values(adapter: str, boards: Sequence[Board]) -> dict[str, Any]:
    """An adapter's own `budget`, and the `COLUMNS`. What differs between the boards is listed with semicolons."""
    each = [board.terms[adapter] for board in boards]

    def cell(name: str, unknown: Any = None) -> Any:
        found = list(dict.fromkeys(getattr(terms, name) for terms in each))
        if len(found) == 1:
            return found[0] or unknown
        return "; ".join(f"{one:g}" if isinstance(one, float) else str(one or "unstated") for one in found)

    own = {name: cell(name) for name in COLUMNS[1:]}
    return {"budget": cell("budget", 0.0), "table_budget": boards[0].budget, **own}
