"""A search for parameters that starts from the defaults, and leaves them only for a clear gain."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import optuna
from optuna.distributions import BaseDistribution

from harness.adapter import Context
from harness.toolkit.column_encoders import Matrix
from harness.toolkit.contexts import without
from harness.toolkit.growth import CAUTION
from harness.toolkit.models import cut_short, fit_model
from harness.toolkit.validation import Score, is_continuous, is_telling, score

MAX_TRIALS = 60
#: A smaller gain does not keep the search going. On numbers it is a share of the defaults' error.
TOLERANCE = 2e-4
#: Standard errors by which a trial must beat the defaults. The best of many noisy trials often gains one by luck.
MARGIN = 1.5
#: In a race, a trial is dropped this many standard errors behind the leader: a one-sided test at 5%.
BEHIND = 1.645

#: Makes an unfitted estimator from parameters, and from a context whose `seconds_left()` is that fit's allowance.
Builder = Callable[[Mapping[str, Any], Context], Any]


@dataclass(frozen=True, eq=False)
class Fold:
    """An inner split, encoded once for all trials."""

    X_train: Matrix
    y_train: np.ndarray
    X_test: Matrix
    y_test: np.ndarray
    groups_train: np.ndarray | None = None
    times_train: np.ndarray | None = None
    weights_train: np.ndarray | None = None
    weights_test: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    params: Mapping[str, Any]
    score: Score
    #: The held-out probabilities or numbers, fold after fold.
    predictions: np.ndarray
    seconds: float
    #: It lost a race, so its score and predictions cover only the first folds.
    dropped: bool = False


@dataclass(frozen=True, eq=False)
class Search:
    #: The first is the defaults.
    trials: list[Trial]
    #: The parameters to refit with, or None if the defaults stand.
    winner: Mapping[str, Any] | None
    stopped: Literal["settled", "trial limit", "clock"]
    #: How many more were dropped in a race.
    dropped: int = 0


@dataclass(frozen=True, eq=False)
class OpenSearch:
    """A search over all of an adapter's training rows, with what it takes to go on with it."""

    build: Builder
    space: Mapping[str, BaseDistribution]
    folds: Sequence[Fold]
    #: The numbers of the rows that the folds test, fold after fold.
    rows: np.ndarray
    trials: Sequence[Trial]
    #: All rows, as the adapter's final encoder made them.
    matrix: Matrix


def tune(
    build: Builder,
    defaults: Mapping[str, Any],
    space: Mapping[str, BaseDistribution],
    folds: Sequence[Fold],
    context: Context,
    refit_seconds: float = 0.0,
    groups: np.ndarray | None = None,
    racing: bool = False,
) -> Search:
    """Optimises `context.metric` over the folds' pooled test rows, whose groups are `groups`.

    `refit_seconds` is what the final fit would take with the defaults. Time for it is left over, and more for a
    winner that was slower than they were. With `racing`, a trial ends at the fold where it is clearly behind the best.
    """
    trials: list[Trial] = []
    dropped = 0

    def reserve(trial: Trial) -> float:
        return CAUTION * refit_seconds * max(1.0, trial.seconds / trials[0].seconds)

    def winner() -> Trial:
        def assured_gain(trial: Trial) -> float:
            gain, error = trial.score.gain_over(trials[0].score, groups)
            return gain - MARGIN * error

        affordable = [trial for trial in trials[1:] if reserve(trial) / CAUTION < context.seconds_left()]
        return max([trials[0], *affordable], key=assured_gain)

    def result(stopped: Literal["settled", "trial limit", "clock"]) -> Search:
        chosen = winner()
        return Search(trials, None if chosen is trials[0] else chosen.params, stopped, dropped)

    def behind(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> bool:
        if not racing or not is_telling(y):
            return False
        leader = max(trials, key=lambda trial: trial.score.sign * trial.score.value)
        own, rival = (score(context.metric, y, held[: len(y)], weights) for held in (predictions, leader.predictions))
        gain, error = own.gain_over(rival, None if groups is None else groups[: len(y)])
        return gain + BEHIND * error < 0

    first = evaluate(build, defaults, folds, without(context, CAUTION * refit_seconds))
    if first is None:
        return Search([], None, "clock")
    trials.append(first)
    best, stale = first.score.sign * first.score.value, 0
    tolerance = TOLERANCE * (first.score.value if is_continuous(folds[0].y_test) else 1)
    study = new_study(space, context.seed, [(defaults, best)])

    while stale < 5 + 3 * len(space):
        if len(trials) + dropped == MAX_TRIALS:
            return result("trial limit")
        allowance = without(context, reserve(winner()))
        if allowance.seconds_left() < float(np.mean([trial.seconds for trial in trials])):
            return result("clock")
        asked = study.ask(dict(space))
        trial = evaluate(build, asked.params, folds, allowance, behind)
        if trial is None:
            return result("clock")
        if trial.dropped:
            study.tell(asked, state=optuna.trial.TrialState.PRUNED)
            dropped, stale = dropped + 1, stale + 1
            continue
        trials.append(trial)
        value = trial.score.sign * trial.score.value
        study.tell(asked, value)
        best, stale = (value, 0) if value > best + tolerance else (best, stale + 1)
    return result("settled")


def new_study(
    space: Mapping[str, BaseDistribution], seed: int, known: Iterable[tuple[Mapping[str, Any], float]]
) -> optuna.Study:
    """A search by TPE for the highest value, which starts from the known parameters and their values."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=4 + len(space), seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for params, value in known:
        with suppress(ValueError, TypeError):  # Defaults outside the space still compete, but cannot guide the sampler.
            study.add_trial(optuna.trial.create_trial(params=dict(params), distributions=dict(space), value=value))
    return study


def evaluate(
    build: Builder,
    params: Mapping[str, Any],
    folds: Sequence[Fold],
    context: Context,
    behind: Callable[[np.ndarray, np.ndarray, np.ndarray | None], bool] = lambda y, predictions, weights: False,
) -> Trial | None:
    """Scores one setting on every fold. None if time runs out: a fit that was cut short says nothing about it."""
    started = time.monotonic()
    parts: list[np.ndarray] = []
    for fold in folds:
        if context.seconds_left() < (time.monotonic() - started) / max(1, len(parts)):
            return None
        model = build(params, context)
        model = fit_model(model, fold.X_train, fold.y_train, fold.groups_train, fold.times_train, fold.weights_train)
        if cut_short(model):
            return None
        parts.append(model.predict(fold.X_test) if is_continuous(fold.y_train) else model.predict_proba(fold.X_test))
        if not np.isfinite(parts[-1]).all():
            raise ValueError(f"The model's predictions are not finite with the parameters {dict(params)}.")
        done = folds[: len(parts)]
        y, predictions = np.concatenate([one.y_test for one in done]), np.concatenate(parts)
        given = [one.weights_test for one in done if one.weights_test is not None]
        weights = np.concatenate(given) if given else None
        if len(parts) < len(folds) and behind(y, predictions, weights):
            break
    seconds = time.monotonic() - started
    return Trial(params, score(context.metric, y, predictions, weights), predictions, seconds, len(parts) < len(folds))
