"""Adapter files, commands and processes for tests."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from harness import Dataset, Run
from harness.data import sources
from harness.data.features import Features
from harness.data.preparing import prepare
from harness.data.targets.classes import Classes
from harness.execution.slot import JobData
from harness.scoring import metric
from harness.tables.options import TableOptions

ROOT = Path(__file__).resolve().parents[2]
HARNESS = [sys.executable, "-m", "harness"]

_ADAPTER = """{header}
import os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np
from harness import Adapter, Skip
{top}

class Probe(Adapter):
    def __init__(self, scale=1.0):
        self.scale = scale

    def start(self, context):
{start}

    def fit(self, X, y, context):
        self.seed = context.seed
{fit}

    def predict_proba(self, X):
        p = 1 / (1 + np.exp(-X["a"].to_numpy() - self.scale * X["b"].to_numpy()))
{predict}
        return np.column_stack([1 - p, p])

    def describe(self):
        return getattr(self, "facts", {{}})

    def stop(self):
{stop}
"""


def write_adapter(path, header="", top="", start="pass", fit="pass", predict="pass", stop="pass"):
    """A deterministic adapter for `table`, with the given lines in each of its phases."""
    phases = {"start": start, "fit": fit, "predict": predict, "stop": stop}
    bodies = {name: textwrap.indent(textwrap.dedent(body), " " * 8) for name, body in phases.items()}
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_ADAPTER.format(header=header, top=textwrap.dedent(top), **bodies))
    return str(path)


def table(rows=400, seed=0):
    """Sorted by its label, as files often are."""
    random = np.random.RandomState(seed)
    frame = pd.DataFrame({"a": random.normal(size=rows), "b": random.normal(size=rows)})
    frame["label"] = (frame["a"] + frame["b"] + random.normal(size=rows) > 0.5).astype(int)
    return frame.sort_values("label", kind="stable", ignore_index=True)


def cli(*arguments, **options):
    return subprocess.run([*HARNESS, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def commit():
    git("add", "--all")
    git("commit", "--quiet", "--message", "change")
    return git("rev-parse", "HEAD")


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def hogging(cores):
    """Another program keeps each of these cores busy."""
    with contextlib.ExitStack() as stack:
        for core in cores:
            code = f"import os; os.sched_setaffinity(0, [{core}]); print(flush=True)\nwhile True: pass"
            hog = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, start_new_session=True)
            )
            stack.callback(hog.kill)
            hog.stdout.readline()
        yield


def workers():
    """The living processes whose scratch folder is in this test's temporary folder."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("HARNESS_SCRATCH", "").startswith(os.environ["TMPDIR"])
    ]


def scratch_folders():
    return list(Path(os.environ["TMPDIR"]).glob("harness-scratch-*"))


#: A build backend that needs no package index. It packs the Python files beside it.
_BACKEND = """
import pathlib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name, info = "{name}-{version}-py3-none-any.whl", "{name}-{version}.dist-info"
    with zipfile.ZipFile(pathlib.Path(folder, name), "w") as wheel:
        wheel.write("{name}.py")
        wheel.writestr(info + "/METADATA", "Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n")
        wheel.writestr(info + "/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "/RECORD", "{name}.py,sha256=,\\n")
    return name
"""


def write_checkout(folder, source, name="tinyml", version="1.0"):
    """A framework's source folder with one module, which uv can build offline."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    # Python would take the backend's old bytecode after an edit of the same size within the same second.
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    (folder / f"{name}.py").write_text(source)
    (folder / "backend.py").write_text(_BACKEND.format(name=name, version=version))
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "{name}"\nversion = "{version}"\n'
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    return folder


def metadata(name, version, needs=()):
    """The text of a package's METADATA file."""
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {need}" for need in needs), ""])


def write_wheel(folder, name, version, needs=(), source=None):
    """A wheel that is empty, or has one module with this source."""
    module = name.replace("-", "_")
    path, info = Path(folder, f"{module}-{version}-py3-none-any.whl").resolve(), f"{module}-{version}.dist-info"
    files = {f"{module}.py": source} if source else {}
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
        wheel.writestr(f"{info}/METADATA", metadata(name, version, needs))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{file},sha256=,\n" for file in files))
    return path


def header(*requirements):
    return f"# /// script\n# dependencies = {json.dumps(requirements)}\n# ///"


def job_data(rows, test_rows=None, seed=0):
    """A job that trains on all of a `table`, and predicts its first rows."""
    task = prepare("t", Dataset(rows.drop(columns="label"), rows["label"]), screen=False)
    return JobData.of(task, np.arange(len(rows)), None, task.X[:test_rows], seed)


def load_new(spec, task, path, options=None):
    return sources.resolve(spec).load_new(Features.of(task), path, options or TableOptions())


def score(y, probabilities, shares, lists=None):
    """The metrics that every run records for classes."""
    return metric.score(map(metric.find, Classes.recorded), metric.Truth(y, shares, lists), probabilities)


def stored(folder, info, scores):
    """The run that has this `run.json` and this `scores.csv`."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, "run.json").write_text(json.dumps(info))
    scores.to_csv(Path(folder, "scores.csv"), index=False)
    return Run.load(folder)
