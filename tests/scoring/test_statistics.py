import math

import baycomp
import numpy as np
import pytest
from scipy import stats

from harness.scoring.statistics import estimate, holm

A, B = np.random.RandomState(0).normal([[0.70], [0.71]], 0.01, (2, 5))


def test_the_corrected_interval_agrees_with_baycomp():
    # Five folds have a test to training ratio of 1/4, as a test size of 0.2 has.
    posterior = baycomp.CorrelatedTTest(A, B, runs=1)
    low, high = stats.t.interval(0.95, posterior.df, posterior.mean, math.sqrt(posterior.var))
    ours = estimate(B - A, test_to_train=1 / 4)
    assert (ours.mean - ours.half_width, ours.mean + ours.half_width) == pytest.approx((low, high))
    assert ours.p_value == pytest.approx(2 * min(posterior.probs()))


def test_the_plain_test_agrees_with_scipy():
    ours, theirs = estimate(B - A), stats.ttest_rel(B, A)
    assert (ours.p_value, ours.mean + ours.half_width) == pytest.approx(
        (theirs.pvalue, theirs.confidence_interval().high)
    )


def test_one_repeat_has_no_interval_and_equal_values_no_doubt():
    assert math.isnan(estimate([0.7, math.nan]).half_width)
    assert (estimate([0, 0]).p_value, estimate([0.25, 0.25]).p_value) == (1, 0)


def test_two_differences_of_one_step_are_no_certainty():
    assert estimate([0.012, 0.012], 1 / 4, step=0.006).p_value > 0.05
    assert estimate([0, 0], step=0.006).half_width == 0
    assert estimate(B - A, step=0.006) == estimate(B - A)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
