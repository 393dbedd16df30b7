"""A saved model's `model.json`: what was fitted, and how it did on held-out rows. Reading it runs no code."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from harness.errors import UserError
from harness.results.store.schema import MetricInfo
from harness.scoring.thresholds import Cut

T = TypeVar("T")
#: Of a model's whole folder.
FORMAT = 1
CARD = "model.json"


class HeldOut(Struct, frozen=True):
    """How a fit did on training rows that it was not given."""

    rows: int
    training_rows: int
    #: Whether the saved model was then fitted on all rows, so that these figures are those of a trial fit.
    refitted: bool
    #: By each metric's name. Those of classes, such as kappa, judge the labels that `predict` gives.
    scores: dict[str, float]
    #: The rows' weight by true and by given class. Empty for a regression.
    confusion: list[list[float]]
    #: With two classes, some thresholds to choose from.
    cuts: list[Cut]
    #: The number of trial fits. Each predicted its own part of the `rows`, and had about `training_rows`.
    fits: int = 1


class ColumnImportance(Struct, frozen=True):
    #: As in the user's table.
    name: str
    #: How much worse the metric gets, on average, when the column is shuffled.
    loss: float
    #: The standard deviation over the shuffles, if there were several.
    spread: float | None
    shuffles: int


class Importance(Struct, frozen=True):
    """Permutation importance, on a sample of the held-out rows."""

    #: The metric's label.
    metric: str
    rows: int
    #: The number of columns that the limits left no room to shuffle on their own.
    unmeasured: int
    #: The largest loss first.
    columns: tuple[ColumnImportance, ...]


class ModelCard(Struct, frozen=True, kw_only=True):
    format: int
    adapter: str
    dataset: str
    #: The target's column, or "" for a dataset that names none.
    target: str
    #: "binary", "multiclass" or "regression".
    task: str
    #: With two, the positive one is the second.
    classes: tuple[str, ...]
    metric: MetricInfo
    #: A row is called positive from this probability on. With None, each gets its most probable class.
    threshold: float | None
    #: The definition of the metric that the threshold was chosen for, or "" if none was chosen.
    threshold_metric: str
    budget: float
    seed: int
    #: The number of rows that the saved model was given.
    rows: int
    #: The adapter's parameters as they were given, without secrets.
    parameters: dict[str, Any]
    #: What its `describe()` said, such as the parameters that it chose.
    description: dict[str, Any]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    #: Of Python, Java if it ran, and each package that the fit imported.
    versions: dict[str, str]
    held_out: HeldOut | None
    importance: Importance | None


def is_model(folder: Path) -> bool:
    return (folder / CARD).is_file()


def read(folder: Path) -> ModelCard:
    """Raises a `UserError` if there is no model, or one that is damaged or of a newer format."""
    if not is_model(folder):
        found = f"{folder} has no {CARD}" if folder.is_dir() else f"There is no folder {folder}"
        raise UserError(f"{found}. Name a folder that `fit --save` wrote.")
    if (number := read_part(folder / CARD, _Format).format) > FORMAT:
        raise UserError(
            f"{folder} has model format {number}, and this harness reads up to {FORMAT}. Upgrade the harness."
        )
    card = read_part(folder / CARD, ModelCard)
    if card.threshold is not None and not (0 <= card.threshold <= 1 and card.task == "binary"):
        raise damaged(folder / CARD, "a threshold needs two classes, and lies from 0 to 1")
    return card


def read_part(path: Path, kind: type[T]) -> T:
    """One of the JSON files in a model's folder."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError) as error:
        raise damaged(path, getattr(error, "strerror", None) or str(error)) from None


def write_part(path: Path, value: Any) -> None:
    path.write_text(json.dumps(msgspec.to_builtins(value), indent=1, ensure_ascii=False) + "\n", "utf-8")


def damaged(path: Path, cause: str) -> UserError:
    return UserError(f"The model is damaged: {path}: {cause}. Copy its whole folder again, or fit it again.")


class _Format(Struct):
    format: int
