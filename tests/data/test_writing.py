"""CSV as the harness writes it: pandas' own, but with text that stays text."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from harness.tables import writing


@pytest.mark.parametrize("separator", [",", "\t"])
def test_csv_is_that_of_pandas(separator, monkeypatch, tmp_path):
    monkeypatch.setattr(writing, "_CELLS", 5000)
    random = np.random.RandomState(0)
    edges = np.array([1e-4, 1e15, 1e16])
    edges = np.r_[edges, np.nextafter(edges, 0), 0.0, -0.0, 1.0, np.nan, np.inf, -np.inf, 5e-324]
    numbers = np.r_[edges, random.randn(2000) * 10.0 ** random.randint(-20, 20, 2000)]
    texts = ["a", "", None, 'say "a"', "a,b", "a\tb", "a\nb", " é ", "a\0b", "a\0c"]
    kinds = {
        "single": np.float32([0.1, np.nan, 3e20]),
        "whole": [2**62 + 1, -1],
        "flag": [True, False],
        "gaps": pd.array([2**62 + 1, None], "Int64"),
        "arrow": pd.array([2**62 + 1, None], pd.ArrowDtype(pa.int64())),
        "arrow flag": pd.array([True, None], pd.ArrowDtype(pa.bool_())),
        'a "text", too': texts,
        "category": pd.Categorical(["a,b", None]),
        "mixed": ["a", 1, True, -1e-5, None, [1, 2]],
        "day": pd.to_datetime(["2020-01-02", None]),
        "time": pd.to_datetime(["2020-01-02 03:04:05", None]).tz_localize("UTC"),
        "arrow time": pd.array([pd.Timestamp("2020-01-02 03:04"), None], pd.ArrowDtype(pa.timestamp("ns"))),
    }
    frame = pd.DataFrame(
        {name: pd.Series(one).array.take(np.arange(len(numbers)) % len(one)) for name, one in kinds.items()}
    ).assign(number=numbers)
    for part in (frame, frame[["number"]], frame[:0]):
        expected = part.to_csv(index=False, sep=separator, lineterminator="\n")
        writing.write([part], path := tmp_path / f"{part.size}.{'csv' if separator == ',' else 'tsv'}")
        assert path.read_text("utf-8").split("\n") == expected.split("\n")


def test_no_text_leaves_its_cell_or_becomes_a_formula():
    texts = ["a\r=1+1", "\r=1", "=1", "'=1", "'a", "-1", "-1+2", "@a,b"]
    header, *rows = csv.reader(io.StringIO(writing.to_csv(pd.DataFrame({"=name": texts})), newline=""))
    assert header == ["'=name"]
    assert rows == [[cell] for cell in ("a\r=1+1", "'\r=1", "'=1", "''=1", "'a", "-1", "'-1+2", "'@a,b")]
    assert [writing.unguard(cell) for (cell,) in rows] == texts


def test_long_ids_beside_a_gap_and_line_breaks_within_a_cell_stay_whole():
    frame = pd.DataFrame({"id": [2**62 + 1, None], "text": ['a"\r\nb', "c"]}, dtype=object)
    assert writing.to_csv(frame) == f'id,text\n{2**62 + 1},"a""\r\nb"\n,c\n'
