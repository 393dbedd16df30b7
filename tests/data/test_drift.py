"""The probe that keeps a dated table from being shuffled silently."""

import numpy as np
import pandas as pd
import pytest

from harness import UserError
from harness.data import sources
from harness.running import drift
from harness.tables.options import TableOptions


def load(frame, **options):
    return sources.load(frame, TableOptions(target="label", **options))


def dated(drifts, name="day", continuous=False):
    """Where it drifts, each fortnight has a level of its own, which only shuffled rows can learn."""
    random = np.random.RandomState(0)
    day, x = random.randint(700, size=3000), random.normal(size=3000)
    y = x + random.normal(size=3000) + drifts * random.normal(0, 1.5, 50)[day // 14]
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"x": x, name: dates, "label": y if continuous else (y > 0).astype(int)})


@pytest.mark.parametrize("continuous", [False, True])
def test_shuffling_is_refused_only_where_it_flatters(continuous):
    with pytest.raises(UserError, match="Give --time day to test on the future, or --split grouped"):
        drift.refuse_shuffling(load(dated(True, continuous=continuous)))
    assert drift.refuse_shuffling(load(dated(False, continuous=continuous))) is None
    assert drift.refuse_shuffling(load(dated(True, "date_of_birth", continuous))) is None


def test_a_pass_is_remembered_for_the_same_rows_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(drift, "cache_folder", lambda: tmp_path)
    trials = []
    monkeypatch.setattr(drift, "_shuffled_and_future", lambda *given: trials.append(given))
    steady = dated(False)
    for frame in (steady, steady, dated(True), steady.assign(x=-steady["x"])):
        drift.refuse_shuffling(load(frame))
    assert len(trials) == 3


@pytest.mark.parametrize(("form", "dtype"), [("%Y%m%d", int), ("%Y-%m-%d", "category")])
def test_dates_that_are_read_as_numbers_or_categories_are_probed(form, dtype):
    frame = dated(True, "airborne")
    with pytest.raises(UserError, match="Give --time airborne"):
        drift.refuse_shuffling(load(frame.assign(airborne=frame["airborne"].dt.strftime(form).astype(dtype))))


def test_groups_that_differ_by_chance_are_no_drift():
    random, group = np.random.RandomState(3), np.arange(3000) // 100
    frame = dated(False, continuous=True)
    # The latest groups happen to lie far from the others.
    levels = random.normal(size=30) * np.where(frame["day"][:30].rank() > 27, 6, 2)
    frame = frame.assign(group=group, day=frame["day"].to_numpy()[group], label=frame["label"] + levels[group])
    assert drift.refuse_shuffling(load(frame, group="group")) is None


def test_a_class_that_comes_late_does_not_hide_drift():
    frame = dated(True)
    with pytest.raises(UserError, match="Give --time day"):
        drift.refuse_shuffling(load(frame.assign(label=frame["label"].mask(frame["day"] > "2021-11", 2))))
