"""Objects in real workers, and in a real notebook's kernel."""

import json
import re
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from helpers import ROOT, commit, git, table
from jupyter_client.manager import start_new_kernel
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from harness import Adapter
from harness.errors import CannotTell
from harness.running.invocation import Invocation
from harness.worker.protocol import JobStatus


class ByColumn(Adapter):
    def __init__(self, column="a", password=None):
        self.column, self.password = column, password

    def fit(self, X, y, context):
        assert context.workdir != Path.cwd()

    def predict_proba(self, X):
        p = 1 / (1 + np.exp(-X[self.column].to_numpy()))
        return np.column_stack([1 - p, p])


def chosen(X):
    import notebook_choice

    return X[[notebook_choice.COLUMN, Path("../column.txt").read_text()]]


def test_objects_run_beside_names_and_rerun_when_what_they_read_changes(run, project, monkeypatch, capsys):
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    Path("../column.txt").write_text("b")
    Path("notebook_choice.py").write_text("COLUMN = 'a'")
    pipeline = make_pipeline(FunctionTransformer(chosen), LogisticRegression())
    mine = {"pipeline": pipeline, "class": ByColumn, "instance": ByColumn("b", "hunter2!"), "floor": "constant"}
    options = {"datasets": table(), "repeats": 1, "grace": 60}

    first = run(mine, **options)
    auc = first.scores.set_index("adapter")["auc"]
    assert auc["pipeline"] > auc["class"] != auc["instance"] > auc["floor"] == 0.5
    committed = "".join(Path(first.folder, name).read_text() for name in ("run.json", "scores.csv", "leaderboard.md"))
    assert not re.search(rf"hunter2|0x[0-9a-f]{{6}}|{re.escape(str(project))}", committed)
    (first.folder / "jobs/.invocation.json").unlink()
    with pytest.raises(CannotTell, match="given from Python"):
        Invocation.of(first)

    # Only the plan is wanted, which need not try the adapters out again.
    monkeypatch.setattr("harness.execution.hosts.machine.Machine.probe", lambda *_: JobStatus())
    for file, text, named in [
        ("notebook_choice.py", "COLUMN = 'b'", "notebook_choice.py"),
        ("../column.txt", "a", "column.txt"),
    ]:
        before = Path(file).read_text()
        Path(file).write_text(text)
        capsys.readouterr()
        assert run(mine, **options, dry_run=True).folder == first.folder
        plan = capsys.readouterr().err
        assert "3 finished, 1 to run" in plan
        assert re.search(f"pipeline runs 1 job: .*{named} changed", plan)
        Path(file).write_text(before)


@pytest.fixture
def cell(project, outside, monkeypatch):
    """Runs code in a kernel, and gives what it showed. The kernel is interrupted once it has printed `until`."""
    for variable in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(outside))
    manager, client = start_new_kernel(startup_timeout=120)

    def execute(code, until=None):
        shown = []

        def note(message):
            shown.append(message["content"].get("text") or json.dumps(message["content"].get("data", "")))
            if until and until in shown[-1]:
                manager.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=note, stop_on_error=False, timeout=300)["content"]
        assert reply.get("ename") == (until and "Interrupted"), "\n".join(reply.get("traceback", shown))
        return "".join(shown)

    yield execute
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_the_example_notebook_runs_survives_an_interrupt_and_reuses_its_jobs(cell):
    file = Path(shutil.copy(ROOT / "examples/notebook.ipynb", "."))
    git("init", "--quiet")
    commit()
    notebook = nbformat.read(file, as_version=4)
    nbformat.validate(notebook)
    cells = [one for one in notebook.cells if one.cell_type == "code"]
    assert not any(one.outputs for one in cells)

    def save_and_run(cells):
        notebook.metadata["saves"] = notebook.metadata.get("saves", 0) + 1
        nbformat.write(notebook, file)
        return [cell(one.source) for one in cells]

    benchmark = next(place for place, one in enumerate(cells) if "harness.run(" in one.source)
    for one in cells[:benchmark]:
        cell(one.source)
    interrupted = cell(cells[benchmark].source, until="[ 1/")
    assert "<progress" in interrupted
    assert "Finished jobs are kept" in interrupted

    shown = save_and_run(cells)
    assert re.search(r"Plan: 10 jobs in \S+ [1-9] finished", shown[benchmark])
    assert "<table" in shown[benchmark]
    assert "{'ok'}" in cell("set(run.scores['status'])")
    assert "(10, True)" in cell(
        "len(worst), bool(((worst['truth'] == 'yes') != (worst['probability_yes'] > 0.5)).all())"
    )

    again = save_and_run(cells[: benchmark + 1])[-1]
    assert "10 finished, 0 to run" in again, again[:2000]
    assert len(list(Path("results").glob("*/run.json"))) == 1
