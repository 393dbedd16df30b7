"""Brings a table into a form that an AutoML framework cannot misread."""

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from harness import Skip
from harness.toolkit.words import WORD, lower_and_spaced, spaced

_TEXT_TERMS = 20_000
_TEXT_DIMENSIONS = 64
#: The learners work in single precision, and add values up.
_LARGEST = 1e30
#: The frameworks count nanoseconds, which do not reach a date such as 9999-12-31.
_DATE_RANGE = np.datetime64("1678-01-01"), np.datetime64("2262-01-01")


class PlainTable:
    """Learns from the training rows how to rewrite any rows.

    Columns and levels get plain names, so that none collides with a label column, reads as a number or as "NA", or
    depends on an encoding. Levels that training never saw and infinities become unknown. With `embed_text`, free
    text becomes numbers, for frameworks that would otherwise drop it. Dates stay dates.
    """

    def __init__(self, X: pd.DataFrame, *, embed_text: bool, seed: int) -> None:
        varied = X.loc[:, X.nunique(dropna=False) > 1]
        self.numbers = list(varied.select_dtypes(exclude=["category", "string", "datetime"]))
        self.dates = list(varied.select_dtypes("datetime"))
        self.levels = {name: pd.Index(X[name].dropna().unique().tolist()) for name in varied.select_dtypes("category")}
        self.texts = {
            name: _Embedding(X[name], seed) if embed_text else None for name in varied.select_dtypes("string")
        }
        if varied.empty:
            raise Skip("Every feature is constant in the training rows.")

    def __call__(self, X: pd.DataFrame) -> pd.DataFrame:
        numbers = X[self.numbers].to_numpy(dtype=float, na_value=np.nan)
        parts = [pd.DataFrame(np.where(np.isfinite(numbers), numbers.clip(-_LARGEST, _LARGEST), np.nan))]
        parts += [pd.Series(X[name].to_numpy().clip(*_DATE_RANGE).astype("datetime64[ns]")) for name in self.dates]
        for name, levels in self.levels.items():
            names = [f"c{code}" for code in range(len(levels))]
            parts.append(pd.Series(pd.Categorical.from_codes(levels.get_indexer(X[name].astype(object)), names)))
        for name, embedding in self.texts.items():
            text = pd.Series(X[name].to_numpy(dtype=object, na_value=None), dtype=object)
            parts.append(text.map(spaced, na_action="ignore") if embedding is None else pd.DataFrame(embedding(text)))
        table = pd.concat(parts, axis=1)
        return table.set_axis([f"x{position}" for position in range(table.shape[1])], axis=1)


class _Embedding:
    """The leading singular vectors of a text column's TF-IDF weights."""

    def __init__(self, text: pd.Series, seed: int) -> None:
        # The second alternative keeps the vocabulary from being empty on text without words, or without anything.
        self.words = TfidfVectorizer(
            preprocessor=lower_and_spaced, token_pattern=rf"{WORD}|^\W*$", sublinear_tf=True, max_features=_TEXT_TERMS
        )
        weights = self.words.fit_transform(text.fillna(""))
        wide = weights.shape[1] > _TEXT_DIMENSIONS
        self.svd = TruncatedSVD(_TEXT_DIMENSIONS, random_state=seed).fit(weights) if wide else None

    def __call__(self, text: pd.Series) -> np.ndarray:
        weights = self.words.transform(text.fillna(""))
        return weights.toarray() if self.svd is None else self.svd.transform(weights)
