"""What the harness needs to know about a kind of target."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from harness import plugins


class Encoded(NamedTuple):
    target: "Target"
    #: Which rows have a label, and those rows' labels as adapters get them.
    known: np.ndarray
    y: np.ndarray
    notes: list[str]
    warnings: list[str]


class Target(ABC):
    #: The label of each class code, if it has classes.
    classes: tuple[str, ...] = ()
    #: The metrics that every run records, and those of them that its tables show.
    recorded: ClassVar[tuple[str, ...]]
    shown: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def encode(cls, labels: pd.Series, positive: Any, task: str | None) -> Encoded | None:
        """Encodes labels of this kind, and returns None for others. Raises a `UserError` if they cannot be used.

        `task` is "classification" or "regression" where the user has said which.
        """

    @property
    @abstractmethod
    def kind(self) -> str:
        """The target's name in `Metric.tasks` and in a stored run."""

    @abstractmethod
    def main_metric(self, has_lists: bool) -> str:
        """The name of the metric that ranks a dataset which names none."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """A code for each row. A split keeps each code's share."""

    @abstractmethod
    def constant(self, y: np.ndarray, weights: np.ndarray | None = None, objective: str = "") -> np.ndarray:
        """One row's best prediction by a model that has seen these labels and no features."""

    def unseen(self, y: np.ndarray) -> list[str]:
        """The classes that training rows with these labels lack."""
        return []

    def shaped(self, predictions: np.ndarray) -> np.ndarray:
        """An adapter's predictions in the shape that is stored, if they came in another that means the same."""
        return predictions

    @abstractmethod
    def fault(self, predictions: np.ndarray, rows: int) -> str | None:
        """What makes an adapter's predictions for so many rows unusable, if anything. Nothing is repaired."""


def unlabelled_note(known: np.ndarray, spellings: str = "") -> list[str]:
    """A note on the rows that have no label, if there are any."""
    return [f"Left out {(~known).sum():,} of {len(known):,} rows that have no label{spellings}."] * (not known.all())


def encode(labels: pd.Series, positive: Any, task: str | None) -> Encoded:
    """The labels, encoded by the first kind of target that takes them."""
    return next(filter(None, (kind.encode(labels, positive, task) for kind in plugins.kinds_of(Target))))
