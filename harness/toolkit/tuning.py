"""A search for parameters that starts from the defaults, and leaves them only for a clear gain."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from typing import Any, Literal

import numpy as np
import optuna
from optuna.distributions import BaseDistribution

from harness.adapter import Context
from harness.toolkit.calibration import Calibration, logs_of
from harness.toolkit.column_encoders import Matrix
from harness.toolkit.contexts import without
from harness.toolkit.forks import Lost, in_forks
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
Stop = Literal["settled", "trial limit", "clock"]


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
    #: What its predictions went through before they were scored, if anything.
    calibration: Calibration | None = None


@dataclass(frozen=True, eq=False)
class Search:
    #: The first is the defaults.
    trials: list[Trial]
    #: The parameters to refit with, or None if the defaults stand.
    winner: Mapping[str, Any] | None
    stopped: Stop
    #: How many more were dropped in a race.
    dropped: int = 0

    def calibration(self, params: Mapping[str, Any] | None) -> Calibration | None:
        """That of the trial with these parameters, where None means the defaults."""
        return next((trial.calibration for trial in self.trials if params in (None, trial.params)), None)

    def described_trials(self) -> list[dict[str, Any]]:
        """The trials as `Adapter.describe` gives them."""
        return [{"params": dict(trial.params), "score": trial.score.value} for trial in self.trials]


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
    #: How many trials run side by side.
    workers: int = 1


def tune(
    build: Builder,
    defaults: Mapping[str, Any],
    space: Mapping[str, BaseDistribution],
    folds: Sequence[Fold],
    context: Context,
    refit_seconds: float = 0.0,
    groups: np.ndarray | None = None,
    racing: bool = False,
    workers: int = 1,
    calibrated: bool = False,
) -> Search:
    """Optimises `context.metric` over the folds' pooled test rows, whose groups are `groups`.

    `refit_seconds` is what the final fit would take with the defaults. Time for it is left over, and more for a
    winner that was slower than they were. With `racing`, a trial ends at the fold where it is clearly behind the best.
    With several `workers`, so many trials run side by side, each in a process with one core.
    With `calibrated`, a trial's probabilities are scored after the calibration that suits them best.
    """
    trials: list[Trial] = []
    context = replace(context, cores=1) if workers > 1 else context
    study, asked = new_study(space, context.seed, []), deque[optuna.Trial]()
    allowance = without(context, CAUTION * refit_seconds)
    try_out = partial(evaluate, build, calibrated=calibrated)

    def reserve(trial: Trial) -> float:
        """The seconds to leave for a refit with this trial's parameters."""
        return CAUTION * refit_seconds * max(1.0, trial.seconds / trials[0].seconds)

    def winner() -> Trial:
        """The trial with the surest gain over the defaults, among those that there is time to refit."""

        def assured_gain(trial: Trial) -> float:
            gain, error = trial.score.gain_over(trials[0].score, groups)
            return gain - MARGIN * error

        affordable = [trial for trial in trials[1:] if reserve(trial) / CAUTION < context.seconds_left()]
        return max([trials[0], *affordable], key=assured_gain)

    def behind(leader: Trial | None, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> bool:
        if leader is None or not is_telling(y):
            return False
        own, rival = (score(context.metric, y, held[: len(y)], weights) for held in (predictions, leader.predictions))
        gain, error = own.gain_over(rival, None if groups is None else groups[: len(y)])
        return gain + BEHIND * error < 0

    def proposals() -> Iterator[Callable[[], Trial | None]]:
        yield partial(try_out, defaults, folds, allowance)
        for _ in range(MAX_TRIALS - 1):
            if late or allowance.seconds_left() < np.mean([trial.seconds for trial in trials] or 0):
                return
            asked.append(study.ask(dict(space)))
            leader = max(trials if racing else [], key=lambda trial: trial.score.merit, default=None)
            yield partial(try_out, asked[-1].params, folds, allowance, partial(behind, leader))

    patience, stale, dropped, late = 5 + 3 * len(space), 0, 0, False
    with closing(run_trials(proposals(), workers, lambda: allowance.seconds_left(), context.memory_mb)) as outcomes:
        if (first := next(outcomes)) is None:
            return Search([], None, "clock")
        trials.append(first)
        _add_known(study, space, defaults, best := first.score.merit)
        tolerance = TOLERANCE * (first.score.value if is_continuous(folds[0].y_test) else 1)
        for trial in outcomes:
            question = asked.popleft()
            if trial is None:
                late = True
            elif trial.dropped:
                study.tell(question, state=optuna.trial.TrialState.PRUNED)
                dropped, stale = dropped + 1, stale + 1
            else:
                trials.append(trial)
                study.tell(question, value := trial.score.merit)
                best, stale = (value, 0) if value > best + tolerance else (best, stale + 1)
                allowance = without(context, reserve(winner()))
            if stale == patience:
                break
    chosen, complete = winner(), len(trials) + dropped == MAX_TRIALS
    stopped: Stop = "clock" if late else "settled" if stale == patience else "trial limit" if complete else "clock"
    return Search(trials, None if chosen is first else chosen.params, stopped, dropped)


def run_trials(
    calls: Iterable[Callable[[], Trial | None]], workers: int, seconds_left: Callable[[], float], memory_mb: float
) -> Generator[Trial | None, None, None]:
    """Yields what the calls of `evaluate` give, in their order, with `workers` of them running side by side.

    From a trial that fails beside others on, they run one at a time in this process. There that trial raises its
    error, or has all the memory.
    """
    if workers > 1:
        forked, calls = tee(calls)
        # Twice as many as can run are asked for, so that a slow trial does not leave the other cores idle.
        with closing(in_forks(forked, workers, seconds_left, memory_mb, ahead=2 * workers)) as outcomes:
            for outcome in outcomes:
                if isinstance(outcome, Lost) and not outcome.late:
                    print(f"A trial failed beside others ({outcome.reason}), so it and the rest run one at a time.")
                    break
                next(calls)
                yield None if isinstance(outcome, Lost) else outcome
    for call in calls:
        yield call() if seconds_left() > 0 else None


def new_study(
    space: Mapping[str, BaseDistribution], seed: int, known: Iterable[tuple[Mapping[str, Any], float]]
) -> optuna.Study:
    """A search by TPE for the highest value, which starts from the known parameters and their values."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(n_startup_trials=4 + len(space), seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for params, value in known:
        _add_known(study, space, params, value)
    return study


def _add_known(
    study: optuna.Study, space: Mapping[str, BaseDistribution], params: Mapping[str, Any], value: float
) -> None:
    with suppress(ValueError, TypeError):  # Defaults outside the space still compete, but cannot guide the sampler.
        study.add_trial(optuna.trial.create_trial(params=dict(params), distributions=dict(space), value=value))


def evaluate(
    build: Builder,
    params: Mapping[str, Any],
    folds: Sequence[Fold],
    context: Context,
    behind: Callable[[np.ndarray, np.ndarray, np.ndarray | None], bool] = lambda y, predictions, weights: False,
    calibrated: bool = False,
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
    calibration = Calibration.of(logs_of(predictions), y, weights) if calibrated and not is_continuous(y) else None
    scored = score(context.metric, y, calibration.applied_to(predictions) if calibration else predictions, weights)
    return Trial(params, scored, predictions, time.monotonic() - started, len(parts) < len(folds), calibration)
