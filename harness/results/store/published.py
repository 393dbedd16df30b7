"""What the layouts of published results have in common: a table of text, and the rows that are read from it."""

import contextlib
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.data.task_kinds import CONVENTIONAL_METRICS
from harness.errors import UserError
from harness.results.store.schema import Status
from harness.tables import reading
from harness.tables.columns import spell
from harness.tables.options import TableOptions
from harness.tables.writing import unguard

_EMPTY = ("", "nan", "na", "n/a", "none", "null", "<na>")
#: More splits than any published task has. It keeps a wrong column from making millions of them.
_MOST_SPLITS = 1000


@dataclass(frozen=True)
class Result:
    """One published fit. A text of "" and a number of 0 or NaN stand for what the file does not say."""

    line: int
    dataset: str
    openml_task: int | None
    task: str
    adapter: str
    fold: int
    status: Status
    #: The metric that ranks the dataset, and the scores with their natural signs, by the harness's names.
    metric: str
    scores: dict[str, float]
    message: str = ""
    #: Whether lower is better, which only matters for a metric that the harness does not know.
    is_loss: bool = False
    #: A constant predictor's score on this split.
    constant: float = math.nan
    fit_seconds: float = math.nan
    predict_seconds: float = math.nan
    disturbed: str = ""
    version: str = ""
    parameters: str = ""
    #: The file's name for a budget and its hardware.
    constraint: str = ""
    budget: float = 0
    cores: int = 0
    processor: str = ""
    #: When it ended, as ISO 8601.
    time: str = ""


@dataclass(frozen=True)
class Publication:
    """All that was read from a file."""

    layout: str
    results: list[Result]
    notes: tuple[str, ...] = ()
    #: The number of folds and of splits of each task, if the layout fixes them.
    folds: int = 0
    splits: int = 0
    #: The adapter whose Elo the publisher sets to 1000.
    elo_anchor: str = ""


@dataclass(frozen=True)
class Cells:
    """One row of a table."""

    line: int
    values: Mapping[str, str]
    decimal_comma: bool

    def text(self, column: str) -> str:
        """A cell's text, or "" if it is empty, says that it is, or has no such column."""
        value = self.values.get(column, "")
        return "" if value.casefold() in _EMPTY else value

    def name(self, column: str) -> str:
        if not (value := self.values[column]):
            raise self.wrong(column, "a name")
        return value

    def number(self, column: str) -> float:
        text = self.text(column) or "nan"
        try:
            return float(text.replace(",", ".") if self.decimal_comma else text)
        except ValueError:
            raise self.wrong(column, "a number") from None

    def whole(self, column: str, below: float = math.inf) -> int:
        if not (0 <= (number := self.number(column)) < below and number.is_integer()):
            raise self.wrong(column, "a whole number" + (f" from 0 to {below - 1}" if below < math.inf else ""))
        return int(number)

    def seconds(self, column: str) -> float:
        if (number := self.number(column)) < 0 or math.isinf(number):
            raise self.wrong(column, "a number of seconds")
        return number

    def flag(self, column: str) -> bool:
        text = self.text(column).casefold()
        if text not in ("", "0", "0.0", "false", "no", "1", "1.0", "true", "yes"):
            raise self.wrong(column, "true or false")
        return text in ("1", "1.0", "true", "yes")

    def task(self, column: str) -> str:
        if (text := self.text(column).casefold()) not in ("", *CONVENTIONAL_METRICS):
            raise self.wrong(column, "binary, multiclass or regression")
        return text

    @property
    def fold(self) -> int:
        return self.whole("fold", _MOST_SPLITS)

    def wrong(self, column: str, wanted: str) -> UserError:
        return UserError(f"In data row {self.line}, {column} must be {wanted}, not {self.values[column][:60]!r}.")


@dataclass(frozen=True, eq=False)
class Table:
    """A file's known columns, as text."""

    columns: dict[str, list[str]]
    lines: list[int]

    @classmethod
    def read(cls, path: Path, known: Collection[str], encoding: str | None) -> "Table":
        frame = reading.read(path, TableOptions(encoding=encoding), known).numbered(known)
        cells = frame[[name for name in frame.columns if name in known]].astype(object)
        filled = cells.where(cells.notna(), "")
        columns = {name: [unguard(spell(cell)) for cell in column] for name, column in filled.items()}
        return cls(columns, [place + 1 for place in frame.index])

    def rows(self, scores: str) -> Iterator[Cells]:
        """The rows. The column of `scores` shows whether numbers have a decimal comma."""
        text = "".join(self.columns[scores])
        comma = "," in text and "." not in text
        for line, values in zip(self.lines, zip(*self.columns.values(), strict=True), strict=True):
            yield Cells(line, dict(zip(self.columns, values, strict=True)), comma)


def failure(text: str) -> tuple[Status, str]:
    """A failed job's status and message. Of an exception only the type is kept, since its text may quote the data."""
    word, _, rest = text.partition(": ")
    with contextlib.suppress(ValueError):
        if (status := Status(word)) not in (Status.OK, Status.DISTURBED):
            return status, rest
    exception = re.match(r"[\w.]*(Error|Exception)\b", text)
    message = exception[0] if exception else "the file has no score"
    if re.search(r"TimeoutError|Interrupting thread", text):
        return Status.TIMEOUT, message
    is_memory = re.search(r"(?i)MemoryError|unable to allocate|out of memory", text)
    return Status.MEMORY if is_memory else Status.ERROR, message
