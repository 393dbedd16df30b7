"""Small awkward tables. In each, a number and a category both give the label away, so either is enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.data.dataset import Dataset
from harness.data.preparing import prepare
from harness.data.rows import take_frame
from harness.execution.slot import JobData

TEST_ROWS = 120


@dataclass(frozen=True, eq=False)
class Sample:
    """A labelled table whose last `TEST_ROWS` rows are for testing."""

    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None

    def job_data(self) -> JobData:
        """The job's rows. It asks for each test row twice, the second time in reverse order."""
        train, test = np.split(np.arange(len(self.y)), [-TEST_ROWS])
        task = prepare("sample", Dataset(self.X, self.y, weights=self.weights, times=self.times), screen=False)
        return JobData.of(task, train, self.groups, take_frame(task.X, np.r_[test, test[::-1]]), seed=0)


def plain(rows: int = 520, shares: tuple[float, ...] = (0.7, 0.3)) -> Sample:
    random = np.random.RandomState(0)
    classes = len(shares)
    y = random.choice(classes, rows, p=shares)
    # With class 1 first, an adapter that numbers the classes as it meets them gets them wrong.
    y[0] = 1
    angle = 2 * np.pi * y / classes
    hint = np.where(random.rand(rows) < 0.97, y, random.randint(classes, size=rows))
    X = pd.DataFrame(
        {
            "east": np.cos(angle) + random.normal(0, 0.6 / classes, rows),
            "north": np.sin(angle) + random.normal(0, 0.6 / classes, rows),
            "count": random.poisson(2, rows),
            "colour": pd.Categorical([f"c{code}{'ab'[random.randint(2)]}" for code in hint]),
            "shop": pd.Categorical(random.choice(["007", "7", "a", "A"], rows)),
        }
    )
    return Sample(X, y)


def many_classes() -> Sample:
    return plain(840, (1 / 12,) * 12)


def rare_class() -> Sample:
    table = plain()
    table.y[5] = 2
    return Sample(table.X, table.y, groups=np.arange(len(table.y)) // 4)


def unknown_values() -> Sample:
    table = plain()
    X, row = table.X, table.X.index
    for offset, name in enumerate(("east", "colour", "shop")):
        X[name] = X[name].mask(row % 7 == offset)
    X["late"] = X["count"].mask(row >= len(X) - 20)
    X["empty"], X["same"] = np.nan, 1.0
    return table


def unseen_categories() -> Sample:
    table = plain()
    X = table.X
    colour = X["colour"].astype(str)
    # Both sort first, so codes that are numbered afresh on either side would shift.
    colour.iloc[:12], colour.iloc[-6:] = ["a1", "a2"] * 6, "a3"
    X["colour"], X["номер"] = pd.Categorical(colour), pd.Categorical([f"id{row * 7919 % len(X)}" for row in X.index])
    return table


def text() -> Sample:
    table = plain()
    random = np.random.RandomState(1)
    words = ["the", "farm", "sells", "fresh", "ёлка", "a|b", "x:1", '"so"', "two\nlines", "one,two"]
    notes = [" ".join([("dull", "great")[code], *random.choice(words, 6)]) for code in table.y]
    table.X["note"] = pd.Series(notes, dtype="string").mask(table.X.index % 9 == 0)
    table.X.loc[table.X.index % 50 == 1, "note"] = ""
    return table


def slow() -> Sample:
    table = plain(6000)
    noise = pd.DataFrame(np.random.RandomState(2).normal(size=(6000, 20))).add_prefix("noise")
    flipped = np.random.RandomState(3).rand(6000) < 0.2
    return Sample(pd.concat([table.X, noise], axis=1), table.y ^ flipped)


def weighted() -> Sample:
    """Most training rows have the wrong label, and next to no weight. The rows have times too, in tens."""
    table = plain(840)
    row = np.arange(len(table.y))
    wrong = (row % 5 < 3) & (row < len(row) - TEST_ROWS)
    times = np.r_[np.random.RandomState(4).permutation(row[:-TEST_ROWS]), row[-TEST_ROWS:]] // 10
    return Sample(table.X, table.y ^ wrong, weights=np.where(wrong, 0.01, 1 + row % 3), times=times)


def _as_numbers(table: Sample) -> Sample:
    """The sample with a target that lies far from 0, and varies by far more than 1."""
    return replace(table, y=5000 + 1000 * table.y + np.random.RandomState(5).normal(0, 100, len(table.y)))


def numbers() -> Sample:
    return _as_numbers(plain())


def numbers_with_gaps() -> Sample:
    table = unknown_values()
    table.X["colour"], table.X["note"] = unseen_categories().X["colour"], text().X["note"]
    return _as_numbers(table)


def weighted_numbers() -> Sample:
    return _as_numbers(weighted())


def slow_numbers() -> Sample:
    return _as_numbers(slow())


Maker = Callable[[], Sample]
