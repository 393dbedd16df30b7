"""What a user says about a table. Light enough for `--help` to import."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from harness.errors import UserError, unknown

KINDS = ("numeric", "category", "text", "date")


@dataclass(frozen=True)
class TableOptions:
    """Columns go by their names in the file. A dataset defined in code has no use for those that read a file."""

    target: str | None = None
    positive: str | None = None
    group: str | None = None
    rank_within: str | None = None
    drop: tuple[str, ...] = ()
    metric: str | None = None
    #: Column name to one of `KINDS`, in place of the kind that its values suggest.
    kinds: Mapping[str, str] = field(default_factory=dict)
    #: Of a text file. By default UTF-8.
    encoding: str | None = None
    #: The header's line, counted from 1, or "none". By default it is the line that names the target.
    header: str | None = None
    #: Of a workbook. By default the one sheet that has the target.
    sheet: str | None = None
    #: "." or ",". Needed only where the values leave it open, as 1,234 does.
    decimal: str | None = None
    #: Such as "%d/%m/%Y". Needed only where the values leave it open, as 01/02/2024 does.
    date_format: str | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that these options name."""
        return (*self.roles, *self.drop, *self.kinds)

    @property
    def roles(self) -> tuple[str, ...]:
        """The target, group and list columns."""
        return tuple(name for name in (self.target, self.group, self.rank_within) if name is not None)

    def within(self, columns: Collection[str]) -> "TableOptions":
        """Without the groups, lists and dropped columns that are not among these."""
        group, lists = (name if name in columns else None for name in (self.group, self.rank_within))
        return replace(self, group=group, rank_within=lists, drop=tuple(name for name in self.drop if name in columns))

    def __post_init__(self) -> None:
        for kind in self.kinds.values():
            if kind not in KINDS:
                raise unknown("column kind", kind, KINDS)
        if self.header not in (None, "none") and not (
            str(self.header).isdecimal() and 0 < int(str(self.header)) <= 100
        ):
            raise UserError(f"--header must be none or a line's number up to 100, not {self.header!r}.")
        if self.decimal not in (None, ".", ","):
            raise UserError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
