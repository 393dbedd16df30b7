"""Named checks of the adapter contract, run in real workers.

From pytest:

    @pytest.mark.parametrize("name", harness.checks.NAMES)
    def test_contract(name):
        harness.checks.assert_passes("mine.py", name)
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.checks import samples
from harness.checks.samples import TEST_ROWS, Sample
from harness.errors import unknown
from harness.execution import adapters, resources
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import Limits, Outcome, Slot
from harness.results.store.schema import allowed_seconds
from harness.scoring.metric import Metric, Truth
from harness.scoring.metrics.errors import R2
from harness.scoring.metrics.ranking import AUC

BUDGET = 3.0


@dataclass(frozen=True)
class Result:
    name: str
    #: "passed", "failed", or "skipped" where the adapter does not claim what is checked.
    status: str
    #: What went wrong, and what to change.
    message: str = ""
    log: str = ""


@dataclass(frozen=True, eq=False)
class _Trial:
    table: Sample
    outcome: Outcome
    budget: float

    def predictions(self) -> tuple[np.ndarray, np.ndarray]:
        """The predictions for the test rows in their order, and for the same rows when they came reversed."""
        assert self.outcome.predictions is not None
        return self.outcome.predictions[:TEST_ROWS], self.outcome.predictions[TEST_ROWS:][::-1]

    def aucs(self) -> list[float]:
        """The AUC of each class's column. An adapter that says it does not learn, like `constant`, has none."""
        y, first = self.table.y[-TEST_ROWS:], self.predictions()[0]
        against_rest = ((y == code, np.column_stack([1 - first[:, code], first[:, code]])) for code in np.unique(y))
        return [_score(AUC, *one) for one in against_rest] if self.learns else []

    @property
    def learns(self) -> bool:
        return bool(self.outcome.report.description.get("learns", True))


def _score(metric: Metric, y: np.ndarray, predictions: np.ndarray) -> float:
    return metric.function(Truth(y, np.empty(0)), predictions)


def _learns(trial: _Trial) -> str | None:
    if trial.table.y.dtype.kind == "f":
        r2 = _score(R2, trial.table.y[-TEST_ROWS:], trial.predictions()[0])
        return f"R² is {r2:.2f} on an easy table, where 0.5 is needed." if trial.learns and r2 < 0.5 else None
    worst = min(trial.aucs(), default=1)
    return f"A class has AUC {worst:.2f} on an easy table, where 0.75 is needed." if worst < 0.75 else None


def _keeps_order(trial: _Trial) -> str | None:
    worst = min(trial.aucs(), default=1)
    return f"The columns look reversed: AUC is {worst:.2f}." if worst < 0.4 else None


def _ignores_row_order(trial: _Trial) -> str | None:
    gap = np.abs(np.subtract(*trial.predictions())).max()
    moved = gap > 1e-4 * np.ptp(trial.table.y)
    return f"A row's prediction moved by {gap:.2g} when the row stood elsewhere." if moved else None


def _keeps_budget(trial: _Trial) -> str | None:
    seconds = trial.outcome.report.seconds["fit"]
    return f"fit() took {seconds:.1f} s of {trial.budget:g} s." if seconds > allowed_seconds(trial.budget) else None


_WATCH_THE_CLOCK = "Pass context.seconds_left() to the framework, and leave time for any refit."
_USE_THE_WEIGHTS = 'Pass context.weights to the fit and its validation, or have describe() give "weighted": False.'
#: Each check's table, its test, and what to change if it fails.
_CHECKS: dict[str, tuple[samples.Maker, Callable[[_Trial], str | None], str]] = {
    "easy-signal": (
        samples.plain,
        _learns,
        "Fit on X and y, and return each row's probabilities in the order of the rows.",
    ),
    "class-order": (samples.plain, _keeps_order, "Return column 0 for code 0, column 1 for code 1, and so on."),
    "row-order": (
        samples.plain,
        _ignores_row_order,
        "Predict each row on its own: fit nothing, and draw nothing at random, in predict_proba().",
    ),
    "many-classes": (
        samples.many_classes,
        _learns,
        "Return a column for each of 12 codes, in numeric order (10 after 9), or raise Skip past two classes.",
    ),
    "rare-class": (
        samples.rare_class,
        _learns,
        "Keep a class of one row in every training fold, and return its column, or raise Skip past two classes.",
    ),
    "unknown-values": (
        samples.unknown_values,
        _learns,
        "Fill or accept missing values in any column, even one that is empty or was complete in training.",
    ),
    "unseen-categories": (
        samples.unseen_categories,
        _learns,
        "Accept categories that training did not have, and keep their codes: use .cat.codes or toolkit's Encoder.",
    ),
    "text": (samples.text, _learns, "Encode or drop the columns of dtype string, which can have missing values."),
    "budget": (samples.slow, _keeps_budget, _WATCH_THE_CLOCK),
    "times": (samples.weighted, lambda trial: None, "Accept context.times, which is unsorted and has ties."),
    "weights": (samples.weighted, _learns, _USE_THE_WEIGHTS),
    "regression": (samples.numbers, _learns, "Return one number per row from predict(), on the scale of y."),
    "regression-order": (samples.numbers, _ignores_row_order, "Predict each row on its own in predict()."),
    "regression-gaps": (samples.numbers_with_gaps, _learns, "Accept missing values, unseen categories and text."),
    "regression-weights": (samples.weighted_numbers, _learns, _USE_THE_WEIGHTS),
    "regression-budget": (samples.slow_numbers, _keeps_budget, _WATCH_THE_CLOCK),
}
NAMES = tuple(_CHECKS)


def check(adapter: str | Path, names: Sequence[str] = NAMES, budget: float = BUDGET) -> Iterator[Result]:
    """Runs checks on an adapter, named as for `--adapters`, and yields each result as soon as it is known."""
    for name in set(names) - set(NAMES):
        raise unknown("check", name, NAMES)
    spec, limits = adapters.resolve_one(str(adapter)), Limits(budget, grace=10)
    with Slot(resources.allocate()[0]) as slot:
        runtime = AdapterRuntime(spec)
        if (report := runtime.probe(slot, limits)).status != "ok":
            message = f"It cannot be loaded here. {report.status}: {report.full_message}"
            yield from (Result(name, "failed", message) for name in names)
            return
        trials: dict[samples.Maker, _Trial] = {}
        for name in names:
            make = _CHECKS[name][0]
            if make not in trials:
                table = make()
                trials[make] = _Trial(table, runtime.run(slot, limits, table.job_data()), budget)
            yield _judge(name, trials[make])


def assert_passes(adapter: str | Path, *names: str, budget: float = BUDGET) -> None:
    """Runs the named checks, or all of them, and raises an `AssertionError` if any fails."""
    failed = [result for result in check(adapter, names or NAMES, budget) if result.status == "failed"]
    if failed:
        raise AssertionError("\n".join([*(f"{one.name}: {one.message}" for one in failed), failed[0].log]))


def _judge(name: str, trial: _Trial) -> Result:
    _, test, advice = _CHECKS[name]
    report = trial.outcome.report
    if report.status == "skipped":
        return Result(name, "skipped", report.full_message)
    if report.status != "ok":
        late = report.status == "timeout" and "predict" not in report.seconds and "fit" in report.seconds
        message = f"{report.status}: {report.full_message.rstrip('.')}. {_WATCH_THE_CLOCK if late else advice}"
        return Result(name, "failed", message, trial.outcome.log_tail())
    if advice is _USE_THE_WEIGHTS and not report.used_weights:
        return Result(name, "skipped", "It ignores the weights, and a leaderboard marks it for that.")
    fault = test(trial)
    return Result(name, "failed", f"{fault} {advice}") if fault else Result(name, "passed")
