from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import load_new

from harness import UserError
from harness.data import new_rows
from harness.data.features import Features
from harness.data.sources import load
from harness.tables import limits
from harness.tables.options import TableOptions

SAMPLES = Path(__file__).with_name("samples")
CUSTOMERS = SAMPLES / "customers.csv"
TEXT = CUSTOMERS.read_text("utf-8")
CHURN = TableOptions(target="churn")
SEARCHES = TableOptions(target="clicked", rank_within="query")


@pytest.fixture(scope="module")
def clean():
    return load(str(CUSTOMERS), CHURN)


@pytest.fixture
def frame():
    return pd.read_csv(CUSTOMERS, dtype={"branch": str}, parse_dates=["joined"])


@pytest.fixture
def read(tmp_path):
    def read(content, name="my.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(str(tmp_path / name), TableOptions(**{"target": "churn", **options}))

    return read


def column(cells, delimiter=","):
    return f"a{delimiter}churn\n" + "".join(f'"{cell}"{delimiter}{i % 2}\n' for i, cell in enumerate(cells * 2))


def assert_same(task, clean):
    pd.testing.assert_frame_equal(task.X, clean.X, check_like=True)
    assert (task.target.classes, task.labels_fingerprint) == (clean.target.classes, clean.labels_fingerprint)


def test_the_samples(clean):
    assert clean.X.iloc[0].tolist() == [61, 1756.39, "São Paulo", "007", 20005, 0.47]
    assert list(clean.X["branch"].cat.categories) == ["007", "012", "7"]
    assert (clean.name, clean.metric.name, clean.warnings) == ("customers", "auc", ())
    assert clean.notes[0] == (
        "Read customers.csv, separated by commas: 30 rows; features: 3 numeric, 2 category, 1 date; "
        "target 'churn', positive class 'yes'."
    )
    task = load(str(SAMPLES / "searches.tsv"), SEARCHES)
    assert task.X.iloc[0].tolist()[:4] == ["Blue chair, size 0 of 24", 1305.67, 23821, 1]
    assert task.X["title"].dtype == "string"
    assert (task.metric.name, task.rows.groups.tolist()) == ("map", np.repeat(range(6), 4).tolist())


SAVED = {
    "semicolons and decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "tabs": TEXT.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "title": "Customers, 2024\n\nchurn\n" + TEXT,
    "padded title": "Customers,,,,,,,\r\n,,,,,,,\r\n" + TEXT,
    "blank rows": TEXT.replace("\nC11", "\n\n  \n,,,,,,,\nC11"),
    "spaces": TEXT.replace(",", " , ").replace("o P", "o\u00a0P"),
    "trailing delimiter": TEXT.replace("\n", ",\n"),
    "total": TEXT + "Total,all ages,1,,,,,\n",
    "repeated header": TEXT.replace("C110", TEXT.partition("\n")[0] + "\nC110"),
    "target in capitals": TEXT.replace("churn", "CHURN"),
    "other column order": "\n".join(",".join(line.split(",")[::-1]) for line in TEXT.splitlines()),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(read, clean, form):
    assert_same(read(SAVED[form]), clean)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_given(read, clean, encoding):
    with pytest.raises(UserError, match="--encoding"):
        read(TEXT.encode(encoding))
    assert_same(read(TEXT.encode(encoding), encoding=encoding), clean)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "csv.zip", "csv.zst", "parquet", "xlsx"])
def test_formats(tmp_path, frame, clean, suffix):
    path = tmp_path / f"it's [my], a=1.{suffix}"
    if suffix == "parquet":
        frame.set_index("customer_id").to_parquet(path)
    elif suffix == "xlsx":
        frame.to_excel(path, index=False, startrow=2, startcol=1)
    elif suffix == "csv.zst":
        path.write_bytes(pa.compress(TEXT.encode(), "zstd", asbytes=True))
    else:
        frame.to_csv(path, index=False)
    task = load(str(path), CHURN)
    assert task.name == "it's [my], a=1"
    assert_same(task, clean)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(UserError, match="damaged"):
        load(str(path), CHURN)


def test_a_dataframe_reads_like_its_file(frame, clean):
    assert_same(load(frame, CHURN), clean)


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    table = pd.DataFrame({"typed": [1.234, 2.345] * 2, "written": ["1,5", "2,5"] * 2, "churn": [0, 1] * 2})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["this book"]}).to_excel(book, sheet_name="cover")
        table.to_excel(book, sheet_name="old", index=False)
        table.assign(other=[0, 1] * 2).to_excel(book, sheet_name="new", index=False)
    with pytest.raises(UserError, match=r"'old', 'new'.*--sheet"):
        load(str(path), CHURN)
    assert load(str(path), replace(CHURN, sheet="old")).X.iloc[0].tolist() == [1.234, 1.5]
    assert "sheet 'new'" in load(str(path), TableOptions(target="other")).notes[0]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "NA"], {}, [1.234, np.nan]),
        (["1,234.5", "−2e1"], {}, [1234.5, -20]),
        (["1.234,5", "1 000"], {}, [1234.5, 1000]),
        (["1,234", "1,000,000"], {}, [1234, 1e6]),
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["1,234", "2"], {"decimal": "."}, [1234, 2]),
        (["$5.50", "($2)"], {}, [5.5, -2]),
        (["50%", "#DIV/0!"], {}, [0.5, np.nan]),
        (["007", "12"], {"kinds": {"a": "numeric"}}, [7, 12]),
        (["13/01/1970", "02/01/1970"], {}, [12, 1]),
        (["1/13/1970 12:00", "2/1/1970 0:00"], {}, [12.5, 31]),
        (["01/02/1970", ""], {"date_format": "%d/%m/%Y"}, [31, np.nan]),
        (["2 Jan 1970", "1 May 1970"], {}, [1, 120]),
    ],
)
def test_spellings(read, cells, options, expected):
    np.testing.assert_array_equal(read(column(cells), **options).X["a"], expected * 2)


@pytest.mark.parametrize(
    "cells",
    [["12 kg", "7 kg"], ["1", "2", "3+"], ["$1", "€1"], ["１２", "３"], ["007", "7"], ["9" * 17, "9" * 16 + "8"]],
)
def test_numbers_become_categories_only_aloud(read, cells):
    task = read(column(cells))
    assert list(task.X["a"].cat.categories) == sorted(cells)
    assert task.notes[1].startswith("Read as categories") and "'a'" in task.notes[1]


def test_other_columns_settle_a_doubtful_number(read):
    assert read("a;b;churn\n" + "1.234;0.5;0\n2;1;1\n" * 2).X["a"][0] == 1.234
    assert read("a;b;churn\n" + "1.234;0,5;0\n2;1;1\n" * 2).X["a"][0] == 1234
    with pytest.raises(UserError, match="two ways"):
        read("a;b;c;churn\n" + "1.234;0,5;0.5;0\n2;1;1;1\n" * 2)


def test_kinds_groups_and_dropped_columns(read):
    task = read(TEXT, kinds={"age": "category", "city": "text"}, group="branch", drop=("rate", "balance"))
    assert task.X.dtypes.astype(str).tolist() == ["category", "string", "float64"]
    assert task.rows.groups.max() == 2
    labels = "a,churn\n" + "1,NA\n2,EU\n" * 2
    assert read(labels, kinds={"churn": "category"}).target.classes == ("EU", "NA")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", {}, "is empty"),
        ("a,churn", {}, "no rows"),
        ("churn\n0\n1\n", {}, "no column left"),
        ("a,churn,churn\n1,2,3\n", {}, "more than one column named 'churn'"),
        (TEXT, {"target": None}, "--target"),
        (SAVED["semicolons and decimal commas"], {"target": "chrun"}, "Did you mean 'churn'"),
        (TEXT, {"drop": ("agee",)}, "Did you mean 'age'"),
        (TEXT, {"group": "churn"}, "cannot also be"),
        (TEXT, {"target": "balance", "task": "classification"}, "continuous"),
        (TEXT, {"encoding": "utf-9"}, "Unknown encoding"),
        (TEXT, {"name": "my.json"}, "Save it as CSV"),
        (TEXT.replace("C103,", "C103,x,"), {}, "Row 5 of my.csv has 9 cells"),
        (TEXT + "C130,4", {}, "has 2 cells"),
        ('churn,a\n0,x\n1,y\n0,x\n1,"y\n0,x\n1,y\n', {}, "Line 5 .* stray quote"),
        (TEXT.replace("1898.63", "ca. 1900"), {}, "'balance' holds numbers, but also 'ca. 1900' in data row 2"),
        (column(["1.5", "2,5"]), {}, "holds numbers, but also"),
        (column(["1,234", "5"]), {}, "two ways.*--decimal"),
        (column(["1.234", "5"], ";"), {}, "two ways.*--decimal"),
        (column(["01/02/2024", "03/04/2024"]), {}, "two ways.*--date-format"),
        (column(["2024-01-01", "2024-02-31"]), {}, "No one format"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_cause(read, content, options, cause):
    with pytest.raises(UserError, match=cause):
        read(content, **options)


def test_a_file_beyond_the_limit_is_not_read(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    with pytest.raises(UserError, match="the limit is"):
        read(TEXT)


def test_new_rows_get_the_tasks_columns_and_codes(tmp_path, frame, clean):
    path = tmp_path / "new.csv"
    frame.iloc[::-1, -2::-1].to_csv(path, index=False, sep=";", decimal=",")
    new = load_new(str(CUSTOMERS), clean, path, CHURN)
    ids, X, lists = new.ids, new.X, new.lists
    pd.testing.assert_frame_equal(X, clean.X[::-1].reset_index(drop=True))
    assert ids.to_dict("list") == {"customer_id": frame["customer_id"].tolist()[::-1]}
    assert lists is None and not list(new_rows.surprises(Features.of(clean), X))

    path.write_text("customer_id,age,balance,city,branch,joined,rate\n0042,,1,Oslo,7,1970-01-02,\n")
    new = load_new(str(CUSTOMERS), clean, path, CHURN)
    ids, X = new.ids, new.X
    assert ids["customer_id"].tolist() == ["0042"]
    assert X.dtypes.equals(clean.X.dtypes)
    assert (X["branch"].cat.codes[0], X["city"].cat.codes[0], X["joined"][0]) == (2, -1, 1)
    assert "'city'" in next(new_rows.surprises(Features.of(clean), X))


def test_new_rows_are_refused_by_name(tmp_path, frame, clean):
    path = tmp_path / "new.csv"
    for table, cause in ((frame.drop(columns="age"), "lacks.*'age'"), (frame.assign(age="old"), "'age'.*'old'")):
        table.to_csv(path, index=False)
        with pytest.raises(UserError, match=cause):
            load_new(str(CUSTOMERS), clean, path, CHURN)


def test_new_rows_keep_their_lists_and_places(tmp_path, read):
    path = SAMPLES / "searches.tsv"
    task = load(str(path), SEARCHES)
    new = load_new(str(path), task, path, SEARCHES)
    ids, X, lists = new.ids, new.X, new.lists
    pd.testing.assert_frame_equal(X, task.X)
    assert list(ids) == ["query"] and lists.tolist() == task.rows.lists.tolist()

    task = read("a:b,c,churn\n" + "1,x,0\n2,y,1\n" * 2)
    (tmp_path / "new.csv").write_text("c,a:b\ny,5\n,\nx,6\n,\n")
    X = load_new(str(tmp_path / "my.csv"), task, tmp_path / "new.csv", CHURN).X
    np.testing.assert_array_equal(X["a_b"], [5, np.nan, 6])
