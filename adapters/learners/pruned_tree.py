"""C5.0's error-based pruning, and the tree that it leaves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv

from harness.adapters.learners.binning import Cuts
from harness.adapters.learners.entropy_tree import GrownTree


@dataclass(frozen=True, eq=False)
class PrunedTree:
    """One entry for each node, of which the root is 0. A row is beyond a cut if `sign * x[feature] > threshold`."""

    #: The child for the rows that are not beyond the node's cut; the other has the next number. A leaf has 0.
    child: np.ndarray
    feature: np.ndarray
    sign: np.ndarray
    threshold: np.ndarray
    probabilities: np.ndarray

    @property
    def features(self) -> np.ndarray:
        """The feature of each split."""
        return self.feature[self.child > 0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """`X` is an array, or a sparse one in CSR format."""
        leaf = np.zeros(X.shape[0], dtype=np.intp)
        rows = np.arange(X.shape[0] if self.child[0] else 0)
        while len(rows):
            node = leaf[rows]
            leaf[rows] = node = self.child[node] + (
                self.sign[node] * X[rows, self.feature[node]] > self.threshold[node]
            )
            rows = rows[self.child[node] > 0]
        return self.probabilities[leaf]


def prune(grown: GrownTree, cuts: Cuts, confidence: float) -> tuple[PrunedTree, np.ndarray]:
    """Keeps the splits that lower the pessimistic errors. Returns the tree, and its class for each training row."""
    cases = grown.cases.sum(axis=1)
    errors = cases - grown.cases.max(axis=1)
    # Pessimistic errors: the upper limit of the binomial confidence interval of each node's error rate.
    expected = (cases * betaincinv(errors + 1, cases - errors, 1 - confidence)).tolist()

    child, inner = grown.child.tolist(), np.flatnonzero(grown.child).tolist()
    splits, answers = [False] * len(cases), list(range(len(cases)))
    for node in reversed(inner):
        below = expected[child[node]] + expected[child[node] + 1]
        if below + 0.1 < expected[node]:
            splits[node], expected[node] = True, below
    for node in inner:
        if not splits[node]:
            for lost in child[node], child[node] + 1:
                splits[lost], answers[lost] = False, answers[node]

    kept, number = np.unique(answers, return_inverse=True)
    is_split = np.array(splits)[kept]
    feature, sign, threshold = (np.zeros(len(kept), one.dtype) for one in (cuts.feature, cuts.sign, cuts.threshold))
    cut = grown.cut[kept[is_split]]
    feature[is_split], sign[is_split], threshold[is_split] = cuts.feature[cut], cuts.sign[cut], cuts.threshold[cut]
    # One imagined row with the root's shares makes a large pure leaf surer than a small one.
    probabilities = (grown.cases[kept] + grown.cases[0] / cases[0]) / (cases[kept, None] + 1)
    tree = PrunedTree(np.where(is_split, number[grown.child[kept]], 0), feature, sign, threshold, probabilities)
    return tree, probabilities.argmax(axis=1)[number][grown.leaf]
