"""What a user should know about a dataset before trusting scores on it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.data import leakage
from harness.data.copies import row_codes
from harness.data.task import Task

STRONG = 0.9
_CORRELATED_ROWS = 5_000
_CORRELATED_COLUMNS = 2_000


@dataclass(frozen=True, eq=False)
class Profile:
    """A summary of a task's rows, classes and columns. Columns go by the names they came with."""

    rows: int
    #: Label to number of rows. With two classes, the positive one is last.
    classes: dict[str, int]
    #: For a regression, the target's lowest value, quartiles, highest value and mean.
    spread: dict[str, float]
    #: One row per feature: `column`, `kind`, `missing` (a share) and `distinct`.
    columns: pd.DataFrame
    #: `first`, `second` and their rank `correlation`, where it is strong, strongest first. Judged on a sample of
    #: 5,000 rows and the first 2,000 numeric columns.
    correlated: pd.DataFrame
    #: Rows with the features of an earlier row, ids apart, and how many of those have another label.
    duplicates: int
    conflicts: int
    groups: int | None
    lists: int | None
    ids: list[str]
    leaks: list[str]


def profile(task: Task) -> Profile:
    X, origins = task.X, task.origins
    ids = [name for name in leakage.ids(X) if name not in task.dates]
    codes = row_codes(X.drop(columns=ids))
    first = np.unique(codes, return_index=True)[1]
    columns = [(origins[name], task.kinds[name], column.isna().mean(), column.nunique()) for name, column in X.items()]
    return Profile(
        rows=len(X),
        classes={name: int((task.y == code).sum()) for code, name in enumerate(task.target.classes)},
        spread={} if task.target.classes else _spread(task.y),
        columns=pd.DataFrame(columns, columns=["column", "kind", "missing", "distinct"]),
        correlated=_correlated(X.select_dtypes("number").iloc[:, :_CORRELATED_COLUMNS].rename(columns=origins)),
        duplicates=len(X) - len(first),
        conflicts=int((task.y != task.y[first][codes]).sum()),
        groups=None if task.rows.groups is None else int(task.rows.groups.max()) + 1,
        lists=None if task.rows.lists is None else int(task.rows.lists.max()) + 1,
        ids=[*task.ids, *(origins[name] for name in ids)],
        leaks=[origins[name] for name in leakage.leaks(X, task.target.strata(task.y), task.kept_whole("grouped"))],
    )


def _spread(y: np.ndarray) -> dict[str, float]:
    shares = {"lowest": 0, "lower quartile": 0.25, "median": 0.5, "upper quartile": 0.75, "highest": 1}
    return {name: float(np.quantile(y, share)) for name, share in shares.items()} | {"mean": float(y.mean())}


def _correlated(X: pd.DataFrame) -> pd.DataFrame:
    """The strongly correlated pairs, over rows with both values. `DataFrame.corr` takes minutes on a wide table."""
    ranks = X.sample(min(len(X), _CORRELATED_ROWS), random_state=0).rank()
    known = ranks.notna().to_numpy(np.float64)
    values = (ranks - ranks.mean()).fillna(0).to_numpy(np.float64)
    count, sums = known.T @ known, values.T @ known
    with np.errstate(all="ignore"):
        spread = (values**2).T @ known - sums**2 / count
        matrix = (values.T @ values - sums * sums.T / count) / np.sqrt(spread * spread.T)
    i, j = np.nonzero(np.triu((np.abs(matrix) >= STRONG) & (count >= 10) & (np.minimum(spread, spread.T) > 0.1), 1))
    pairs = pd.DataFrame({"first": X.columns[i], "second": X.columns[j], "correlation": matrix[i, j].round(6)})
    return pairs.sort_values("correlation", key=np.abs, ascending=False, kind="stable", ignore_index=True)
