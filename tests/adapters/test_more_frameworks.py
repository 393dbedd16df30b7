"""The frameworks that install themselves. Only EBM is small enough to be installed by a test."""

import pytest
from helpers import ROOT

from harness import checks
from harness.execution import adapters
from harness.execution.runtime import AdapterRuntime

NAMES = ["ebm", "lightautoml", "mljar", "tpot"]


def test_they_are_found_by_name_and_left_out_of_all(project):
    assert all(one.shipped and one.may_install for one in adapters.resolve(NAMES))
    every = [one.name for one in adapters.resolve(["all", "tpot"])]
    assert set(every) == adapters.known().keys() - {"ebm", "lightautoml", "mljar"}


def test_listing_one_installs_nothing(project, monkeypatch):
    monkeypatch.setenv("HARNESS_ENVS", str(project / "environments"))
    assert "its first run installs" in AdapterRuntime(adapters.resolve_one("tpot"), build=False).obstacle.message
    assert not (project / "environments").exists()


def test_the_released_path_of_mljar_names_the_same_adapter():
    assert adapters.resolve_one(str(ROOT / "examples/mljar.py")).source == adapters.resolve_one("mljar").source


def test_ebm_installs_itself_and_learns(project):
    names = ["rare-class", "weights", "regression-gaps"]
    results = list(checks.check("ebm:outer_bags=2,max_rounds=100,smoothing_rounds=0", names, budget=30))
    if "could not be installed" in results[0].message:
        pytest.skip("needs a package index")
    assert [(one.status, one.message) for one in results] == [("passed", "")] * len(names)
