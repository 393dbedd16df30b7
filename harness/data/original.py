"""How a table looked before it became a task, so that an estimator can be given it in that form again."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from harness.fingerprint import fingerprint
from harness.tables.columns import composed, is_untyped, kind_of, spell


@dataclass(frozen=True)
class Column:
    """A column of a user's DataFrame, without its values."""

    name: Hashable
    dtype: Any
    #: For a dtype that leaves it open, what pandas finds its values to be, such as "string" or "boolean".
    holds: str

    def facts(self) -> list[Any]:
        categories = self.dtype.categories.tolist() if isinstance(self.dtype, pd.CategoricalDtype) else []
        return [repr(self.name), repr(self.dtype), self.holds, repr(categories)]


@dataclass(frozen=True, eq=False)
class Header:
    """The columns of a user's DataFrame, by their names as text."""

    columns: Mapping[str, Column]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Header":
        columns: dict[str, Column] = {}
        for place, (name, dtype) in enumerate(frame.dtypes.items()):
            holds = types.infer_dtype(frame.iloc[:, place]) if is_untyped(dtype) else ""
            columns.setdefault(str(name), Column(name, dtype, holds))
        return cls(columns)

    def only(self, features: Iterable[str], ids: Iterable[str]) -> "Header":
        """The header of these columns. An id keeps just its name, since its categories would be its values."""
        named = {name: Column(self.columns[name].name, None, "") for name in ids if name in self.columns}
        return Header({name: self.columns[name] for name in features if name in self.columns} | named)


@dataclass(frozen=True, eq=False)
class Original:
    #: Each column's name in a task's `X` to the name it came with.
    origins: Mapping[str, str]
    #: The columns that were left out as ids.
    ids: Sequence[str]
    #: The label of each code.
    classes: Sequence[str]
    #: The format of each column of dates that came as text.
    date_formats: Mapping[str, str]
    #: None if the table came from a file.
    header: Header | None
    #: The ids and classes that the estimator at hand has the name of.
    named: frozenset[str] = frozenset()

    @cached_property
    def fingerprint(self) -> str:
        given = self.header.columns if self.header else {}
        columns = [given[name].facts() for name in self.origins.values() if name in given]
        return fingerprint(list(self.origins.items()), self.ids, self.classes, dict(self.date_formats), columns)

    def seen_by(self, words: Collection[str]) -> "Original":
        """A copy for an estimator whose code and parameters hold these words, without the unused columns."""
        header = self.header and self.header.only(self.origins.values(), self.ids)
        return replace(self, header=header, named=frozenset(one for one in (*self.ids, *self.classes) if one in words))

    def blank_ids(self) -> list[str]:
        """The ids that the estimator names, as it does to drop them. It gets them with 0 in every row."""
        return [name for name in self.ids if name in self.named]

    def labels(self) -> np.ndarray:
        """What stands for each class in `y`: its label if the estimator names one, as `class_weight` does, or its code.

        Codes are what every library takes, and what scikit-learn's scorers expect.
        """
        if self.named.isdisjoint(self.classes) or set(self.classes) == {"False", "True"}:
            return np.arange(len(self.classes))
        return typed_classes(self.classes)

    def with_names(self, X: pd.DataFrame) -> pd.DataFrame:
        """A task's rows under the user's names. All strings are categories."""
        texts = {name: "category" for name, dtype in X.dtypes.items() if isinstance(dtype, pd.StringDtype)}
        return self._renamed(X.astype(texts) if texts else X)

    def as_given(self, X: pd.DataFrame) -> pd.DataFrame:
        """A task's rows, whose dates are `datetime64`, with the user's names and dtypes.

        The strings of a file have the dtype `object`, as `pandas.read_csv` gives them.
        """
        given, changed = self.header.columns if self.header else {}, {}
        for name, dtype in X.dtypes.items():
            origin = self.origins[str(name)]
            if column := given.get(origin):
                if not (dtype == column.dtype and dtype.kind == "f"):
                    changed[name] = _restored(X[name], column, self.date_formats.get(origin))
            elif dtype.kind not in "fM":
                changed[name] = _objects(X[name])
        if changed:
            X = pd.concat([X.drop(columns=list(changed)), pd.DataFrame(changed)], axis=1)[X.columns]
        return self._renamed(X)

    def _renamed(self, X: pd.DataFrame) -> pd.DataFrame:
        given = self.header.columns if self.header else {}
        names = [*(self.origins.get(name, name) for name in X.columns), *(blank := self.blank_ids())]
        X = pd.concat([X, pd.DataFrame(0, X.index, blank)], axis=1) if blank else X
        own = [given[name].name if name in given else name for name in names]
        # scikit-learn refuses a mixture of strings and other names, which a date's parts would make.
        return X.set_axis(own if len({isinstance(name, str) for name in own}) == 1 else names, axis=1)


def typed_classes(classes: Sequence[str]) -> np.ndarray:
    """The classes as truth values or whole numbers, if all are spelt as such, and else as text."""
    if set(classes) == {"False", "True"}:
        return np.array(classes) == "True"
    return np.array(classes, int if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in classes) else object)


def _restored(values: pd.Series, column: Column, date_format: str | None) -> pd.Series:
    """A task's column in the dtype that it came with, as far as its values allow: new rows may have gaps."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _with_categories(values, dtype)
    if column.holds == "string" or isinstance(dtype, pd.StringDtype):
        if values.dtype.kind == "M":
            values = values.dt.strftime(date_format) if "%" in (date_format or "") else values.astype("string")
        return _objects(values.map(spell, na_action="ignore") if values.dtype.kind == "f" else values).astype(dtype)
    if kind_of(values) != "numeric":
        if dtype.kind not in "biuf":
            return _objects(values)
        values = pd.to_numeric(_objects(values).map(lambda one: {"True": 1, "False": 0}.get(one, one)), errors="coerce")
    if values.dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        return (values.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else values).astype(dtype)
    if dtype.kind == "m":
        return pd.to_timedelta(values, unit="D").dt.round("us").astype(dtype)
    if dtype.kind == "O":
        return _objects(values.map({0: False, 1: True}) if column.holds == "boolean" else values)
    if dtype.kind in "biu":
        whole = values if isinstance(dtype, np.dtype) else values.dropna()
        if (
            not (whole % 1 == 0).all()
            or not (whole.to_numpy().astype(getattr(dtype, "numpy_dtype", dtype)) == whole).all()
        ):
            return values
    return values.astype(dtype)


def _objects(values: pd.Series) -> pd.Series:
    """The values with the dtype `object`, and with NaN for a gap, which is what `SimpleImputer` looks for."""
    return pd.Series(np.where(values.isna(), np.nan, values.to_numpy(object)), values.index, dtype=object)


def _with_categories(values: pd.Series, dtype: pd.CategoricalDtype) -> pd.Series:
    """The values with the user's categories, in their order. Any that only new rows have come last."""
    found = values.astype("category").array
    places = {composed(spell(one)): place for place, one in enumerate(dtype.categories)}
    names = list(map(spell, found.categories))
    if new := [name for name in names if name not in places]:
        places |= {name: place for place, name in enumerate(new, len(dtype.categories))}
        dtype = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered)
    codes = np.array([*map(places.get, names), -1])[found.codes]
    return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), values.index)
