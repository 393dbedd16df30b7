"""The manual: its commands and examples work, its links lead somewhere, and its figures are the committed runs'."""

import re
import runpy
import shutil
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import distributed
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, commit, git, table
from openml_server import OpenMLServer, counters, splits
from reader import PAGES, SMALL, Reader, blocks

import harness
from harness import checks
from harness.data.sources import defined
from harness.execution import adapters

REFERENCES = [
    *sorted(ROOT.glob("results/reference-*")),
    *sorted(ROOT.glob("results/recipe-*")),
    ROOT / "results/parity",
    ROOT / "results/amlb-30s",
]
#: Small datasets under the real ones' names, which they take the place of.
STAND_INS = {
    "ad_image": "from harness.datasets.ad_image_sim import load as simulate\nload = lambda: simulate(400, 40)\n",
    "news": "from harness.datasets.news_sim import load as simulate\nload = lambda: simulate(300)\n",
    "ctr": "from harness.datasets.ctr_sim import load as simulate\nload = lambda: simulate(100)\n",
    "farm_ads": "from harness import Dataset\nfrom harness.checks.samples import text\n"
    "load = lambda: Dataset(text().X[['note']], text().y)\n",
}


class LoopbackCluster(distributed.LocalCluster):
    """In the place of `SLURMCluster`."""

    def __init__(self, **job_options):
        loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        super().__init__(n_workers=0, processes=False, **loopback)

    def scale(self, jobs):
        return super().scale(min(jobs, 1))


@pytest.fixture
def clone(project, monkeypatch):
    """What the pages take for granted: a checkout, and the user's own files."""
    for folder in ("benchmarks", "docs", "examples", *(f"results/{path.name}" for path in REFERENCES)):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("jobs", "__pycache__"))
    for file in ("README.md", ".gitignore"):
        shutil.copy(ROOT / file, file)
    Path("datasets").mkdir()
    for name, text in STAND_INS.items():
        Path(f"datasets/{name}.py").write_text(text)

    customers = pd.read_csv(ROOT / "tests/data/samples/customers.csv", dtype=str)
    customers.to_csv("customers.csv", index=False)
    customers.drop(columns="churn").to_csv("new.csv", index=False)
    sales = table(120).assign(price=lambda rows: 9 + rows["a"], day=range(120), units=2)
    sales.drop(columns="label").to_csv("sales.csv", index=False)
    monkeypatch.setenv("HARNESS_DATA", str(project / "data"))
    Path("data/ward-visits").mkdir(parents=True)
    columns = ["age", "ward", "stay", "days_to_next_visit", "patient"]
    visits = pd.DataFrame(np.random.RandomState(0).randint(60, size=(200, 5)), columns=columns)
    visits.to_parquet("data/ward-visits/visits.parquet")
    git("init", "--quiet")
    commit()

    # The frameworks run where a command names them. The whole default suite would take minutes on every page.
    monkeypatch.setattr(
        adapters, "default", lambda tasks: ["constant", "elastic-net" if "regression" in tasks else "logistic"]
    )
    monkeypatch.setattr(defined, "DEFAULT_SUITE", ("news",))
    # The tests of `check` run all of it.
    monkeypatch.setattr(checks, "check", partial(checks.check, names=["easy-signal"]))
    run = harness.run
    monkeypatch.setattr(harness, "run", lambda *arguments, **options: run(*arguments, **options | SMALL))
    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=LoopbackCluster))


@pytest.fixture
def openml(monkeypatch):
    """AMLB's suites with one small task, under the number of credit-g."""
    server = OpenMLServer()
    server.add_dataset(31, "credit-g", counters("{0,1}"), "y")
    server.add_task(168757, 31, "y", splits(np.arange(60)[:, None] // 6))
    server.add_suite(271, [168757])
    server.add_suite(269, [168757])
    monkeypatch.setenv("HARNESS_OPENML_URL", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with monkeypatch.context() as online:
        online.delenv("HARNESS_OFFLINE")
        harness.fetch("amlb")
    server.stop()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_a_page_can_be_followed_from_top_to_bottom(page, clone, main, request):
    if any("amlb:" in text for _, _, text in blocks(page)):
        request.getfixturevalue("openml")
    # The adapters' own tests run the published recipes.
    with Reader(main, plan_only=page.stem == "published") as reader:
        for block in blocks(page):
            reader.follow(*block)


def test_ci_runs_the_readmes_test_command():
    (command,) = (text.strip() for _, _, text in blocks(ROOT / "README.md") if "tox" in text)
    assert command in (ROOT / ".ci/run").read_text().replace(" -q ", " ")


def test_each_benchmark_that_a_page_names_loads(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    scripts = {name for page in PAGES for name in re.findall(r"benchmarks/\w+\.py", page.read_text())}
    assert scripts
    for script in scripts:
        assert runpy.run_path(str(ROOT / script))["__doc__"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], path


@pytest.mark.parametrize("folder", REFERENCES, ids=lambda folder: folder.name)
def test_leaderboard_reproduces_a_committed_runs_tables(folder, main):
    run = harness.load_run(folder)
    assert (len(run.scores), run.info["dirty"]) == (run.planned, False)
    assert main("leaderboard", folder, "--dataset=all")[:2] == (0, (folder / "leaderboard.md").read_text())


def test_the_manuals_tables_are_those_of_the_committed_runs():
    script = runpy.run_path(str(ROOT / "benchmarks/reference.py"))
    run = script["reference_run"]()
    for page in script["TABLES"]:
        assert (ROOT / page).read_text() == script["updated"](page, run), "Run benchmarks/reference.py."


def test_every_job_of_the_reference_is_ok_and_kept_to_its_budget():
    jobs = harness.load_run(*ROOT.glob("results/reference-*")).scores
    assert jobs["status"].tolist() == ["ok"] * 105
    assert jobs["disturbed"].fillna("").eq("").all()
    assert jobs["fit_seconds"].max() <= 1.02 * 240


def test_the_manuals_parity_table_is_that_of_the_committed_run():
    expected = runpy.run_path(str(ROOT / "benchmarks/parity.py"))["table"](ROOT / "results/parity")
    assert expected in (ROOT / "docs/frameworks.md").read_text()


def test_a_recipe_is_not_paired_with_rivals_from_another_processor():
    script = runpy.run_path(str(ROOT / "benchmarks/reference.py"))
    run = script["reference_run"]()
    for part in run.parts:
        for entry in part.meta.provenance.values():
            entry.processor = "another"
    with pytest.raises(SystemExit, match="recipe-hillclimb differs from the reference"):
        script["recipes"](run)


def test_a_recipe_with_a_failed_job_is_not_copied_into_the_manual(tmp_path):
    shutil.copytree(ROOT / "results", tmp_path / "results", ignore=shutil.ignore_patterns("jobs"))
    scores = tmp_path / "results/recipe-stack/scores.csv"
    scores.write_text(scores.read_text().replace(",ok,", ",error,", 1))
    script = runpy.run_path(shutil.copy(ROOT / "benchmarks/reference.py", tmp_path / "results"))
    with pytest.raises(SystemExit, match="recipe-stack has failed jobs"):
        script["recipes"](script["reference_run"]())
