"""Tables that were once misread or refused, or that leaked."""

import gzip
import resource
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, load_new, table

import harness
from harness import Dataset, UserError
from harness.data import new_rows, sources
from harness.data.features import Features
from harness.tables import limits
from harness.tables.options import TableOptions

ROWS = table(200).round(3).rename(columns={"label": "y"})


def load(name, **options):
    return sources.load(name, TableOptions(**{"target": "y", **options}))


def saved(frame, name="my.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def noise(rows, columns, seed=0):
    random = np.random.RandomState(seed)
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x").assign(y=random.rand(rows) < 0.5)


def rare_class_copied():
    rows = noise(1000, 5).assign(y=lambda rows: rows.index < 100)
    return pd.concat([rows, *[rows[rows["y"]]] * 23])


COPIED = {
    "thrice": pd.concat([noise(600, 5)] * 3),
    "rare": rare_class_copied(),
    "one column": pd.concat([noise(600, 1)] * 3),
    "flags": pd.concat([noise(600, 12) > 0] * 3),
    "with a counter": pd.concat([noise(600, 5)] * 3).assign(row=range(1800)),
}


def test_copies_do_not_teach_a_forest_noise(project, capsys):
    scores = harness.run(COPIED, str(Path(__file__).parents[2] / "benchmarks/forest.py"), target="y", repeats=3).scores
    assert scores.groupby("dataset")["auc"].mean().to_dict() == dict.fromkeys(COPIED, pytest.approx(0.5, abs=0.1))
    assert capsys.readouterr().err.count("copies are kept together") == len(COPIED)


@pytest.mark.parametrize("levels", [2, 12], ids=["few", "dependent"])
def test_repeats_that_few_values_explain_are_split_freely(levels):
    random = np.random.RandomState(0)
    town = random.randint(levels**2, size=5000)
    rows = pd.DataFrame({"town": town, "county": town // levels, "flag": random.rand(5000) < 0.5})
    task = sources.load(rows.assign(y=random.rand(5000) < 0.3 + 0.3 * rows["flag"]), TableOptions(target="y"))
    assert task.rows.copies is None
    assert "split freely" in task.notes[-1]


def test_counters_and_ids_are_left_out_unless_kinds_names_them():
    name = saved(ROWS.assign(row=range(200), code=[f"c{n}" for n in range(200)]))
    task = load(name)
    assert (list(task.X), task.ids, task.warnings) == (["a", "b"], ("row", "code"), ())
    kept = load(name, kinds={"row": "numeric"})
    assert list(kept.X) == ["a", "b", "row"]
    assert "'row'" in kept.warnings[0]


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        ("a\tb\ty\n0,5\t2.994\t0\n1,5\t3.942\t1\n", "a\tb\n0\t5.200\n", 5200),
        ("a;b;y\n0.5;2.994;0\n1.5;3.942;1\n", "a;b\n0;5.200\n", 5.2),
        ("a,b,y\n0,13/01/1970,0\n1,03/01/1970,1\n", "a,b\n0,02/01/1970\n", 1),
        ("a,b,y\n0,01/13/1970,0\n1,01/03/1970,1\n", "a,b\n0,02.01.70 00:00\n", 31),
    ],
)
def test_new_rows_are_read_as_training_was(training, new, expected):
    Path("train.txt").write_text(training + training.partition("\n")[2])
    Path("new.txt").write_text(new)
    assert load_new("train.txt", load("train.txt"), Path("new.txt"), TableOptions()).X["b"].item() == expected


@pytest.mark.parametrize("target", ["3", "y"])
def test_a_file_without_a_header_is_named_and_can_be_read(target):
    rows = ROWS.assign(a=np.arange(200) % 7 + 1, y=ROWS["y"].map({0: "no", 1: "yes"}))
    with pytest.raises(UserError, match=r"no header.*--header none"):
        load(saved(rows, header=False), target=target)
    np.testing.assert_array_equal(load("my.csv", target="3", header="none").X, rows[["a", "b"]])


def arff(rows):
    head = "% A comment\n@relation r\n@attribute a numeric\n@attribute 'b' REAL\n@attribute y {0,1}\n@data\n"
    return head + rows.to_csv(index=False, header=False)


FORMS = {
    "row names.csv": ROWS.to_csv(index_label=False),
    "spaces.txt": ROWS.to_csv(index_label=False, sep=" ", quoting=2),
    "adult.data": ROWS.to_csv(index=False),
    "adult.test": ROWS.to_csv(index=False),
    "weka.arff": arff(ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_other_programs_files_give_the_table(name):
    Path(name).write_text(FORMS[name])
    task = load(name)
    pd.testing.assert_frame_equal(task.X, ROWS[["a", "b"]])
    assert task.y.tolist() == ROWS["y"].tolist()


def test_an_arff_file_keeps_its_kinds():
    head = "@relation r\n@attribute code {1,2}\n@attribute day date 'yyyy-MM-dd'\n@attribute y {no,yes}\n@data\n"
    Path("my.arff").write_text(head + "1,1970-01-03,no\n2,?,yes\n" * 2)
    task = load("my.arff")
    assert (task.X["code"].dtype, task.dates, task.X["day"][0]) == ("category", ("day",), 2)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["402 days 12:00:00", "-1 days +18:00:00", "1 day, 6:00:00"], [402.5, -0.25, 1.25]),
        (["6:00:00", "36:00:00", "NA"], [0.25, 1.5, np.nan]),
        (["9999-12-31", "1970-01-02", "0001-01-01"], [2932896, 1, -719162]),
        (["31/12/9999", "02/01/1970", ""], [2932896, 1, np.nan]),
    ],
)
def test_durations_and_far_dates_are_numbers(cells, expected):
    task = load(saved(pd.DataFrame({"x": cells * 2, "y": [0, 1] * 3})))
    np.testing.assert_array_equal(task.X["x"], expected * 2)


def test_the_string_dtype_of_a_table_is_judged_by_its_values():
    rows = ROWS.assign(grade=np.array(["A", "B-", "C"])[ROWS.index % 3])
    rows.convert_dtypes().to_parquet("my.parquet")
    pd.testing.assert_frame_equal(load("my.parquet").X, load(saved(rows)).X)


def test_one_word_in_two_forms_of_unicode_is_one_category_and_one_class():
    words = ["café", unicodedata.normalize("NFD", "café"), "bar", "bar"] * 5
    task = load(saved(pd.DataFrame({"place": words, "y": words})))
    assert list(task.X["place"].cat.categories) == sorted(task.target.classes) == ["bar", "café"]


def test_labels_that_differ_by_a_full_stop_are_named():
    name = saved(ROWS.assign(y=["no", "yes", "no.", "yes"] * 50))
    with pytest.raises(UserError, match=r"'no', 'no\.' differ only by punctuation"):
        load(name)
    assert len(load(name, kinds={"y": "category"}).target.classes) == 3
    assert len(load(saved(ROWS.assign(y=["A", "A+", "A-", "B"] * 50))).target.classes) == 4


def test_only_a_doubled_target_is_ambiguous():
    task = load(saved(ROWS.set_axis(["a", "a", "y"], axis=1)))
    pd.testing.assert_frame_equal(task.X, ROWS[["a", "b"]].set_axis(["a", "a_2"], axis=1))
    with pytest.raises(UserError, match="more than one column named 'y'"):
        load(saved(ROWS.set_axis(["a", "y", "y"], axis=1)))


def test_a_small_file_that_expands_past_the_limit_is_refused_within_4_gb():
    member = gzip.compress(b"1,0\n" * 2**22)
    Path("bomb.csv.gz").write_bytes(gzip.compress(b"a,y\n") + member * 700)
    cap = (4 * 2**30,) * 2
    done = cli("inspect", "bomb.csv.gz", "--target=y", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "GB, and the limit is 10" in done.stderr


@pytest.mark.parametrize("suffix", ["csv.zip", "csv.xz", "csv.bz2", "xlsx", "parquet"])
def test_the_limit_counts_what_any_format_expands_to(monkeypatch, suffix):
    rows = pd.DataFrame({"a": [f"{n}{'long' * 200}" for n in range(2000)], "y": [0, 1] * 1000})
    getattr(rows, {"xlsx": "to_excel", "parquet": "to_parquet"}.get(suffix, "to_csv"))(f"my.{suffix}", index=False)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 4 * Path(f"my.{suffix}").stat().st_size)
    with pytest.raises(UserError, match="the limit is"):
        load(f"my.{suffix}")


def test_options_about_columns_apply_to_a_dataset_that_is_defined_in_code():
    plain = sources.load("breast-cancer")
    first, second = (plain.origins[name] for name in plain.X.columns[:2])
    task = sources.load("breast-cancer", TableOptions(drop=(first,), group=second, positive=plain.target.classes[0]))
    assert list(task.X) == list(plain.X)[2:]
    assert task.rows.groups.max() + 1 == plain.X.iloc[:, 1].nunique()
    assert task.target.classes == plain.target.classes[::-1]
    with pytest.raises(UserError, match="breast-cancer: Unknown column 'absent'"):
        sources.load("breast-cancer", TableOptions(drop=("absent",)))


def test_beside_a_table_those_options_are_said_to_be_the_tables(run, capsys):
    info = run("constant", datasets="breast-cancer,t.csv", drop="a", dry_run=True).info
    assert [one["columns"] for one in info["datasets"].values()] == [30, 1]
    assert "breast-cancer: --drop applies only to the tables" in capsys.readouterr().err


def test_a_metric_that_cannot_rank_the_classes_is_refused_before_any_job(project):
    with pytest.raises(UserError, match="ap_at_k needs two classes"):
        harness.run(Dataset(ROWS[["a"]], ROWS.index % 3), "constant", metric="ap_at_k")


def test_the_command_line_wins_over_a_tables_own_option(project):
    Path("suite.toml").write_text('[[tables]]\npath = "t.csv"\ntarget = "label"\nmetric = "kappa"')
    runs = (harness.run(None, "constant", config="suite.toml", metric=one, dry_run=True) for one in (None, "logloss"))
    assert [run.info["datasets"]["t"]["metric"] for run in runs] == ["kappa", "logloss"]


def test_predict_takes_a_list_column_that_only_the_new_rows_have(project, main):
    Path("own.py").write_text(
        "import pandas as pd, harness\n"
        "def load():\n"
        "    rows = pd.read_csv('t.csv')\n"
        "    return harness.Dataset(rows[['a', 'b']], rows['label'], lists=rows.index % 100)\n"
    )
    saved(ROWS[:4].assign(query=[1, 1, 2, 2]), "new.csv")
    status, out, _ = main("predict", "--dataset=own.py", "--adapter=constant", "--input=new.csv", "--rank-within=query")
    assert (status, out.splitlines()[0]) == (0, "query,probability_0,probability_1,rank")


def test_a_spreadsheets_serial_dates_are_named_and_can_be_read():
    name = saved(pd.DataFrame({"day": [45292, 45293.5, 45292, 45300], "y": [0, 1] * 2}))
    assert "may be a spreadsheet's dates: 'day'" in load(name).notes[-1]
    assert load(name, kinds={"day": "date"}).X["day"].tolist() == [19723, 19724.5, 19723, 19731]


def test_a_total_among_new_rows_is_named():
    task = load(saved(ROWS))
    X = pd.DataFrame({"a": [1, 2, 3.0], "b": [1, 2, np.nan]})
    assert [line.rpartition("rows ")[2] for line in new_rows.surprises(Features.of(task), X)] == ["'3'."]
