"""The rule sets that benchmarks/hillclimb.py sets against the trees."""

import runpy
from pathlib import Path

import numpy as np


def test_rules_lose_the_conditions_that_only_the_tree_needed():
    rules = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "rule_sets.py"))["BoostedRules"]
    X = np.random.default_rng(0).integers(0, 2, (600, 6))
    y = X[:, 0] & X[:, 1] | X[:, 2] & X[:, 3]
    model = rules(trials=1, random_state=0).fit(X, y)
    positive = [[one.feature for one in rule.conditions] for rule in model.trees_[0].rules if rule.label]
    assert sorted(positive) == [[0, 1], [2, 3]]
    assert model.score(X, y) == 1
