"""The three real frameworks, through the engine."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, scratch_folders, workers

import harness
from harness import Dataset, checks
from harness.checks import samples

FRAMEWORKS = [
    pytest.param("h2o", marks=pytest.mark.skipif(not shutil.which("java"), reason="needs Java")),
    "autogluon",
    "flaml",
]


@pytest.mark.parametrize("framework", [*FRAMEWORKS, "autogluon:preset=medium"])
def test_it_learns_an_awkward_table_with_groups(project, framework):
    table = samples.unknown_values()
    X = table.X.assign(note=samples.text().X["note"], label=1.0 * (table.X.index % 3), empty=np.inf)
    days = np.where(X.index == 0, np.datetime64("9999-12-31"), np.datetime64("2020-01-01") + X.index.to_numpy() % 90)
    X = X.assign(when=days.astype("datetime64[us]"), huge=np.where(X.index % 20, X.index % 7, 1e40))
    X = X.rename(columns={"east": "a:b", "north": "x[0]", "count": "p,q", "shop": "магазин"})
    dataset = Dataset(X, table.y, groups=np.arange(len(X)) // 2)
    run = harness.run(dataset, framework, budget=4, grace=30, repeats=1)
    (job,) = run.scores.to_dict("records")
    assert (job["status"], job["message"]) == ("ok", "")
    assert job["auc"] > 0.95
    assert job["model"]
    used = run.info["provenance"][job["provenance"]]
    assert any(name.startswith(framework.partition(":")[0]) for name in used["packages"])
    assert (used["java"] is not None) == (framework == "h2o")
    assert (workers(), scratch_folders()) == ([], [])


@pytest.mark.parametrize("learner", ["rf", "catboost"])
def test_flaml_refits_a_forest_and_stops_a_catboost_that_would_go_on_for_minutes(learner):
    checks.assert_passes(f"flaml:learners={learner}", "unseen-categories", budget=2)


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
def test_h2o_keeps_twelve_classes_in_order():
    (result,) = checks.check("h2o", ["many-classes"], budget=4)
    assert result.status == "passed", result


#: A release that still has `_search_sequential`, and searches by another way.
BYPASSED = (
    "search = flaml.AutoML._search; flaml.AutoML._search = lambda self: "
    "setattr(self, '_search_sequential', lambda: flaml.AutoML._search_sequential(self)) or search(self)"
)


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("del flaml.AutoML._select_estimator", "no AutoML._select_estimator"),
        (BYPASSED, "no longer calls"),
    ],
)
def test_a_flaml_without_a_method_that_the_adapter_overrides_says_so(run, damage, named):
    source = (ROOT / "adapters/flaml.py").read_text()
    Path("newer.py").write_text(source.replace("\nimport contextlib", f"\nimport flaml; {damage}\nimport contextlib"))
    (job,) = run("newer.py", budget=1, repeats=1).scores.to_dict("records")
    assert job["status"] == "skipped"
    assert named in job["message"]
