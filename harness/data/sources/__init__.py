"""The places that datasets come from. Each subclass of `Source` in a file here is offered what a user names."""

from pathlib import Path
from typing import Any

from harness import plugins
from harness.data.sources.source import Source
from harness.data.task import Task
from harness.tables.options import TableOptions

_NO_OPTIONS = TableOptions()


def resolve(given: Any) -> Source:
    """The source of a name, `name:key=value`, a `.py` file, a table file, `openml:ID`, a DataFrame or a `Dataset`."""
    given = str(given) if isinstance(given, Path) else given
    return next(source for source in (kind(given) for kind in plugins.kinds_of(Source)) if source.suits())


def load(given: Any, options: TableOptions = _NO_OPTIONS) -> Task:
    """Loads the first task of a source. No simulation stands in for a named dataset whose files are absent."""
    return next(resolve(given).tasks(options))
