"""What a user says about a table. Light enough for `--help` to import."""

import csv
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from harness.errors import UserError, unknown
from harness.options import Option, as_given

KINDS = ("numeric", "category", "text", "date")
TASKS = ("classification", "regression")
#: Each option that gives a column a role, and the field of a `Dataset` that takes the column.
ROLES = {"group": "groups", "rank_within": "lists", "time": "times", "fold_column": "folds", "weight": "weights"}


def _columns(given: Any) -> tuple[str, ...]:
    if isinstance(given, list | tuple):
        return tuple(map(str, given))
    # As in a CSV file, double quotes keep a comma inside a name.
    return tuple(name.strip() for name in next(csv.reader([str(given)], skipinitialspace=True), []))


def _kinds(given: Any) -> Mapping[str, str]:
    return given if isinstance(given, Mapping) else dict(item.rpartition("=")[::2] for item in _columns(given))


@dataclass(frozen=True)
class TableOptions:
    """The options for a table's columns, by their names in the file, and for reading that file if there is one."""

    target: Annotated[str | None, Option("COLUMN", "the labels")] = None
    task: Annotated[str | None, Option("KIND", "classification or regression (what the labels suggest)")] = None
    positive: Annotated[str | None, Option("LABEL", "of two classes (1 or true if present, else the rarer)")] = None
    group: Annotated[str | None, Option("COLUMN", "rows with one value stay on one side of a split")] = None
    rank_within: Annotated[str | None, Option("COLUMN", "rows with one value are ranked against each other")] = None
    time: Annotated[str | None, Option("COLUMN", "train on the past and test on the future")] = None
    test: Annotated[Any, Option("FILE", "a given test set, with the same columns", as_given)] = None
    fold_column: Annotated[str | None, Option("COLUMN", "given folds, each of which is one repeat's test rows")] = None
    weight: Annotated[str | None, Option("COLUMN", "how much each row counts, in fitting and scoring")] = None
    drop: Annotated[tuple[str, ...], Option("COLUMNS", "that are not features", _columns)] = ()
    metric: Annotated[
        Any, Option("NAME", "to rank by, such as f1, mae, cost:fp=1,fn=20 or FILE.py:FUNCTION (its own)", as_given)
    ] = None
    kinds: Annotated[
        Mapping[str, str], Option("COLUMN=KIND,...", f"{', '.join(KINDS)} (what the values suggest)", _kinds)
    ] = field(default_factory=dict)
    encoding: Annotated[str | None, Option("NAME", "of a text file (utf-8)")] = None
    header: Annotated[
        str | None, Option("LINE", "the header's line, or none to name the columns 1, 2, ... (the one with the target)")
    ] = None
    sheet: Annotated[str | None, Option("NAME", "of a workbook (the one with the target)")] = None
    decimal: Annotated[str | None, Option("MARK", ". or , where the values leave it open, as 1,234 does")] = None
    date_format: Annotated[str | None, Option("FORMAT", "such as %d/%m/%Y, where the values leave it open")] = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that these options name."""
        return (*self.roles, *self.drop, *self.kinds)

    @property
    def roles(self) -> tuple[str, ...]:
        """The target, and the columns that say how rows are split and weighed."""
        return tuple(name for option in ("target", *ROLES) if (name := getattr(self, option)) is not None)

    @property
    def identifying(self) -> tuple[str | None, ...]:
        """The columns that are no features, and are shown as ids beside a row's prediction."""
        return (self.group, self.rank_within, *self.drop)

    @property
    def kept(self) -> tuple[str, ...]:
        """The columns that stay features even if they look like ids."""
        return (*self.kinds, self.time) if self.time else tuple(self.kinds)

    def within(self, columns: Collection[str]) -> "TableOptions":
        """A copy without the roles and dropped columns that are not among `columns`."""
        absent: dict[str, Any] = {option: None for option in ROLES if getattr(self, option) not in columns}
        return replace(self, **absent, drop=tuple(name for name in self.drop if name in columns))

    def __post_init__(self) -> None:
        if self.task not in (None, *TASKS):
            raise unknown("task", str(self.task), TASKS)
        for kind in self.kinds.values():
            if kind not in KINDS:
                raise unknown("column kind", kind, KINDS)
        line = str(self.header)
        if self.header not in (None, "none") and not (line.isdecimal() and 0 < int(line) <= 100):
            raise UserError(f"--header must be none or a line's number up to 100, not {self.header!r}.")
        if self.decimal not in (None, ".", ","):
            raise UserError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
