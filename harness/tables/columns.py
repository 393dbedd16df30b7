"""The names and dtypes that adapters see."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from harness.errors import UserError

TEXT = pd.StringDtype("python")
# Frameworks put names into JSON, URLs and their own expression languages, and LightGBM turns spaces into `_`.
_UNSAFE = re.compile(r"[^A-Za-z0-9_.*+\-\xa1-\U0010ffff]|\s")
#: From so many rows on, a column's values cost more than Python's handling of the column.
_LONG = 50_000
_Column = TypeVar("_Column")
_Result = TypeVar("_Result")


def map_columns(function: Callable[[_Column], _Result], columns: Iterable[_Column], rows: int) -> list[_Result]:
    """The function's result for each column of so many rows, in order. Long columns share the cores."""
    if rows < _LONG:
        return list(map(function, columns))
    with ThreadPoolExecutor(min(8, pa.cpu_count())) as pool:
        results = list(pool.map(function, columns))
    # Arrow would keep what it has freed, which NumPy cannot use.
    pa.default_memory_pool().release_unused()
    return results


def frame_of(columns: Iterable[Any], names: Any, index: pd.Index) -> pd.DataFrame:
    """A frame of these arrays. Long ones are not copied: pandas takes thrice their memory to join them in a block."""
    frame = pd.DataFrame(dict(enumerate(columns)), index=index, copy=len(index) < _LONG)
    frame.columns = pd.Index(names)
    return frame


def without(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """A typed frame without any columns of these names. Unlike `drop` in pandas 2, it may share the others' memory."""
    if (kept := ~frame.columns.isin(names)).all():
        return frame
    return frame_of(compress((column.array for _, column in frame.items()), kept), frame.columns[kept], frame.index)


def safe_names(names: Sequence[str]) -> list[str]:
    """Unique names that every framework takes. One that is safe already is kept, whatever the columns' order."""
    safe = [_UNSAFE.sub("_", name) or "unnamed" for name in names]
    reserved, taken = set(safe), set()
    for i in sorted(range(len(names)), key=lambda i: (safe[i] != names[i], names[i])):
        stem, number = safe[i], 1
        while safe[i] in taken or (number > 1 and safe[i] in reserved):
            number += 1
            safe[i] = f"{stem}_{number}"
        taken.add(safe[i])
    return safe


def quoted(names: Iterable[Any], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = [repr(str(name)) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def composed(text: str) -> str:
    """The text in the one form of Unicode that makes `é` equal to `e` with an accent, as macOS often saves it."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def spell(value: Any) -> str:
    """A value as text. 1.0 gives "1", since a single gap is enough to turn a column of integers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def kind_of(column: pd.Series) -> str:
    """Whether a column in its canonical dtype is "numeric", "category" or "text"."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    return "text" if isinstance(column.dtype, pd.StringDtype) else "numeric"


def is_untyped(dtype: Any) -> bool:
    """Whether the dtype leaves the kind open. `string` means free text, but pandas 3's default `str` does not."""
    if isinstance(dtype, pd.StringDtype):
        return dtype.na_value is not pd.NA
    return dtype.kind in "OSU" and not isinstance(dtype, pd.CategoricalDtype)


def as_category(column: pd.Series) -> pd.Categorical:
    """A categorical of the values that occur, as sorted strings: codes in file order could give sorted labels away."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise UserError(f"Column {column.name!r} holds lists or records. Flatten it, or leave it out.") from None
    used = np.zeros(len(values) + 1, dtype=bool)
    used[codes] = True
    values = values[used[:-1]]
    # Arrow hands its strings over far faster at once than one by one.
    values = values.astype(object) if is_untyped(values.dtype) else values
    texts = values.tolist() if values.inferred_type == "string" else map(spell, values)
    names = pd.Index(list(map(composed, texts)), dtype=object)
    recode = np.full(len(used), -1, dtype=np.int32)
    if names.is_monotonic_increasing and names.is_unique:
        recode[np.flatnonzero(used[:-1])] = np.arange(len(names))
    else:
        ranks = pc.rank(pa.array(names.to_numpy(), pa.large_string()), tiebreaker="dense").to_numpy() - 1
        recode[np.flatnonzero(used[:-1])], names = ranks, names[np.unique(ranks, return_index=True)[1]]
    return pd.Categorical.from_codes(recode[codes], names, validate=False)


def spelt_as(category: pd.Categorical, known: pd.Index, one_by_one: bool = False) -> pd.Categorical:
    """Gives values from another file the `known` spellings: 7 for 7.0 or 007, and 1 for True.

    Letter case and a closing full stop are overlooked too, but only where that makes every value a known one. With
    `one_by_one` they always are, so that what becomes of a value does not depend on the others.
    """
    names = category.categories
    new = ~names.isin(known)
    if not new.any():
        return category
    (ours, our_loose), (theirs, their_loose) = _spelling_keys(known), _spelling_keys(names)

    def lookup(keys: pd.Series, wanted: pd.Series) -> pd.Series:
        return wanted.map(pd.Series(known, index=keys)[~keys.duplicated(keep=False).to_numpy()]).astype(object)

    found = lookup(our_loose, their_loose)
    if not found[new].notna().all():
        strict = lookup(ours, theirs)
        found = strict.where(strict.notna(), found) if one_by_one else strict
    codes, spellings = pd.factorize(np.where(new & found.notna(), found, names), sort=True)
    return pd.Categorical.from_codes(np.append(codes, -1)[category.codes], pd.Index(spellings, dtype=object))


def _spelling_keys(names: pd.Index) -> tuple[pd.Series, pd.Series]:
    """What is left of each name without a number's padding, and then also without its case and a full stop."""
    keys = pd.Series(names, dtype="string[pyarrow]").str.replace(r"^(-?)0*(\d+)(?:[.,]0{1,2})?$", r"\1\2", regex=True)
    lower = keys.str.lower()
    keys = keys.mask(lower == "true", "1").mask(lower == "false", "0")
    return keys.astype(object), keys.str.lower().str.removesuffix(".").astype(object)


def canonical(column: pd.Series) -> Any:
    """A typed column's values as floats, categories or text.

    Integers become floats too: new rows may have gaps or fractions where the labelled ones had none.
    """
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return as_category(column)
    if isinstance(dtype, pd.StringDtype):
        return column.astype(TEXT).array
    if dtype.kind == "M":
        column = pd.to_datetime(column, utc=True).dt.tz_localize(None)
        return (column.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    if dtype.kind == "m":
        return (column / pd.Timedelta(days=1)).to_numpy(np.float64, na_value=np.nan)
    if dtype.kind not in "biuf":
        raise UserError(f"Column {column.name!r} has the dtype {dtype}. Convert it to numbers, or leave it out.")
    if isinstance(dtype, np.dtype):
        values = column.to_numpy().astype(np.result_type(dtype, np.float32), copy=False)
    else:
        values = column.to_numpy(np.float32 if types.is_bool_dtype(dtype) else np.float64, na_value=np.nan)
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values
