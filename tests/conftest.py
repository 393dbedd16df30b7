import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest
from helpers import table, write_wheel
from hypothesis import settings

os.environ["HARNESS_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Tests that run side by side keep to a core each, or their jobs would disturb each other.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % len(cores)]])


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """In the checkout, its `adapters` and `datasets` would stand in for the installed ones."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(tmp_path, tmp_path_factory, monkeypatch):
    """A user's working folder with `t.csv` in it, and temporary and cache folders of this test's own."""
    temporary = str(tmp_path_factory.mktemp("t").resolve())
    monkeypatch.setenv("TMPDIR", temporary)
    monkeypatch.setattr(tempfile, "tempdir", temporary)
    monkeypatch.setenv("HARNESS_ENVS", str(tmp_path_factory.mktemp("environments")))
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    table().to_csv("t.csv", index=False)
    return tmp_path


@pytest.fixture
def outside(tmp_path_factory):
    """A folder for what a test and its adapters tell each other. In the project, such files would count for reuse."""
    return tmp_path_factory.mktemp("outside").resolve()


@pytest.fixture
def no_index(project, outside, tmp_path_factory, monkeypatch):
    """Lets uv work without a package index or the machine's cache, from the wheels in `project` and `outside`.

    Empty wheels stand in for the worker's packages. They have this environment's versions, so it lends the real ones.
    """
    from harness.execution import isolation

    stand_ins = tmp_path_factory.mktemp("wheels")
    for name in isolation._BASE:
        write_wheel(stand_ins, name, version(name))
    monkeypatch.setenv("PYTHONPATH", str(Path(pytest.__file__).parents[1]))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.mktemp("uv")))
    monkeypatch.setenv("UV_FIND_LINKS", f"{project},{outside},{stand_ins}")


@pytest.fixture
def run(project):
    """`harness.run` on `t.csv`, with small defaults."""
    import harness

    defaults = {"datasets": "t.csv", "target": "label", "budget": 5, "repeats": 2}
    return lambda adapters, **options: harness.run(adapters=adapters, **defaults | options)


@pytest.fixture
def main(capsys):
    """The command line in this process. Gives the exit status, the standard output and the standard error."""
    from harness import cli

    def call(*arguments):
        capsys.readouterr()
        return cli.main([str(argument) for argument in arguments]), *capsys.readouterr()

    return call
