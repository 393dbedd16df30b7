"""Gives an adapter its date columns: as dates if it takes them, and else as numbers with their calendar parts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_PARTS = ("hour", "weekday", "day", "month")
_MILLISECONDS_PER_DAY = 86_400_000


class DateColumns:
    """Converts the columns `names`, which count days since 1970. The training rows decide which parts to add."""

    def __init__(self, X: pd.DataFrame, names: Sequence[str], takes_dates: bool) -> None:
        self._as_dates = list(names) if takes_dates else []
        #: Each new column's name, with its date column and its part.
        self._parts: dict[str, tuple[str, str]] = {}
        for name in () if takes_dates else names:
            dates = _dates(X[name])
            for part in (part for part in _PARTS if getattr(dates.dt, part).nunique() > 1):
                new = f"{name}_{part}"
                while new in X.columns or new in self._parts:
                    new += "_"
                self._parts[new] = name, part

    def present(self, X: pd.DataFrame) -> pd.DataFrame:
        presented = X.copy(deep=False)
        for name in self._as_dates:
            presented[name] = _dates(X[name])
        dates = {name: _dates(X[name]) for name in {name for name, _ in self._parts.values()}}
        for new, (name, part) in self._parts.items():
            presented[new] = getattr(dates[name].dt, part).astype(np.float32)
        return presented


def _dates(days: pd.Series) -> pd.Series:
    """Converts days since 1970 to dates. Their unit is microseconds, which reach the year 9999."""
    milliseconds = np.round(days.to_numpy(np.float64) * _MILLISECONDS_PER_DAY)
    return pd.Series(milliseconds.astype("datetime64[ms]").astype("datetime64[us]"), index=days.index)
