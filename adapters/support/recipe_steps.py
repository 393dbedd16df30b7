"""Steps that the click and text recipes share. None needs a package beyond the core."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from harness import Skip
from harness.toolkit.encoding import Encoder


def require_two_classes(y: np.ndarray) -> None:
    if y.max() > 1:
        raise Skip(f"needs two classes, and the data has {y.max() + 1}")


def from_log_odds(scores: np.ndarray) -> np.ndarray:
    """Both classes' probabilities, in double precision so that confident rows do not tie."""
    scores = scores.astype(np.float64)
    return expit(np.column_stack([-scores, scores]))


def smoothed(y: np.ndarray, lists: np.ndarray | None, amount: float) -> np.ndarray:
    """Moves each label towards (label + 1) / (2 × its list's length), all the way if `amount` is 1."""
    if not amount:
        return y.astype(float)
    if lists is None:
        raise Skip("label smoothing needs ranking lists: name their column with --rank-within, or set smoothing=0")
    codes = pd.factorize(lists)[0]
    return (1 - amount) * y + amount * (y + 1) / (2 * np.bincount(codes)[codes])


class Fields:
    """One sparse matrix per set of columns, with one-hot categories. It learns nothing from the labels."""

    def __init__(self, fields: list[list[str]]) -> None:
        self.encoders = [(names, Encoder(max_levels=None, max_columns=None)) for names in fields]

    def fit_transform(self, X: pd.DataFrame, y: np.ndarray) -> list[sparse.csr_array]:
        return [sparse.csr_array(encoder.fit_transform(X[names], y)) for names, encoder in self.encoders]

    def transform(self, X: pd.DataFrame) -> list[sparse.csr_array]:
        return [sparse.csr_array(encoder.transform(X[names])) for names, encoder in self.encoders]
