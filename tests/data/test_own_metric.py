"""A user's function as a metric."""

from decimal import Decimal
from functools import partial

import numpy as np
import pytest

from harness import UserError
from harness.data import own_metric
from harness.results import rescoring
from harness.results.store.schema import MetricInfo
from harness.scoring.metric import Truth

TRUTH = Truth(np.array([1.0, 3]), np.array(2.0))


def value(function):
    return own_metric.checked([own_metric.find(function)], TRUTH, np.array([2.0, 2]), "a trial")["own_metric"]


def test_a_function_may_require_weights_and_return_any_kind_of_number():
    assert value(lambda y, p, sample_weight: Decimal(np.average(y, weights=sample_weight))) == 2


@pytest.mark.parametrize("function", [lambda y, p: (1, [1, 2]), lambda y, p: "1", lambda y, p: 1j, max])
def test_what_gives_no_number_is_refused(function):
    with pytest.raises(UserError, match="must return a finite number"):
        value(function)


def test_a_partial_function_keeps_its_direction():
    def loss(y, p, power):
        return np.mean(abs(y - p) ** power)

    loss.greater_is_better = False
    assert own_metric.find(partial(loss, power=3)).direction == -1


def test_a_function_with_a_built_in_name_is_not_taken_for_the_recorded_metric():
    def mae(y, p):
        return 0.125

    recorded = MetricInfo.of(own_metric.find("mae"), shown=True)
    assert [rescoring._is_same(own_metric.find(one), recorded) for one in ("mae", mae)] == [True, False]
