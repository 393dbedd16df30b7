from pathlib import Path

import psutil
import pytest
from helpers import until

from harness.cache.environment import Interpreter
from harness.execution import adapters, head_start, resources
from harness.execution.runtime import AdapterRuntime
from harness.execution.slot import Limits, Slot
from harness.execution.warden_process import WardenKind

ADAPTER = """
import os, sys, harness
class Telling(harness.Adapter):
    fit = predict = print
    def require(self):
        raise harness.Skip(f"{sys.modules['sitecustomize'].STATE} {os.getppid()}")
"""


@pytest.fixture(autouse=True)
def two_usable_cores(monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: 2)


def test_an_early_warden_is_used_and_has_the_packages_as_they_are_at_its_first_job(project, monkeypatch):
    Path("telling.py").write_text(ADAPTER)
    (package := project / "site" / "sitecustomize.py").parent.mkdir()
    package.write_text("STATE = 'old'; open('imported', 'w').close()")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    before = set(psutil.Process().children())
    with head_start.warden_for(["telling.py"], cores=1), Slot(resources.allocate(cores=1)[0]) as slot:
        (early,) = set(psutil.Process().children()) - before
        assert until(Path("imported").exists)
        package.write_text("STATE = 'new'")
        report = AdapterRuntime(adapters.resolve_one("telling.py")).probe(slot, Limits(1, 10))
    assert report.message == f"new {early.pid}"


def test_an_early_warden_that_differs_from_the_one_needed_is_left_and_ended(project, monkeypatch):
    plain, allocation = WardenKind(Interpreter.current(), for_learners=False), resources.allocate(cores=1)[0]
    before = psutil.Process().children()
    with head_start.warden_for(["constant"], cores=1):
        assert psutil.Process().children() != before
        assert not head_start.take(plain._replace(for_learners=True), allocation)
        assert not head_start.take(plain, resources.Allocation((0, 1), 1024, (0, 1)))
        monkeypatch.setenv("SET_BY_A_DATASET", "1")
        assert not head_start.take(plain, allocation)
    assert psutil.Process().children() == before
