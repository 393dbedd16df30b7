"""How a continuous target is recognised and read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness import UserError
from harness.data import sources
from harness.tables.options import TableOptions

AMOUNTS = np.random.RandomState(0).lognormal(7, 1, 60).round(2)


def load(labels, **options):
    frame = pd.DataFrame({"x": np.random.RandomState(1).normal(size=len(labels)), "y": labels})
    frame.to_csv("t.csv", index=False)
    return sources.load("t.csv", TableOptions(target="y", **options))


@pytest.mark.parametrize(
    ("labels", "options", "kind"),
    [
        (AMOUNTS, {}, "regression"),
        (list(range(18, 80)) * 9, {}, "regression"),
        ([0.5, 1.5] * 20, {}, "binary"),
        (list(range(26)) * 9, {}, "multiclass"),
        ([1] * 50 + [2] * 9 + [3] * 5, {}, "multiclass"),
        ([1, 2, 3] * 9, {"task": "regression"}, "regression"),
        ([1, 2, 3] * 9, {"kinds": {"y": "numeric"}}, "regression"),
        ([0.5, 1.5, 2.25] * 9, {"task": "classification"}, "multiclass"),
        (list(range(18, 80)) * 9, {"kinds": {"y": "category"}}, "multiclass"),
    ],
)
def test_the_kind_of_a_target(labels, options, kind):
    assert load(labels, **options).target.kind == kind


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.repeat([3, 4, 5, 6, 7, 8], [3, 15, 60, 80, 25, 4]), {}, "Give --task classification or --task regression"),
        ([0.5, 1.5, 2.25] * 9, {}, "could be classes or amounts"),
        ([*AMOUNTS, "about 5"], {}, "holds numbers, but also 'about 5' in data row 61. Correct or empty such cells.$"),
        (["a", "b"] * 9, {"task": "regression"}, "must hold numbers, but has 'a'"),
        ([*AMOUNTS, np.inf], {}, "holds inf"),
        ([4] * 9, {"task": "regression"}, "nothing to learn"),
        (AMOUNTS, {"task": "regression", "positive": "1"}, "no positive class"),
        (AMOUNTS, {"metric": "auc"}, "auc needs classes, but the target is a number"),
        (AMOUNTS - 1000, {"metric": "rmsle"}, "rmsle needs a target of 0 or more"),
        (["a", "b"] * 9, {"metric": "mae"}, "mae needs a regression target"),
        (AMOUNTS, {"task": "regresion"}, "Did you mean 'regression'"),
    ],
)
def test_a_doubtful_or_bad_target_is_refused(labels, options, message):
    with pytest.raises(UserError, match=message):
        load(labels, **options)


def test_amounts_as_people_save_them_give_the_clean_files_result():
    def spelt(amount):
        return f"{amount:,.2f} €".translate(str.maketrans(",.", ".,"))

    rows = [f"{place % 7},5;{spelt(amount)}" for place, amount in enumerate(AMOUNTS)]
    Path("t.csv").write_text("\n".join(["Sales", "", "x;Y", *rows, "1,5;-", f"Total;{spelt(AMOUNTS.sum())}"]))
    task = sources.load("t.csv", TableOptions(target="y"))
    assert task.y.tolist() == AMOUNTS.tolist() and task.X["x"].max() == 6.5
    assert any("total of the others" in note for note in task.notes)


def test_a_last_amount_that_a_few_others_add_up_to_is_kept():
    assert len(load([0] * 30 + [1, 1, 2], task="regression").y) == 33


def test_the_constant_suits_the_metric_and_the_weights():
    target, y, weights = load(AMOUNTS).target, np.array([1.0, 2, 9]), np.array([1.0, 1, 6])
    assert [target.constant(y), target.constant(y, None, "mae")] == [4, 2]
    assert [target.constant(y, weights), target.constant(y, weights, "mae")] == [57 / 8, 9]
