import sys
from importlib.util import find_spec

import pytest

from harness.execution import adapters, readiness
from harness.worker.protocol import JobStatus


@pytest.mark.skipif(not find_spec("h2o") or not find_spec("lightgbm"), reason="needs H2O and LightGBM")
def test_a_shipped_adapter_is_built_only_where_its_header_leaves_a_doubt(project, monkeypatch):
    def lacks(*names):
        return [readiness.lack(adapters.resolve_one(name), slot=None) for name in names]

    monkeypatch.setattr(readiness.AdapterRuntime, "probe", lambda *_: JobStatus("skipped", "built"))
    assert lacks("logistic", "gbm") == [None, None]
    monkeypatch.setenv("PATH", str(project))
    (project / "lightgbm.py").touch()
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.syspath_prepend(project)
    assert lacks("logistic", "gbm", "h2o") == [None, "built", "built"]
