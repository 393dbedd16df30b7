"""`fit --save` and `predict --model`, with real workers."""

import gc
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from helpers import table, write_adapter
from pyarrow import parquet
from sklearn.linear_model import LinearRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import harness
from harness import UserError
from harness.cache.project import Project, Reach

FORMAT_1 = Path(__file__).parent / "format1"
JOB = {"budget": 5, "cores": 1}


def expected(rows):
    return (1 / (1 + np.exp(-rows["a"] - 2 * rows["b"]))).to_numpy()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A moved model whose adapter, its neighbour, its data file and its training file are all gone."""
    work, kept = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("kept")
    (work / "parts").mkdir()
    (work / "scale.txt").write_text("2")
    (work / "parts/scales.py").write_text(
        "from pathlib import Path\nSCALE = float((Path(__file__).parents[1] / 'scale.txt').read_text())\n"
    )
    adapter = write_adapter(
        work / "mine.py",
        top="from parts import scales",
        fit="self.get, self.context = lambda: scales.SCALE, context",
        predict="p = 1 / (1 + np.exp(-X['a'].to_numpy() - self.get() * X['b'].to_numpy()))",
    )
    rows = table().assign(id=[f"{row:04}" for row in range(400)], **{"no use": np.arange(400) % 3})
    rows["label"] = rows["label"].map({0: "no", 1: "yes"})
    rows.to_csv(work / "t.csv", sep=";", decimal=",", index=False)
    harness.fit(work / "t.csv", adapter, target="label", metric="f1", save=work / "model", **JOB)
    shutil.move(work / "model", kept / "moved")
    shutil.rmtree(work)
    return kept / "moved", rows


def test_a_moved_model_labels_by_its_threshold_and_scores_a_labelled_file(saved, main):
    folder, rows = saved
    rows[::-1].to_csv("new.csv", index=False)
    status, out, err = main("predict", "--model", folder, "--input=new.csv")
    scored, threshold = pd.read_csv(io.StringIO(out), dtype={"id": str})[::-1], harness.load_model(folder).threshold
    assert status == 0
    assert scored["id"].tolist() == rows["id"].tolist()
    assert scored["probability_yes"].to_numpy() == pytest.approx(p := expected(rows))
    assert scored["label"].tolist() == np.where(p >= threshold, "yes", "no").tolist()
    y = rows["label"] == "yes"
    assert f"f1 {f1_score(y, p >= threshold):.4g}, auc {roc_auc_score(y, p):.4g}" in err
    assert "fitted with" not in err
    # This adapter learns nothing and is quick, so five trial fits held every row out once.
    assert f1_score(y, p >= threshold) == pytest.approx(max(f1_score(y, p >= one) for one in p))


def test_the_card_has_the_importance_by_the_users_names(saved):
    model = harness.load_model(saved[0])
    importance = model.importance().set_index("column")["loss"]
    assert set(importance.index[:2]) == {"a", "b"} and importance["no use"] == 0
    assert np.sum(model.card.held_out.confusion) == 400
    assert f"numpy: {np.__version__}" in (saved[0] / "README.txt").read_text()


def test_parquet_keeps_ids_and_other_versions_are_named(saved, main):
    shutil.copytree(saved[0], "model")
    card = json.loads(Path("model/model.json").read_text())
    card["versions"] |= {"numpy": "1.0", "gone": "2.0"}
    Path("model/model.json").write_text(json.dumps(card))
    ids = {
        "id": pa.array(["007", None]),
        "big_id": pa.array([2**64 - 1, None], pa.uint64()),
        "shop_id": pa.array([None, 7], pa.int32()),
    }
    parquet.write_table(pa.table(ids | {"a": [1.0, 1.0], "b": [0.0, 0.0], "no use": [0, 1]}), "new.parquet")
    status, _, err = main("predict", "--model=model", "--input=new.parquet", "--output=out.parquet", "--threshold=0.9")
    out = parquet.read_table("out.parquet")
    assert status == 0
    assert out.select(list(ids)).cast(pa.table(ids).schema).equals(pa.table(ids))
    assert out.schema.types[1:3] == [pa.uint64(), pa.int32()]
    assert out["label"].to_pylist() == ["no", "no"]
    assert f"numpy 1.0 (here {np.__version__})" in err and "gone 2.0 (missing here)" in err


def test_mistakes_are_refused_before_any_job(saved, main):
    folder, rows = saved
    rows.to_csv("t.csv", index=False)
    fit, predict = ["fit", "--dataset=t.csv", "--target=label", "--adapter=constant"], ["predict", "--input=t.csv"]
    shutil.copytree(folder, "newer")
    Path("newer/model.json").write_text('{"format": 2}')
    shutil.copytree(folder, "part", ignore=shutil.ignore_patterns("*.pkl"))
    for arguments, cause in (
        ([*fit, "--save", folder], "exists already"),
        ([*fit, "--save=t.csv/model"], "cannot be made"),
        (predict, "either --model"),
        ([*predict, "--model=newer"], "has model format 2"),
        ([*predict, "--model=part"], "fitted.pkl: this file is missing"),
        ([*predict, "--model=."], "has no model.json"),
        ([*predict, "--model", folder, "--positive=no"], "--positive was settled"),
        ([*predict, "--model", folder, "--output=t.csv"], "exists already"),
        ([*predict, "--model", folder, "--metric=rmse"], "needs a regression target"),
        ([*fit, "--save=m", "--holdout=0", "--metric=f1"], "needs held-out rows"),
    ):
        status, _, err = main(*arguments)
        assert (status, cause in err) == (2, True), err


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ({"fit": "import threading; self.lock = threading.Lock()"}, "cannot pickle '_thread.lock'"),
        ({"top": "SIGN = [1]", "fit": "SIGN[0] = -1", "predict": "p = p if SIGN[0] > 0 else 1 - p"}, "loaded again"),
    ],
)
def test_a_model_that_cannot_be_saved_leaves_nothing(project, main, lines, cause):
    write_adapter("mine.py", **lines)
    status, _, err = main("fit", "--dataset=t.csv", "--target=label", "--adapter=mine.py", "--save=m", "--holdout=0")
    assert status == 1
    assert cause in err and "save(folder) and load(folder)" in err
    assert {path.name for path in project.iterdir()} - {"__pycache__"} == {"mine.py", "t.csv"}


def test_a_pipeline_with_a_lambda_is_saved_and_its_warden_serves_each_prediction(monkeypatch):
    others = set(psutil.Process().children())
    rows = table().rename(columns={"a": "a (cm)"}).assign(label=lambda rows: 3 * rows["a (cm)"] ** 2)
    pipeline = make_pipeline(FunctionTransformer(lambda X: X[["a (cm)"]] ** 2), LinearRegression())
    harness.fit(rows, pipeline, target="label", no_refit=True, **JOB).save("model")
    model, new = harness.load_model("model"), rows[::-50].rename_axis("prediction")
    pd.testing.assert_series_equal(model.predict(new)["prediction"], new["label"], check_names=False)
    assert (model.card.rows, model.importance()["column"][0]) == (320, "a (cm)")
    assert __file__.encode() not in Path("model/fitted.pkl").read_bytes()
    with pytest.raises(UserError, match="exists already"):
        model.save("model")

    (warden,) = set(psutil.Process().children()) - others
    assert model.score(new)["r2"] == pytest.approx(1)
    assert set(psutil.Process().children()) - others == {warden}
    monkeypatch.setenv("A_NEW_VARIABLE", "1")
    model.predict(new)
    (fresh,) = set(psutil.Process().children()) - others
    assert fresh.environ()["A_NEW_VARIABLE"] == "1"
    del model
    gc.collect()
    assert not fresh.is_running()


def test_a_saved_model_is_no_data_of_its_project(saved):
    project = Project(saved[0].parent)
    assert not project.nearby({".": Reach.DATA})
    assert "moved/fitted.pkl" in project.nearby({".": Reach.CODE})


def test_a_built_in_adapter_whose_learner_cannot_be_pickled(project):
    pytest.importorskip("vowpalwabbit")
    # `fit` itself loads the model in a new process, and fails unless that predicts alike.
    model = harness.fit("t.csv", "vw", target="label", holdout=0, budget=1, grace=60, cores=1)
    assert "vowpalwabbit" in model.card.versions
    assert not [line for line in model.card.warnings if "disturbed" not in line]


def test_an_adapter_with_save_and_load_is_built_again_with_its_parameters(project):
    class Own(harness.Adapter):
        def __init__(self, name="default"):
            self.name = name

        def fit(self, X, y, context):
            self.share, self.unpicklable = y.mean(), (one for one in y)

        def predict_proba(self, X):
            return np.tile([1 - self.share, self.share], (len(X), 1))

        def save(self, folder):
            (folder / self.name).write_text(str(self.share))

        def load(self, folder):
            self.share = float((folder / self.name).read_text())

    model = harness.fit("t.csv", Own("given"), target="label", holdout=0, **JOB)
    assert float((model.folder / "fitted/given").read_text()) == table()["label"].mean()


def test_a_model_of_format_1_opens_and_predicts_as_it_did():
    """Never make this folder again. It stands for the models that users have saved."""
    model = harness.load_model(FORMAT_1)
    Path("new.csv").write_text("id;size;shop;day\n007;1,500;north;01/02/2024\n008;0;elsewhere;13/02/2024\n")
    scored = model.predict("new.csv")
    assert scored["id"].tolist() == ["007", "008"]
    assert scored["probability_yes"].tolist() == pytest.approx([0.15 + 0.2 + 0.02, 0.02])
    assert scored["label"].tolist() == ["yes", "no"]
    assert (model.threshold, model.importance()["column"][0]) == (0.325, "size")
