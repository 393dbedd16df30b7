"""The contract between the harness and a source of data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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
    #: What the leaderboard ranks by: a name or a function. By default "map" with lists, "auc" with two classes, "kappa"
    #: with more, and "rmse" for numbers.
    metric: str | Callable[..., float] | None = None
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
    #: "classification" or "regression", for labels that could be either.
    task: str | None = None
    #: How much each row counts, in fitting and scoring. Rows that weigh 0 are left out.
    weights: ArrayLike | None = None
    #: Dates or numbers. Each repeat then trains on the past and tests on the next stretch.
    times: ArrayLike | None = None
    #: Given folds: rows with one value are one repeat's test rows, and rows with -1 always train.
    folds: ArrayLike | None = None
    #: A given test set with the same columns: `(X, y)`, or a `Dataset` if it needs weights, times or lists.
    test: Dataset | tuple[pd.DataFrame, ArrayLike] | None = None
