import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.data.splits import holdout

rows = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 25)), min_size=2, max_size=120).map(np.array)


@given(rows, st.booleans(), st.floats(0.05, 0.9), st.integers(0, 99), st.integers(0, 9))
def test_a_split_is_a_partition_that_cuts_no_group_and_trains_every_class(rows, grouped, test_size, seed, repeat):
    y, groups = rows.T
    split = holdout(y, groups if grouped else None, test_size, seed, repeat)
    assert sorted([*split.train, *split.test]) == list(range(len(y)))
    assert set(y[split.train]) == set(y)
    assert not grouped or not set(groups[split.train]) & set(groups[split.test])


@given(rows, st.integers(0, 99))
def test_the_names_of_the_groups_do_not_matter(rows, seed):
    y, groups = rows.T
    assert holdout(y, groups, 0.2, seed).test.tolist() == holdout(y, 1000 - groups, 0.2, seed).test.tolist()


@pytest.mark.parametrize("size", [1, 5])
def test_each_class_keeps_its_share(size):
    y = np.random.RandomState(0).choice(3, 5000, p=[0.8, 0.15, 0.05])
    test = holdout(y, np.arange(5000) // size, 0.2, seed=1).test
    assert np.bincount(y[test]) / np.bincount(y) == pytest.approx(0.2, abs=0.002 if size == 1 else 0.015)


def test_repeats_and_seeds_differ_and_neither_side_is_in_file_order():
    y = np.repeat([0, 1], 100)
    splits = [holdout(y, None, 0.2, seed, repeat) for seed in (0, 1) for repeat in (0, 1)]
    assert len({frozenset(split.test) for split in splits}) == 4
    assert all(np.abs(np.diff(y[side])).sum() > 5 for split in splits for side in (split.train, split.test))


@pytest.mark.parametrize("size", [1, 7])
def test_five_repeats_test_every_row_once_and_a_sixth_begins_a_new_shuffle(size):
    y, groups = (np.random.RandomState(0).rand(2000) < 0.1).astype(int), np.arange(2000) // size
    tests = [holdout(y, groups, 0.2, 0, repeat).test for repeat in range(10)]
    assert sorted(np.concatenate(tests[:5])) == sorted(np.concatenate(tests[5:])) == list(range(2000))
    assert all(
        len(test) == pytest.approx(400, abs=15) and y[test].mean() == pytest.approx(y.mean(), abs=0.01)
        for test in tests
    )
    assert len(set(tests[0]) & set(tests[5])) < 150


def test_a_large_group_with_one_rare_row_does_not_fill_the_rare_class_s_quota():
    y, groups = np.repeat([0, 1], [2000, 300]), np.arange(2300)
    groups[1950:2001] = -1
    assert [y[holdout(y, groups, 0.2, 0, repeat).test].sum() for repeat in range(5)] == pytest.approx([60] * 5, abs=1)


def test_a_class_of_two_rows_is_in_every_test_set():
    y = np.repeat([0, 1], [50, 2])
    assert [y[holdout(y, None, 0.2, 0, repeat).test].sum() for repeat in range(5)] == [1] * 5


def test_no_group_is_tested_twice_for_a_class_that_other_groups_have_too():
    groups = np.arange(500) // 10
    y = ((np.arange(500) % 10 < 3) & (groups >= 2)).astype(int)
    assert sorted(np.concatenate([holdout(y, groups, 0.2, 0, repeat).test for repeat in range(5)])) == list(range(500))
