"""A file's columns take short cuts, which must give what the same strings give in a DataFrame."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from harness.data import sources
from harness.errors import UserError
from harness.tables import parsing
from harness.tables.kinds import assign_kinds
from harness.tables.options import TableOptions

CELLS = pd.ArrowDtype(pa.large_string())


def outcome(cells, dtype, decimal):
    try:
        typed, notes, reading = assign_kinds(pd.DataFrame({"a": cells}, dtype=dtype), TableOptions(decimal=decimal))
    except UserError as error:
        return str(error)
    return list(map(repr, typed["a"])), notes, reading


@pytest.mark.parametrize(
    ("cells", "mark"),
    [
        (["1", "-20", "1e-05", None], ""),
        (["1.5", "1e-05", "NA", "?"], "."),
        (["0.123", "1.234"], "."),
        (["1234.567", "1.234"], "."),
        (["0,5", "1,234", "\\N"], ","),
        (["NA", "nan"], ""),
        (["1.234", "5", "NA"], None),
        (["1,234", "5", "1e5"], None),
        (["1.5", "2,5"], None),
        (["007", "12"], None),
        (["1234567890123456", "12"], None),
        (["1.5", "no"], None),
    ],
)
def test_numbers_are_plain_only_where_they_leave_no_doubt(cells, mark):
    plain = parsing.plain(pd.Series(cells, dtype=CELLS))
    assert (plain and plain[1]) == mark
    for decimal in (None, ".", ","):
        assert outcome(cells, CELLS, decimal) == outcome(cells, object, decimal)


def test_a_long_file_is_judged_by_its_last_row_too(tmp_path):
    rows = np.arange(70_000)
    clean = pd.DataFrame({"amount": rows % 97 / 4, "code": (rows % 50).astype(str), "town": "Ulm", "y": rows % 2})
    clean.loc[rows[-1], ["amount", "code", "town"]] = [np.nan, "007", "Bad Ems"]
    saved = clean.astype(object)
    saved.loc[rows[-1], ["amount", "town"]] = ["NA", "\u2003Bad\u00a0Ems "]
    saved.assign(id=rows).to_csv(tmp_path / "long.csv", index=False)
    task = sources.load(tmp_path / "long.csv", TableOptions(target="y"))
    assert task.ids == ("id",)
    pd.testing.assert_frame_equal(task.X, clean.drop(columns="y").astype({"code": "category", "town": "category"}))
