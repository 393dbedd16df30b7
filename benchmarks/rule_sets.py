"""Boosted rule sets in the manner of C5.0, for two classes. `hillclimb.py rules` sets them against `c50`'s trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln, xlogy

from harness.adapters.learners.boosted_trees import BoostedTrees
from harness.adapters.learners.pruned_tree import PrunedTree

#: The share of a rule's bits that count against it, since many other rules would say the same.
THEORY_SHARE = 0.23


class BoostedRules(BoostedTrees):
    """Turns each tree into a rule set before its errors decide the next one's weights."""

    def _tree(self, X: Any, cuts: Any, y: np.ndarray, weights: np.ndarray, pool: Any) -> tuple[Any, np.ndarray]:
        rules = RuleSet(super()._tree(X, cuts, y, weights, pool)[0], X, y, weights)
        return rules, rules.predict_proba(X).argmax(axis=1)


@dataclass(frozen=True, order=True)
class Condition:
    feature: int
    threshold: float
    above: bool


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    label: int
    confidence: float
    bits: float


def paths(tree: PrunedTree) -> Iterator[tuple[tuple[Condition, ...], int]]:
    """The way to each node of a pruned tree but the root, and its class. Nothing else here knows how trees are kept."""
    waiting: list[tuple[int, tuple[Condition, ...]]] = [(0, ())]
    while waiting:
        node, path = waiting.pop()
        if path:
            yield path, int(tree.probabilities[node].argmax())
        feature, sign = tree.feature[node], tree.sign[node]
        for beyond in (False, True) if tree.child[node] else ():
            condition = Condition(feature, sign * tree.threshold[node], beyond == (sign > 0))
            waiting.append((tree.child[node] + beyond, (*path, condition)))


class RuleSet:
    """A rule for each node of a tree, without its needless conditions, and of those a subset that is short to state."""

    def __init__(self, tree: Any, X: Any, y: np.ndarray, weights: np.ndarray) -> None:
        found = list(paths(tree))
        self.conditions = sorted({condition for path, _ in found for condition in path})
        fails = self._fails(X)
        # It takes bits to name the feature, the side and, where there is a choice, the threshold.
        cuts = [max(1, len(np.unique(column)) - 1) for column in self._columns(X)]
        bits = dict(zip(self.conditions, np.log2(X.shape[1]) + 1 + np.log2(cuts) / 2, strict=True))
        pruned = (_pruned(path, label, fails, bits, y, weights) for path, label in found)
        rules = list({(rule.conditions, rule.label): rule for rule in pruned if rule}.values())
        covers = _covers(rules, fails, len(y))
        error = (weights[tree.predict_proba(X).argmax(axis=1) != y].sum() + 1) / (weights.sum() + 2)
        kept = _sifted(rules, covers, y, weights, min(0.45, error)) if rules else np.zeros(0, dtype=bool)
        self.rules = [rule for rule, keep in zip(rules, kept, strict=True) if keep]
        rest = weights * ~covers[kept].any(axis=0)
        self.default = (rest @ y + np.average(y, weights=weights)) / (rest.sum() + 1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The mean of what the rules that cover a row say, or the class shares of the rows that none covered."""
        covers = _covers(self.rules, self._fails(X), X.shape[0])
        votes = np.array([rule.confidence if rule.label else 1 - rule.confidence for rule in self.rules]) @ covers
        positive = np.where(covers.any(axis=0), votes / np.maximum(covers.sum(axis=0), 1), self.default)
        return np.column_stack([1 - positive, positive])

    def _columns(self, X: Any) -> np.ndarray:
        columns = X[:, [condition.feature for condition in self.conditions]]
        return np.ascontiguousarray((columns.toarray() if sparse.issparse(columns) else columns).T)

    def _fails(self, X: Any) -> dict[Condition, np.ndarray]:
        pairs = zip(self.conditions, self._columns(X), strict=True)
        return {condition: (column > condition.threshold) != condition.above for condition, column in pairs}


def _covers(rules: list[Rule], fails: dict[Condition, np.ndarray], rows: int) -> np.ndarray:
    covers = [~np.any([fails[condition] for condition in rule.conditions], axis=0) for rule in rules]
    return np.array(covers, dtype=bool).reshape(len(rules), rows)


def _pruned(
    path: tuple[Condition, ...],
    label: int,
    fails: dict[Condition, np.ndarray],
    bits: dict[Condition, float],
    y: np.ndarray,
    weights: np.ndarray,
) -> Rule | None:
    """Drops conditions while that does not raise the Laplace error, or the rule tells less than it takes to state."""
    by_class = np.column_stack([weights * (y == label), weights * (y != label)])
    everyone, left = by_class.sum(axis=0), list(path)
    failed = np.array([fails[condition] for condition in left])
    failures = failed.sum(axis=0)
    while True:
        covered, near = by_class[failures == 0].sum(axis=0), failures == 1
        widened = covered + failed[:, near] @ by_class[near]
        errors, error = (widened[:, 1] + 1) / (widened.sum(axis=1) + 2), (covered[1] + 1) / (covered.sum() + 2)
        cost = sum(bits[condition] for condition in left) - _order_bits(len(left))
        pays = THEORY_SHARE * cost <= _label_bits(everyone) - _label_bits(covered) - _label_bits(everyone - covered)
        if len(left) == 1 or (pays and errors.min() > error):
            break
        weakest = len(left) - 1 - errors[::-1].argmin()
        failures, failed = failures - failed[weakest], np.delete(failed, weakest, axis=0)
        del left[weakest]
    if not pays or 1 - error < 0.95 * everyone[0] / everyone.sum():
        return None
    return Rule(tuple(sorted(left)), label, 1 - error, cost + np.log2(len(left)))


def _sifted(rules: list[Rule], covers: np.ndarray, y: np.ndarray, weights: np.ndarray, error: float) -> np.ndarray:
    """Covers each class by its surest rules. Then adds or drops one at a time while that shortens rules and errors."""
    labels, confidences, bits = np.array([(rule.label, rule.confidence, rule.bits) for rule in rules]).T
    kept, covered = np.zeros(len(rules), dtype=bool), np.zeros((2, len(y)), dtype=bool)
    for rule in np.argsort(-confidences):
        label = int(labels[rule])
        if np.where(y == label, weights, -weights)[covers[rule] & ~covered[label]].sum() > 2:
            kept[rule] = True
            covered[label] |= covers[rule]
    votes = np.where(labels[:, None] == y, 1, -1) * confidences[:, None] * covers

    def length(rule_bits: Any, count: Any, margins: np.ndarray) -> Any:
        theory = np.maximum(0, rule_bits - _order_bits(count))
        return THEORY_SHARE * theory + np.log2((1 - error) / error) * ((margins <= 1e-9) @ weights)

    while True:
        total, count, margins, change = bits[kept].sum(), kept.sum(), votes[kept].sum(axis=0), np.where(kept, -1, 1)
        lengths = length(total + change * bits, count + change, margins + change[:, None] * votes)
        if lengths.min() > length(total, count, margins) - 1e-6:
            return kept
        kept[lengths.argmin()] ^= True


def _order_bits(count: Any) -> Any:
    """What is saved because the order of so many things does not matter."""
    return gammaln(count + 1) / np.log(2)


def _label_bits(counts: np.ndarray) -> float:
    counts = np.maximum(counts, 0)
    return float(xlogy(counts.sum(), counts.sum()) - xlogy(counts, counts).sum()) / np.log(2)
