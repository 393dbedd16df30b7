"""Adapter files, commands and processes for tests."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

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


def workers():
    """The living processes whose scratch folder is in this test's temporary folder."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("HARNESS_SCRATCH", "").startswith(os.environ["TMPDIR"])
    ]


def scratch_folders():
    return list(Path(os.environ["TMPDIR"]).glob("harness-scratch-*"))
