"""What is written here for speed gives what the slower libraries give."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

from harness.results.analysis.rank_tests import nemenyi
from harness.results.store.arrays import mapped
from harness.scoring.statistics import Estimate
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


@pytest.mark.parametrize(
    "array", [np.array(1.5), np.arange(9, dtype=np.int8), np.arange(6.0).reshape(2, 3).T, np.empty((0, 2))]
)
def test_an_array_is_read_whole_or_refused(array, tmp_path):
    np.save(path := tmp_path / "whole.npy", array)
    np.testing.assert_array_equal(mapped(path), array, strict=True)
    for length in (0, 5, 60, -1):
        (cut := tmp_path / f"{length}.npy").write_bytes(path.read_bytes()[:length])
        with pytest.raises(ValueError, match=r"empty|EOF|smaller"):
            mapped(cut)


@pytest.mark.parametrize("adapters", [3, 10, 200])
def test_rank_tests_are_those_of_scipy(adapters):
    ranks = stats.rankdata(np.random.RandomState(0).randint(0, 5, (12, adapters)), axis=1)
    critical = stats.studentized_range.ppf(0.95, adapters, np.inf) * np.sqrt(adapters * (adapters + 1) / 144)
    assert nemenyi(ranks) == pytest.approx((critical, stats.friedmanchisquare(*ranks.T).pvalue), rel=1e-9)


@pytest.mark.parametrize("freedom", [1, 19, 5000])
def test_reach_is_exceeded_with_the_chance_asked_for(freedom):
    random = np.random.RandomState(0)
    for chance in (0.05, 0.025, 1e-6) * 20:
        scales = np.sort(10 ** random.uniform(-9, -1, 8))
        estimate = Estimate(0, 5, scales, random.dirichlet(np.full(8, 0.2)), freedom, float)
        assert estimate.chance_beyond(estimate.reach(chance)) == pytest.approx(chance, rel=1e-9)
