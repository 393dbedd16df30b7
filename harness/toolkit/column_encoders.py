"""Turns one kind of column into numbers. Each class learns in `fit_transform`, from training rows alone."""

from collections.abc import Sequence
from itertools import product
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from harness.data.splits import Split
from harness.toolkit.forward import forward_splits
from harness.toolkit.validation import is_continuous
from harness.toolkit.words import WORD, lower_and_spaced

Matrix: TypeAlias = np.ndarray | sparse.csr_array

# Differences of such values cannot overflow.
_HUGE = 1e300
#: A spread is three median distances from the median.
STRAIGHT_SPREADS = 3


class Numbers:
    """Centres on the median, tames long tails and scales to unit variance. Flags keep a step of 1, and stay sparse.

    An unknown value becomes the median, and is marked in a further column. Constant columns are dropped. With
    `straight`, values within `STRAIGHT_SPREADS` of the median stay in proportion, so that a line stays a line.
    """

    def __init__(self, straight: bool = False) -> None:
        self.straight = straight

    def fit_transform(self, frame: pd.DataFrame) -> np.ndarray:
        values = frame.to_numpy(dtype=float, na_value=np.nan)
        unknown = np.isnan(values)
        self.marked = unknown.any(axis=0) & ~unknown.all(axis=0)
        finite = np.where(np.isfinite(values), values.clip(-_HUGE, _HUGE), np.nan)
        low, high = np.fmin.reduce(finite), np.fmax.reduce(finite)
        self.varying = low < high
        finite, self.low, self.high = finite[:, self.varying], low[self.varying], high[self.varying]
        self.graded = ((finite > self.low) & (finite < self.high)).any(axis=0)

        self.centre = _median(finite)
        distance = np.abs(finite[:, self.graded] - self.centre[self.graded])
        self.spread = self.high - self.low
        # At three median distances, about two standard deviations, asinh leaves the bulk of a bell curve straight.
        self.spread[self.graded] = 3 * _median(np.where(distance > 0, distance, np.nan))
        self.scale = np.ones(len(self.centre))
        encoded = self._encode(values)
        graded = np.flatnonzero(self.graded)
        self.scale[graded] = encoded[:, graded].std(axis=0)
        encoded[:, graded] /= self.scale[graded]
        return encoded

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        return self._encode(frame.to_numpy(dtype=float, na_value=np.nan))

    def _encode(self, values: np.ndarray) -> np.ndarray:
        kept = values[:, self.varying]
        kept = np.where(np.isinf(kept) | ~self.graded, kept.clip(self.low, self.high), kept)
        with np.errstate(over="ignore"):
            kept = (kept - self.centre) / self.spread
        kept[np.isnan(kept)] = 0
        tame = _straight_in_the_middle if self.straight else np.arcsinh
        kept[:, self.graded] = tame(kept[:, self.graded].clip(-_HUGE, _HUGE))
        return np.hstack([kept / self.scale, np.isnan(values[:, self.marked])])


def _straight_in_the_middle(spreads: np.ndarray) -> np.ndarray:
    """Keeps values up to `STRAIGHT_SPREADS`, and the order of those beyond, which all end up below 10."""
    middle = spreads.clip(-STRAIGHT_SPREADS, STRAIGHT_SPREADS)
    return middle + np.sign(spreads) * np.log1p(np.log1p(np.abs(spreads - middle)))


def _median(values: np.ndarray) -> np.ndarray:
    """Each column's lower median of the known values. `np.nanmedian` would give a flag the value one half."""
    middle = ((~np.isnan(values)).sum(axis=0) - 1) // 2
    return np.sort(values, axis=0)[middle, np.arange(values.shape[1])]


class Levels:
    """Numbers the levels that training rows have, the unknown value among them. Any other level is -1."""

    def __init__(self, column: pd.Series) -> None:
        values = pd.Categorical(column)
        self.categories = values.categories
        # The unknown value's code, -1, reads the last entry; the one before it serves levels outside the dtype.
        seen = np.zeros(len(self.categories) + 2, dtype=bool)
        seen[values.codes] = True
        self.count = int(seen.sum())
        self.numbers = np.where(seen, seen.cumsum() - 1, -1).astype(np.int32)

    def __call__(self, column: pd.Series) -> np.ndarray:
        values = pd.Categorical(column)
        if values.categories.equals(self.categories):
            return self.numbers[values.codes]
        codes = self.categories.get_indexer(values.categories)
        return self.numbers[np.append(np.where(codes < 0, -2, codes), -1)[values.codes]]


class OneHot:
    """Encodes a category as one sparse column per level."""

    def __init__(self, levels: Levels) -> None:
        self.levels = levels

    def transform(self, column: pd.Series) -> sparse.csr_array:
        numbers = self.levels(column)
        seen = numbers >= 0
        starts = np.append(0, seen.cumsum()).astype(np.int32)
        return sparse.csr_array((np.ones(starts[-1]), numbers[seen], starts), shape=(len(column), self.levels.count))


class Rates:
    """Encodes each of many levels by what its rows say of the target, and by the log of its count.

    For classes that is the log of each one's smoothed rate over its prior. For numbers it is their smoothed mean, in
    standard deviations from the mean of all.
    """

    #: Imagined rows at the prior, added to every level.
    SMOOTHING = 20
    #: With times, the rows form this many stretches, and each is encoded from those before it.
    STRETCHES = 16

    def __init__(self, levels: Levels) -> None:
        self.levels = levels

    def fit_transform(
        self,
        column: pd.Series,
        y: np.ndarray,
        splits: Sequence[Split],
        times: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """Encodes each training row from the other folds, since a row's own label would give itself away.

        With `times` it is encoded from their earlier rows alone, as a test row is.
        """
        numbers, everything = self.levels(column), np.arange(len(y))
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        self.prior = None if is_continuous(y) else np.bincount(y, weights) / weights.sum()
        targets = (y - np.average(y, weights=weights)) / (y.std() or 1) if self.prior is None else y

        def count(rows: np.ndarray) -> np.ndarray:
            return self._count(numbers[rows], targets[rows], weights[rows])

        # Counts are scaled to a fold's, so that new rows look like the ones that the model learnt from.
        share = 1 - 1 / max(2, len(splits))
        self.table = self._features(count(everything), share)
        encoded = np.zeros((len(y), self.table.shape[1]))
        shares = np.arange(1, self.STRETCHES) / self.STRETCHES
        periods = [] if times is None else forward_splits(np.zeros(len(y), dtype=int), None, times, shares, 0)
        for period, split in product(periods or [Split(everything, everything)], splits):
            known, held = split.train[np.isin(split.train, period.train)], split.test[np.isin(split.test, period.test)]
            encoded[held] = self._features(count(known)[numbers[held]], len(y) / len(period.train))
        return encoded

    def transform(self, column: pd.Series) -> np.ndarray:
        return self.table[self.levels(column)]

    def _count(self, numbers: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each level's weight by class, or its weight and sum of numbers, and an empty line for the unseen level."""
        lines = self.levels.count + 1
        if self.prior is None:
            return np.column_stack([np.bincount(numbers, one, minlength=lines) for one in (weights, weights * y)])
        classes = len(self.prior)
        cells = numbers.astype(np.int64) * classes + y
        return np.bincount(cells, weights, minlength=lines * classes).reshape(-1, classes)

    def _features(self, counts: np.ndarray, share: float) -> np.ndarray:
        if self.prior is None:
            total = counts[:, :1]
            lift = counts[:, 1:] / (total + self.SMOOTHING)
        else:
            total = counts.sum(axis=1, keepdims=True)
            lift = np.log((counts / self.prior + self.SMOOTHING) / (total + self.SMOOTHING))
            lift = lift[:, 1:] if len(self.prior) == 2 else lift
        return np.hstack([lift, np.log1p(share * total)])


class Words:
    """TF-IDF of the words and word pairs that occur in at least two training rows."""

    def __init__(self, terms: int) -> None:
        self.vectorizer = TfidfVectorizer(
            preprocessor=lower_and_spaced,
            token_pattern=WORD,
            ngram_range=(1, 2),
            min_df=2,
            max_features=terms,
            sublinear_tf=True,
        )

    def fit_transform(self, column: pd.Series) -> sparse.csr_array:
        try:
            return sparse.csr_array(self.vectorizer.fit_transform(column.fillna("")))
        except ValueError:  # How scikit-learn says that no term qualifies.
            return sparse.csr_array((len(column), 0))

    def transform(self, column: pd.Series) -> sparse.csr_array:
        if not hasattr(self.vectorizer, "vocabulary_"):
            return sparse.csr_array((len(column), 0))
        return sparse.csr_array(self.vectorizer.transform(column.fillna("")))
