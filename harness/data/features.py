"""A task's columns without its rows: all that it takes to read new rows as the training rows were read."""

from dataclasses import dataclass

from harness.data.task import Task
from harness.tables.kinds import Reading


@dataclass(frozen=True)
class Column:
    #: As in the user's table, and as adapters get it.
    origin: str
    name: str
    #: "numeric", "category", "text" or "date".
    kind: str
    #: Of its values as adapters get them.
    dtype: str
    #: The share of the training rows in which it is unknown.
    unknown: float
    #: In the order of their codes.
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Features:
    """Saved models store this, so a new field needs a default."""

    #: The task's name.
    name: str
    reading: Reading
    #: The columns that were left out as ids.
    ids: tuple[str, ...]
    #: Whether rows are ranked within lists.
    ranked: bool
    #: The most unknown values that one training row has.
    most_unknown: int
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, task: Task) -> "Features":
        unknown = task.X.isna()
        columns = tuple(
            Column(
                task.origins[name],
                name,
                kind := task.kinds[name],
                values.dtype.name,
                round(float(share), 4),
                tuple(values.cat.categories) if kind == "category" else (),
            )
            for (name, values), share in zip(task.X.items(), unknown.mean(), strict=True)
        )
        most = int(unknown.sum(axis=1).max())
        return cls(task.name, task.reading, task.ids, task.rows.lists is not None, most, columns)

    @property
    def origins(self) -> dict[str, str]:
        """Each column's name for adapters, to its name in the user's table."""
        return {column.name: column.origin for column in self.columns}
