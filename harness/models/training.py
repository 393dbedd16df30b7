"""Fits one adapter on a task: into a model's folder, or to predict new rows at once."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from harness import privacy
from harness.cache.adapter_spec import AdapterSpec
from harness.data import sources
from harness.data.rows import take_frame
from harness.data.splits import Split
from harness.data.task import Task
from harness.errors import UserError
from harness.execution import adapters
from harness.execution.runtime import AdapterRuntime, without_secrets
from harness.execution.slot import Limits, Outcome, Slot
from harness.models import dependencies, folder, jobs, options, scores, trial
from harness.models.jobs import SAVING_REMEDY, JobFailed, Questions
from harness.models.options import FitOptions
from harness.models.outline import Outline, training_rows
from harness.models.output import Predicted
from harness.models.trial import Trial
from harness.results.store.model_card import FORMAT, ModelCard
from harness.results.store.schema import MetricInfo
from harness.tables.columns import quoted
from harness.tables.options import TableOptions
from harness.text import counted, notice

T = TypeVar("T")
#: So many rows are predicted before saving and after loading.
_CHECKED_ROWS = 500
#: Predictions agree if they differ by less than this share of their size. Single precision differs by batch.
_TOLERANCE = 1e-4
#: The odds of calling a row positive may differ by this factor between the trial fit and the saved one.
_ODDS = 4


@dataclass(frozen=True, eq=False)
class Training:
    task: Task
    outline: Outline
    adapter: AdapterSpec
    options: FitOptions
    reading: TableOptions

    @classmethod
    def of(cls, dataset: Any, adapter: Any, given: Mapping[str, Any]) -> Self:
        """Reads the options and the dataset."""
        settings, reading = options.for_fitting(given)
        if dataset is None:
            raise UserError("Name the dataset to fit on.")
        spec, source = adapters.resolve_one(adapter), sources.resolve(dataset)
        task = source.for_prediction(reading)
        outline = Outline.of(task, source, reading)
        outline.check_threshold(settings.threshold)
        for line in (*task.notes, *task.warnings):
            notice(f"{task.name}: {line}")
        return cls(task, outline, spec, settings, reading)

    def predict(self, rows: str | Path) -> Predicted:
        """Fits on all rows and predicts new ones, without saving. Only a metric that was asked for gets a threshold."""
        new, threshold = self.outline.read(rows, self.reading), self.options.threshold
        with self._slot() as slot:
            if self.reading.metric and trial.chooses_threshold(self.task, self.options):
                threshold = (tried := self._try(slot, trial.splits(self.task, self.options), None)[0]).threshold
                notice("\n".join([f"Threshold: {threshold:g}, the best by {self.outline.metric}", *tried.warnings]))
            values, outcome = self._fit(slot, training_rows(self.task), None, jobs.predictions_of(new.X))
        for line in self._doubts(outcome):
            notice(f"Warning: {line}")
        return Predicted(self.outline, new, self.reading, values, threshold)

    def save(self, model: Path) -> None:
        """Fits, and fills the new folder `model`. It is complete only once a new process has loaded it."""
        task, settings, rows = self.task, self.options, training_rows(self.task)
        splits, notes = self._splits()
        checked = splits[0].test if splits else np.random.RandomState(settings.seed).permutation(rows)
        X, tried, warnings = take_frame(task.X, checked[:_CHECKED_ROWS]), None, []
        # It is moved before it is checked, which finds out an adapter that remembers where it was saved.
        first_place = model.with_name(f"{model.name}-unchecked")
        needs = folder.Needs(self.adapter.requirements, self.adapter.may_install, self.adapter.shipped)
        with self._slot() as slot:
            if splits:
                # It is saved too, so that an adapter which cannot be is found out after one fit.
                tried, outcome = self._try(slot, splits, first_place)
                before, warnings = tried.predictions[: len(X)], list(tried.warnings)
            if settings.no_refit:
                rows = splits[0].train
            else:
                before, outcome = self._fit(slot, rows, first_place, jobs.predictions_of(X))
                warnings += _shifted(tried, before) if tried else []
            first_place.rename(model)
            interpreter = jobs.interpreter_of(self.adapter)
            if copied := dependencies.copy_into(model, self.adapter, outcome, interpreter):
                notes.append(f"Copied into the model, as the adapter read them: {quoted(copied, 10)}.")
            warnings += [*self._doubts(outcome), *self._check(slot, needs, model, X, before)]
        card = ModelCard(
            format=FORMAT,
            adapter=self.adapter.name,
            dataset=task.name,
            target=self.reading.target or "",
            task=task.target.kind,
            classes=task.target.classes,
            metric=MetricInfo.of(task.metric, shown=True),
            threshold=tried.threshold if tried else settings.threshold,
            threshold_metric=task.metric.definition if tried and tried.chosen else "",
            budget=settings.budget,
            seed=settings.seed,
            rows=len(rows),
            parameters=_plain({key: privacy.public_value(key, one) for key, one in self.adapter.parameters.items()}),
            description=without_secrets(self.adapter, outcome).report.description,
            notes=(*task.notes, *notes),
            warnings=(*task.warnings, *warnings),
            versions=dependencies.versions(outcome, interpreter.environment()),
            held_out=tried.held_out if tried else None,
            importance=tried.importance if tried else None,
        )
        folder.write(model, card, self.outline, needs)
        for line in (*notes, *(f"Warning: {line}" for line in warnings)):
            notice(line)

    @property
    def _limits(self) -> Limits:
        return Limits.of(self.options.budget, self.options.grace)

    def _splits(self) -> tuple[list[Split], list[str]]:
        """The rows of the trial fits, if there are any, and notes."""
        task, settings = self.task, self.options
        if not settings.holdout:
            if self.reading.metric and trial.chooses_threshold(task, settings):
                raise UserError(
                    f"A threshold for {task.metric.name} needs held-out rows. Give --threshold, or --holdout."
                )
            return [], []
        try:
            return trial.splits(task, settings), []
        except UserError as error:
            cause = str(error).replace("--test-size", "--holdout")
            if settings.no_refit or trial.chooses_threshold(task, settings):
                raise UserError(cause) from None
            return [], [f"No rows could be held out, so there are no scores and no importance. {cause}"]

    def _try(self, slot: Slot, splits: list[Split], save: Path | None) -> tuple[Trial, Outcome]:
        """Fits on the first split, and on as many others as one budget has room for."""
        task, first = self.task, splits[0]
        notice(f"Holding out {counted(len(first.test), 'row')} from a trial fit")
        questions = trial.questions(task, first, self.options, with_importance=save is not None)
        (predictions, importance), outcome = self._fit(slot, first.train, save, questions)
        seconds = sum(outcome.report.seconds.get(phase, 0) for phase in ("import", "start", "fit"))
        used = splits[: max(1, int(self.options.budget / seconds))]
        for split in used[1:]:
            further = self._run(slot, split.train, None, jobs.predictions_of(take_frame(task.X, split.test)))[0]
            predictions = np.concatenate([predictions, further])
        return trial.conclude(task, used, predictions, importance, self.options), outcome

    def _fit(self, slot: Slot, rows: np.ndarray, save: Path | None, questions: Questions[T]) -> tuple[T, Outcome]:
        if save:
            shutil.rmtree(save, ignore_errors=True)
            save.mkdir()
        notice(f"Fitting {self.adapter.name} on {counted(len(rows), 'row')} within {self.options.budget:g} s")
        return self._run(slot, rows, save, questions)

    def _run(self, slot: Slot, rows: np.ndarray, save: Path | None, questions: Questions[T]) -> tuple[T, Outcome]:
        return jobs.fit(slot, self.adapter, self._limits, self.task, rows, self.options.seed, save, questions)

    @contextmanager
    def _slot(self) -> Iterator[Slot]:
        """A slot in which the adapter was found able to run."""
        with jobs.slot_for(self.options) as slot:
            if (report := AdapterRuntime(self.adapter).probe(slot, self._limits)).status != "ok":
                raise UserError(f"Adapter {self.adapter.name} cannot run: {report.full_message}")
            yield slot

    def _doubts(self, outcome: Outcome) -> Iterator[str]:
        report, name = outcome.report, self.adapter.name
        if report.disturbed:
            yield f"The fit was disturbed ({report.disturbed}), and may be worse than its budget allows."
        if self.task.rows.weights is not None and not report.used_weights:
            yield f"{name} ignored the rows' weights."
        if report.message:
            yield f"{name}: {privacy.public_text(report.message)}"

    def _check(self, slot: Slot, needs: folder.Needs, model: Path, X: pd.DataFrame, before: np.ndarray) -> list[str]:
        """Loads the model in a new process, and refuses it unless it predicts as before. Returns warnings."""
        name, some = self.adapter.name, np.arange(len(X))[::-3]

        def questions() -> Questions[tuple[np.ndarray, np.ndarray]]:
            return (yield from jobs.predictions_of(X)), (yield from jobs.predictions_of(take_frame(X, some)))

        try:
            (after, apart), outcome = jobs.load(
                slot, jobs.stand_in(name, needs), self._limits, self.outline, self.options.seed, model, questions()
            )
        except JobFailed as error:
            raise JobFailed(f"{error}\n{name} cannot be saved: it fails once it is loaded. {SAVING_REMEDY}") from None
        if not _agree(after, before):
            raise JobFailed(
                f"{name} cannot be saved: loaded again, it predicts up to {abs(after - before).max():.3g} off. "
                f"It may draw unseeded random numbers, or keep its model outside the instance. {SAVING_REMEDY}"
            )
        warnings = [f"A row's prediction by {name} depends on the other rows."] * (not _agree(apart, after[some]))
        if outside := dependencies.read_outside(model, outcome, jobs.interpreter_of(self.adapter)):
            warnings.append(f"The model reads files outside its folder, and needs them there: {quoted(outside)}.")
        return warnings


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    scale = 1.0 if first.ndim == 2 else first.std()
    return bool(np.allclose(first, second, rtol=_TOLERANCE / 10, atol=_TOLERANCE * scale))


def _shifted(tried: Trial, refitted: np.ndarray) -> list[str]:
    """A warning if the threshold means something quite different to the saved fit than to the trial fit."""
    if not tried.chosen:
        return []
    rows = len(refitted)
    counts = np.array([scores.called(one, tried.threshold).sum() for one in (tried.predictions[:rows], refitted)])
    odds = (counts + 1) / (rows - counts + 1)
    return [
        f"At the threshold, the trial fit calls {counts[0]} of {rows} held-out rows positive, and the saved one "
        f"{counts[1]}. --no-refit saves the very fit that the threshold was chosen for."
    ] * bool(odds.max() > _ODDS * odds.min())


def _plain(value: Any) -> Any:
    """A parameter as JSON can hold it."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, int | float) else privacy.public_text(str(value))
