"""The contract between the harness and a source of data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Dataset:
    """A labelled table. Everything with one entry per row is matched to `X` by position."""

    #: A column's dtype gives its kind: numeric, `category`, or `string` for free text.
    X: pd.DataFrame
    #: The labels. Rows without one are left out.
    y: ArrayLike
    #: With two classes. By default `1` or `true` where those are the labels, else the rarer one.
    positive: Any = None
    #: What the leaderboard ranks by. By default "map" with lists, "auc" with two classes and "kappa" with more.
    metric: str | None = None
    #: Rows with one value stay on one side of a split.
    groups: ArrayLike | None = None
    #: Rows with one value are ranked against each other. Without `groups`, a split keeps these whole.
    lists: ArrayLike | None = None
    #: One value per distinct raw row, so that a change of features keeps the splits. By default judged on `X`.
    copies: ArrayLike | None = None
    #: Columns that training may use but that are unknown at prediction time.
    side: pd.DataFrame | None = None
    #: Column name to role, such as "item" or "context".
    roles: Mapping[str, str] = field(default_factory=dict)
    #: A simulation's true probability of the positive class.
    truth: ArrayLike | None = None
    #: Where the data comes from, for the leaderboard's heading.
    source: str = ""
    #: How the data was read, said when a run starts.
    notes: tuple[str, ...] = ()
    #: What a reader of the scores must know, such as a suspected leak. Repeated under the leaderboard.
    warnings: tuple[str, ...] = ()
