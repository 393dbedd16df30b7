"""Calls and tuning trials that run side by side."""

import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator, ClassifierMixin

from harness import Context
from harness.toolkit.estimator import SklearnAdapter
from harness.toolkit.forks import Lost, in_forks, with_thread_check
from harness.toolkit.tuning import run_trials


def told(results):
    return [("late" if one.late else one.reason) if isinstance(one, Lost) else one for one in results]


def test_a_call_that_fails_dies_hangs_or_swells_costs_only_its_own_result():
    def swell():
        held = np.ones(2**26)
        time.sleep(600)
        return held

    calls = [lambda: 1, lambda: 1 / 0, lambda: os._exit(3), lambda: time.sleep(600), lambda: 5]
    expected = [1, "ZeroDivisionError: division by zero", "its process died", "late", 5]
    assert told(in_forks(calls, 2, lambda: 600, 4000, each=0.5)) == expected
    assert told(in_forks(calls, 2, lambda: 0, 4000)) == ["late"] * 5
    assert told(in_forks([swell], 40, lambda: 600, 4000, each=20)) == ["it took too much memory"]


def test_calls_are_taken_only_so_far_ahead_and_end_with_their_reader():
    before, taken = psutil.Process().children(), []

    def calls():
        for seconds in (0.05, 0, 600, 600, 600, 600):
            taken.append(seconds)
            yield partial(time.sleep, seconds)

    results = in_forks(calls(), 2, lambda: 600, 4000, ahead=3)
    assert [next(results) or len(taken) for _ in range(2)] == [3, 4]
    results.close()
    assert psutil.Process().children() == before


def test_a_trial_that_is_run_again_has_the_memory_to_itself(capsys):
    job, before = psutil.Process(), psutil.Process().children()

    def trial(number):
        if os.getpid() == job.pid:
            return number, job.children() == before
        return (number, "forked") if number == 0 else os._exit(1) if number == 1 else time.sleep(600)

    outcomes = run_trials((partial(trial, number) for number in range(7)), 2, lambda: 600, 4000)
    assert list(outcomes) == [(0, "forked"), *((number, True) for number in range(1, 7))]
    assert "its process died" in capsys.readouterr().out


def test_a_forked_calls_warning_is_not_silenced():
    with warnings.catch_warnings(action="error"):
        results = told(in_forks([partial(warnings.warn, "no convergence")], 2, lambda: 600, 4000))
    assert results == ["UserWarning: no convergence"]


def test_work_in_other_threads_is_noticed():
    def work():
        return sum(range(300_000))

    with ThreadPoolExecutor() as pool:
        assert not with_thread_check(lambda: pool.submit(work).result())[1]


class Mix(ClassifierMixin, BaseEstimator):
    """Is best with the share 1, and leaves a file for each process that fits it."""

    def __init__(self, folder, share=0.0, limit=1):
        self.folder, self.share, self.limit = folder, share, limit

    def fit(self, X, y):
        if self.share > self.limit:
            raise ArithmeticError("too large a share")
        Path(self.folder, str(os.getpid())).touch()
        time.sleep(0.005 * (os.getpid() % 3 == 0))
        return self

    def predict_proba(self, X):
        positive = 1 / (1 + np.exp(-self.share * X[:, 0] - (1 - self.share) * X[:, 1]))
        return np.column_stack([1 - positive, positive])


def tuned(folder, limit=1):
    class Mixing(SklearnAdapter):
        space = {"share": FloatDistribution(0, 1)}  # noqa: RUF012
        parallel_trials = True

        def estimator(self, context):
            return Mix(folder, limit=limit)

    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    (adapter := Mixing()).fit(X, (X["a"] > 0).to_numpy(int), Context(600, 0, 2, 4000, folder))
    return adapter.describe()


def test_trials_side_by_side_give_the_same_search_whichever_is_quicker(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.toolkit.tuning.MAX_TRIALS", 9)
    first = tuned(tmp_path)
    assert first["tuning"].endswith("refitted with better parameters")
    assert len(list(tmp_path.iterdir())) > len(first["trials"])
    assert tuned(tmp_path) == first


def test_an_error_in_a_trial_beside_others_fails_the_fit(tmp_path):
    with pytest.raises(ArithmeticError, match="too large a share"):
        tuned(tmp_path, limit=0.1)
