"""Each adapter gets the table in a form that it can use, and the objective that ranks it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import table, write_adapter

import harness
from harness import Dataset
from harness.adapters.support.plain_table import PlainTable


def dated(rows=1200):
    """Positive on the weekend's evenings alone, which no cut of the days since 1970 can tell."""
    random = np.random.RandomState(0)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(24 * 2000, size=rows), unit="h")
    when = times.to_numpy("datetime64[us]").copy()
    when[0] = np.datetime64("9999-12-31")
    X = pd.DataFrame({"when": when, "huge": np.where(random.rand(rows) < 0.05, 1e40, random.rand(rows))})
    return Dataset(X, (times.weekday >= 5) & (times.hour >= 12))


@pytest.mark.parametrize("adapter", ["autogluon", "flaml", "c50"])
def test_it_finds_a_weekend_evening_beside_a_far_date_and_a_huge_number(project, adapter):
    """The first two take dates as such. The others, H2O too, get the calendar parts as `c50` does."""
    assert harness.run(dated(), adapter, budget=4, grace=30, repeats=1).scores["auc"].item() > 0.95


def test_dates_come_as_dates_or_with_the_calendar_parts_that_vary(project):
    X = table(20)[["a", "b"]].assign(day=pd.date_range("2024-03-01", periods=20), day_day=1.0)
    fit = (
        "self.facts = {'model': ' '.join(f'{name}:{kind.kind}' for name, kind in X.dtypes.items())}; self.X = X.dtypes"
    )
    plain = write_adapter("plain.py", fit=fit, predict="assert X.dtypes.equals(self.X)")
    Path("native.py").write_text(Path(plain).read_text() + "\nProbe.takes_dates = True")
    models = harness.run(Dataset(X, [0, 1] * 10), [plain, "native.py"], repeats=1).scores["model"].tolist()
    assert models == ["a:f b:f day:M day_day:f", "a:f b:f day:f day_day:f day_weekday:f day_day_:f"]


def test_the_objective_follows_the_metric_and_only_another_objective_reruns(run):
    write_adapter("one.py", fit="self.facts = {'model': context.metric}")
    jobs = [run("one.py", repeats=1, metric=one).scores.iloc[0] for one in ("auc", "kappa", "logloss", "kappa_argmax")]
    assert [job["model"] for job in jobs] == ["auc", "auc", "logloss", "logloss"]
    assert len({job["job"] for job in jobs}) == 2


@pytest.mark.parametrize(
    "words",
    [["很差", "很好", "商品", "价格", "今天", "包裹"], ["แย่มาก", "ดีมาก", "สินค้า", "ราคา", "วันนี้", "กล่อง"]],
    ids=["zh", "th"],
)
def test_text_without_spaces_is_learnt_as_if_it_had_them(project, words):
    random = np.random.RandomState(0)
    y = random.randint(2, size=200)
    text = ["".join(random.permutation([words[label], *random.choice(words[2:], 6)])) for label in y]
    assert (
        harness.run(pd.DataFrame({"text": text, "y": y}), "logistic", target="y", repeats=1).scores["auc"].item() > 0.95
    )
    X = pd.DataFrame({"text": pd.array(text, "string")})
    assert words[y[0]][:2] in PlainTable(X, embed_text=False, seed=0)(X).iloc[0, 0].split()


def test_a_few_copies_cost_autogluon_no_further_forests(run):
    pd.concat([table(), table()[:3]]).to_csv("t.csv", index=False)
    result = run("autogluon", budget=8, grace=30, repeats=1)
    log = (result.folder / "jobs" / result.scores["job"].item() / "log.txt").read_text()
    assert "Fitting model: RandomForest" in log
    assert "use_child_oof=False" not in log


def test_a_rare_class_in_groups_leaves_flaml_its_holdout(project):
    rows = table(30_000)
    y = rows.index >= 29_950
    dataset = Dataset(rows[["a", "b"]].assign(c=y + rows["a"] / 3), y, groups=rows.index // 2)
    result = harness.run(dataset, "flaml:learners=lgbm", budget=1.5, repeats=1)
    log = (result.folder / "jobs" / result.scores["job"].item() / "log.txt").read_text()
    assert "Evaluation method: holdout" in log
    assert result.scores["auc"].item() > 0.9


@pytest.mark.parametrize(
    ("framework", "learner", "status"),
    [("autogluon", "xgboost", "ok"), ("flaml", "catboost", "ok"), ("flaml", "xgboost", "skipped")],
)
def test_a_learner_whose_import_fails_is_named(run, outside, monkeypatch, framework, learner, status):
    (outside / f"{learner}.py").write_text("raise ValueError('libomp.dylib not found')")
    monkeypatch.setenv("PYTHONPATH", str(outside))
    (job,) = run(framework, budget=3, grace=30, repeats=1).scores.to_dict("records")
    assert job["status"] == status
    assert learner in job["missing" if status == "ok" else "message"].lower()
