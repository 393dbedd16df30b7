"""Fitted models in Python: `fit`, `load_model`, and the `Model` that both give."""

import weakref
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from harness.cache.environment import Interpreter
from harness.errors import UserError
from harness.execution import head_start
from harness.execution.scratch import Scratch
from harness.execution.slot import Limits
from harness.models import dependencies, folder, jobs, resting, scores, summary
from harness.models.options import for_fitting, for_saved_model
from harness.models.output import Predicted
from harness.models.training import Training
from harness.text import notice

Rows: TypeAlias = pd.DataFrame | str | Path


class Model:
    """A fitted model in a folder. Its code runs only in a worker, which loads it anew for each prediction."""

    def __init__(self, path: str | Path) -> None:
        self.folder = Path(path).expanduser().resolve()
        #: What was fitted, with its parameters, its versions and its scores on held-out rows.
        self.card, self.outline, self._needs = folder.read(self.folder)
        weakref.finalize(self, resting.close)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def threshold(self) -> float | None:
        """The probability from which on a row is called positive. With None, it gets its most probable class."""
        return self.card.threshold

    def predict(self, rows: Rows, **options: Any) -> pd.DataFrame:
        """The table of the `predict` command, whose options it takes. It has the index of a DataFrame of rows."""
        predicted = self.predicted(rows, **options)
        if not isinstance(rows, pd.DataFrame):
            return predicted.table(typed=True)
        return predicted.table(typed=True, without_ids=rows.index.names).set_axis(rows.index)

    def score(self, rows: Rows, **options: Any) -> dict[str, float]:
        """The scores on rows that have labels, by each metric's name."""
        if not (scored := self.predicted(rows, **options).scored()):
            named = f" in {target!r}" if (target := options.get("target") or self.card.target) else ""
            raise UserError(f"The rows have no labels{named}. Name their column with `target`.")
        for line in scored.notes:
            notice(line)
        return scored.values

    def importance(self) -> pd.DataFrame:
        """Each column's permutation importance on the held-out rows, the largest first."""
        if not self.card.importance:
            raise UserError("The model has no importance, which needs held-out rows of more than one class.")
        rows = [(one.name, one.loss, one.spread, one.shuffles) for one in self.card.importance.columns]
        return pd.DataFrame(rows, columns=["column", "loss", "spread", "shuffles"])

    def save(self, path: str | Path) -> Path:
        """Writes the model as a new folder, and returns that."""
        folder.copy(self.folder, destination := Path(path).expanduser())
        return destination

    def predicted(self, rows: Rows, **options: Any) -> Predicted:
        """The rows as they were read, with their predictions: what `predict` and `score` are made of."""
        settings, reading = for_saved_model(options)
        self.outline.check_threshold(settings.threshold)
        scores.main_metric(self.outline, reading.metric)
        card, adapter = self.card, jobs.stand_in(self.card.adapter, self._needs)
        packages = [build.package for build in adapter.builds]
        try:
            interpreter = jobs.interpreter_of(adapter)
        except UserError as error:
            differences = dependencies.differences(card.versions, Interpreter.current().environment(), packages)
            raise UserError(f"{error}\n{differences}".rstrip()) from None
        with resting.slot_for(settings, adapter, interpreter) as slot:
            new, limits = self.outline.read(rows, reading), Limits.of(max(card.budget, 240), settings.grace)
            differences = dependencies.differences(card.versions, interpreter.environment(), packages)
            try:
                values, _ = jobs.load(
                    slot, adapter, limits, self.outline, card.seed, self.folder, jobs.predictions_of(new.X)
                )
            except jobs.JobFailed as error:
                remedy = f"\n{differences} Install those versions, or fit it again." * bool(differences)
                raise jobs.JobFailed(f"{error}{remedy}") from None
        if differences:
            notice(f"Warning: {differences} Its predictions may differ.")
        threshold = card.threshold if settings.threshold is None else settings.threshold
        return Predicted(self.outline, new, reading, values, threshold)

    def __repr__(self) -> str:
        return "\n".join(summary.lines(self.card))

    def __reduce__(self) -> Any:
        raise TypeError("A Model is a folder, and cannot be pickled. Use model.save(folder) and harness.load_model.")


def fit(dataset: Any, adapter: Any, *, save: str | Path | None = None, **options: Any) -> Model:
    """Fits one adapter, and takes the options of the `fit` command by their names, with `_` for `-`.

    `dataset` can also be a DataFrame (with `target`) or a `Dataset`, and `adapter` a scikit-learn estimator, or an
    `Adapter` class or instance. Without `save`, the model's folder is temporary, and lasts as long as the model.
    """
    if save is not None:
        folder.check_destination(Path(save).expanduser())
    cores, scratch = for_fitting(options)[0].cores, Scratch()
    try:
        with head_start.warden_for([adapter], cores):
            Training.of(dataset, adapter, options).save(scratch.path / "model")
        model = Model(scratch.path / "model")
        if save is not None:
            model = Model(model.save(save))
    except BaseException:
        scratch.close()
        raise
    if save is None:
        weakref.finalize(model, scratch.close)
    else:
        scratch.close()
    return model


def load_model(path: str | Path) -> Model:
    """Opens a saved model. Predicting with it runs the code in its folder, so load only one that you trust."""
    return Model(path)
