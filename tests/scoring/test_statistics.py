import math

import baycomp
import numpy as np
import pytest
from scipy import stats

from harness.scoring import jackknife, metric, statistics
from harness.scoring.statistics import Design, Sample, holm

A, B = np.random.RandomState(0).normal([[0.70], [0.71]], 0.01, (2, 5))
#: Moves that give a split a variance of 1.
UNIT = np.resize([1, -1], 20) / math.sqrt(19)


def estimate(values, test_to_train=0.0, step=0.0):
    return statistics.estimate(Sample.of(values), Design(range(len(values)), 0, 100, 0, test_to_train), step)


def by_rows(values, parts=5, rows=1000):
    design = Design(range(len(values)), parts, rows, statistics.SHARED_TRAINING)
    return statistics.estimate(Sample.of(values, [UNIT] * len(values)), design)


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
    assert estimate(B - A, step=0.006).half_width == estimate(B - A).half_width


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@pytest.mark.parametrize(("fits", "rows"), [(0, 300), (1, 300), (5, 100_000)])
def test_the_interval_holds_the_truth_whether_fits_are_steady_or_erratic(fits, rows):
    random = np.random.RandomState(0)
    draws = random.normal(0, math.sqrt(0.9 + fits**2), (300, 5)) + random.normal(0, math.sqrt(0.1), (300, 1))
    assert np.mean([by_rows(values, rows=rows).p_value > 0.05 for values in draws]) > (0.9 if fits < 5 else 0.87)


def test_variances_that_differ_between_splits_show_erratic_fits():
    design, sizes = Design(range(5), 5, 1000), np.sqrt([0.1, 0.2, 0.5, 1.2, 3])
    values = np.linspace(-1.5, 1.5, 5)
    even, uneven = (statistics.estimate(Sample.of(values, np.outer(one, UNIT)), design) for one in (sizes**0, sizes))
    assert uneven.half_width > 1.3 * even.half_width


def test_rows_that_are_tested_again_are_no_new_evidence():
    widths = {(parts, count): by_rows(np.zeros(count), parts).half_width for parts in (1, 5) for count in (5, 50)}
    assert widths[1, 50] == pytest.approx(stats.t.ppf(0.975, 19), rel=0.01)
    assert widths[5, 50] == pytest.approx(stats.t.ppf(0.975, 95) * math.sqrt(0.93 / 5 + 0.07), rel=0.01)
    assert widths[5, 50] < widths[5, 5] < widths[1, 50] < widths[1, 5]


def test_the_jackknife_of_a_mean_gives_its_standard_error_and_survives_as_text():
    y, mae = np.random.RandomState(0).exponential(1e-9, 20), metric.find("mae")
    moves = jackknife.measure([mae], metric.Truth(y, y.mean()), np.zeros(20), np.arange(20))
    stored = jackknife.from_text(jackknife.to_text(moves))["mae"]
    assert math.sqrt(19 * stored.var()) == pytest.approx(stats.sem(y), rel=0.01, abs=0)


def test_a_metric_that_one_block_decides_has_no_jackknife():
    truth = metric.Truth(np.array([1, 0, 0, 0]), np.array([0.75, 0.25]))
    metrics = [metric.find("auc"), metric.find("logloss")]
    assert list(jackknife.measure(metrics, truth, truth.constant_predictions(), np.arange(4))) == ["logloss"]
