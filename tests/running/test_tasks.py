"""Whole runs on regressions, weights, given splits and users' own metrics."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, table, write_adapter
from sklearn import metrics as reference

import harness
from harness.results import report

LINE = """
from harness import Adapter
class Line(Adapter):
    def __init__(self, shift=0): self.shift = shift
    def fit(self, X, y, context): self.mean = y.mean()
    def predict(self, X): return self.mean + 1000 * X[["a"]].to_numpy() + self.shift
"""


@pytest.fixture
def prices(project):
    frame = table()
    frame.assign(label=9000 + 1000 * frame["a"] + 300 * frame["b"]).to_csv("prices.csv", index=False)
    Path("line.py").write_text(LINE)


def board(run, metric=None):
    return pd.read_csv(io.StringIO(run.leaderboard("csv", metric))).set_index("adapter")


def test_a_run_mixes_kinds_of_task_and_reports_a_regression(prices, run):
    found = run(["constant", "line.py", write_adapter("probe.py")], datasets="t.csv,prices.csv")
    scores = found.scores.groupby(["dataset", "adapter"])
    assert scores["status"].first().tolist() == ["ok", "ok", "skipped", "ok", "skipped", "ok"]
    assert scores["rmse"].mean()["prices", "line"] == pytest.approx(300, rel=0.15)
    assert "regression" in found.leaderboard() and "Ranked by RMSE (lower is better)" in found.leaderboard()
    assert harness.compare(found, found).status == 0
    assert "Predicted against true, and residuals" in report.write(found).read_text()
    assert set(board(found, "rmsle").groupby("dataset")["metric"].first()) == {"rmsle", "auc"}


def test_a_margin_on_an_error_is_a_share_of_it(prices, run):
    before, after = (run(f"line.py:shift={shift}", datasets="prices.csv", repeats=4) for shift in (5000, 5005))
    assert harness.compare(before, after).rows["reason"].item() == "within the margin"
    assert harness.compare(before, after, margin=0.0005).regressed
    assert harness.compare(before, after, metric="rmsle", margin=0).rows["verdict"].item() == "worse"


def test_inspect_and_predict_take_a_regression(prices):
    assert "median" in cli("inspect", "prices.csv", "--target=label").stdout
    pd.DataFrame({"id": ["p", "q"], "a": [0, 1], "b": 0}).to_csv("new.csv", index=False)
    done = cli("predict", "--dataset=prices.csv", "--target=label", "--adapter=line.py", "--input=new.csv")
    predicted = pd.read_csv(io.StringIO(done.stdout), index_col="id")["prediction"]
    assert predicted["q"] - predicted["p"] == pytest.approx(1000)


def test_the_default_suite_on_a_regression_has_a_linear_and_a_tree_baseline():
    from harness.execution import adapters

    assert adapters.default({"regression"}) == ["constant", "elastic-net", "random-forest", "h2o", "autogluon", "flaml"]


def test_weights_count_in_the_scores_and_an_adapter_that_ignores_them_is_marked(run):
    train, test = (table(200, seed).assign(w=np.resize([1, 9], 200)) for seed in (0, 1))
    adapters = [write_adapter("blind.py"), write_adapter("heeding.py", fit="assert set(context.weights) == {1, 9}")]
    found = run(adapters, datasets=train, test=test, weight="w", repeats=1)
    expected = reference.roc_auc_score(test["label"], test["a"] + test["b"], sample_weight=test["w"])
    assert found.scores["auc"].tolist() == pytest.approx([expected] * 2)
    assert harness.load_scores(found.folder)["ignored_weights"].tolist() == [True, False]
    assert "marked ‡: blind." in found.leaderboard()
    chance = 1 / (1 + np.exp(-test["a"] - test["b"]))
    expected = reference.brier_score_loss(test["label"], chance, sample_weight=test["w"])
    assert board(found, "brier")["brier"]["blind"] == pytest.approx(expected, abs=1e-6)


def test_nothing_is_scored_without_weights_that_are_damaged_or_gone(run, main):
    options = {"datasets": table().assign(w=np.resize([1, 9], 400)), "weight": "w", "repeats": 1}
    found = run(write_adapter("blind.py"), **options)
    expected = board(found, "brier")["brier"]["blind"]
    (weights,) = found.folder.glob("jobs/*/weights.npy")
    for harm in (lambda: weights.write_bytes(weights.read_bytes()[:200]), weights.unlink):
        harm()
        for command in (["leaderboard", "--metric=brier"], ["report"], ["predictions"]):
            status, _, err = main(*command, found.folder)
            assert (status, "weights.npy is gone or damaged" in err) == (2, True)
    shutil.rmtree(weights.parent)
    assert board(run("blind.py", **options), "brier")["brier"]["blind"] == expected


def test_each_table_of_a_config_file_has_its_own_repeats_and_files(project):
    Path("suite").mkdir()
    table().assign(fold=np.arange(400) % 2).to_csv("suite/folds.csv", index=False)
    table().to_csv("suite/train.csv", index=False)
    table(50, 1).to_csv("suite/test.csv", index=False)
    Path("suite/mine.py").write_text("def rows(y, prediction): return len(y)")
    Path("suite/s.toml").write_text(
        'target = "label"\nmetric = "mine.py:rows"\nrepeats = 3\n[[tables]]\npath = "folds.csv"\n'
        'fold-column = "fold"\n[[tables]]\npath = "train.csv"\ntest = "test.csv"'
    )
    found = harness.run(adapters="constant", config="suite/s.toml", budget=1)
    assert found.scores["rows"].tolist() == [200, 200, 50, 50, 50] and found.finished
    assert harness.compare(found, found).status == 0


def test_an_edited_metric_rescores_without_a_refit_and_a_clone_ranks_without_it(run):
    code = "import numpy as np\ndef miss(y, p): return np.abs(y - p).mean() * {}\nmiss.greater_is_better = False"
    scores = []
    for factor in (1, 2):
        Path("mine.py").write_text(code.format(factor))
        found = run("constant,logistic", metric="mine.py:miss", out="out", repeats=1)
        scores.append(found.scores)
    assert scores[1]["miss"].tolist() == pytest.approx((2 * scores[0]["miss"]).tolist())
    assert scores[1]["job"].equals(scores[0]["job"])
    Path("mine.py").unlink()
    shutil.rmtree("out/jobs")
    clone = harness.load_run("out")
    assert list(board(clone).index) == list(board(clone, "logloss").index) == ["logistic", "constant"]
    with pytest.raises(harness.UserError, match="git does not keep them"):
        clone.leaderboard(metric="f1")


def test_reranking_gives_what_a_run_by_that_metric_gives(run):
    adapters = ["constant", write_adapter("probe.py"), write_adapter("broken.py", fit="1 / 0")]
    found, direct = run(adapters), run(adapters, metric="f1", out="direct")
    assert board(found, "f1")["f1"].equals(board(direct)["f1"])
    assert "Ranked by cost" in cli("leaderboard", found.folder, "--metric=cost:fn=5").stdout
    assert board(found, lambda y, p: -np.square(y - p).mean()).index[0] == "probe"


def test_a_metric_that_fails_on_one_adapters_predictions_makes_that_job_invalid(run):
    def surprise(y, p):
        return np.nan if p.min() == 0 else -np.square(y - p).mean()

    found = run(["constant", write_adapter("sure.py", predict="p = p.round()")], metric=surprise, repeats=1)
    assert found.scores["status"].tolist() == ["ok", "invalid"]
    assert "the metric surprise returned NaN" in found.scores["message"][1]


@pytest.mark.parametrize(
    ("body", "spec", "message"),
    [
        ("def f(y, p): return 1 / 0", "m.py:f", r"raised ZeroDivisionError \(division by zero\)"),
        ("def f(y, p): return float('nan')", "m.py:f", "returned NaN"),
        ("def f(y, p): return p", "m.py:f", "returned ndarray instead of a number"),
        ("def f(y, p): return 1", "m.py:g", "Unknown function in m.py 'g'"),
        ("def f(y, p): return 1", "m.py", "m.py:FUNCTION"),
        ("def f(y, p): return 1", "absent.py:f", "no file absent.py"),
        ("def status(y, p): return 1", "m.py:status", "Rename"),
    ],
)
def test_a_bad_metric_is_refused_before_any_job(run, body, spec, message):
    Path("m.py").write_text(body)
    with pytest.raises(harness.UserError, match=message):
        run("constant", metric=spec)
    assert not Path("results").exists()


def test_a_loss_that_is_not_declared_as_one_is_warned_of(run, capsys):
    run("constant", metric=reference.brier_score_loss, dry_run=True)
    assert "set brier_score_loss.greater_is_better = False" in capsys.readouterr().err


def test_settle_runs_only_what_a_verdict_needs_and_can_be_resumed_or_extended(run):
    adapters = ["constant", write_adapter("probe.py"), write_adapter("shy.py", fit="raise Skip('no')")]
    first = run(adapters, settle=True, repeats=5)
    assert first.finished and len(first.jobs) <= 5
    assert board(first)["verdict"].tolist()[:2] == ["leader", "behind"]
    assert harness.load_run(first.folder).leaderboard() == first.leaderboard()
    assert run(adapters, settle=True, repeats=5).scores["job"].equals(first.scores["job"])
    assert harness.compare(first, first).rows["gap"].tolist()[:2] == ["", ""]
    whole = run(adapters, repeats=5)
    assert (whole.folder, len(whole.jobs), whole.meta.stops) == (first.folder, 15, [])
