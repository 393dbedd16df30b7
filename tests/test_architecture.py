"""The layers hold, and a new kind of each of the five ideas is one new file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, cli

from harness.cache.provenance import WORKER_FILES
from harness.locations import PACKAGE

NEW_FILES = {
    "scoring/metrics/mean.py": """
from harness.scoring.metric import Metric
MEAN = Metric("mean", "mean", lambda truth, probabilities: probabilities[:, 1].mean())
""",
    "data/resampling/halves.py": """
import numpy as np
from harness.data.resampling.resampling import Resampling
from harness.data.splits import Split
class Halves(Resampling):
    def suits(self): return True
    def split(self, repeat): return Split(np.arange(0, 100, 2), np.arange(1, 100, 2))
""",
    "data/targets/sign.py": """
from harness.data.targets.classes import Classes
class Sign(Classes):
    @classmethod
    def encode(cls, labels, *options): return super().encode(labels > 0, *options)
""",
    "data/sources/ramp.py": """
import pandas as pd
from harness.data.sources.source import Source
from harness.data.sources.table import Frame
class Ramp(Source):
    def suits(self): return isinstance(self.given, str) and self.given == "ramp:"
    def tasks(self, options, name=None):
        frame = pd.DataFrame({"x": [n / 7 for n in range(100)], "y": [-1] * 80 + [1, 2] * 10})
        yield from Frame(frame).tasks(options, "ramp")
""",
    "execution/hosts/here.py": """
from harness.execution.hosts import machine
class Here(machine.Machine):
    def probe(self, *arguments):
        print("probed here")
        return super().probe(*arguments)
""",
}


def test_folders_import_only_those_below_them_and_no_files_import_each_other():
    program = Path(sys.executable).with_name("lint-imports")
    done = subprocess.run([program, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "4 kept, 0 broken" in done.stdout


def test_a_new_metric_split_target_source_and_host_are_one_file_each(project):
    for name in ("harness", "adapters", "datasets"):
        shutil.copytree(ROOT / name, name)
    for name, text in NEW_FILES.items():
        Path("harness", name).write_text(text)
    options = ["--datasets=ramp:", "--target=y", "--metric=mean", "--scheduler=here://", "--repeats=1", "--out=out"]
    done = cli("run", "--adapters=constant", *options)
    assert done.returncode == 0, done.stderr
    assert "probed here" in done.stdout
    assert pd.read_csv("out/scores.csv")["mean"].item() == pytest.approx(10 / 50)


def test_all_that_a_worker_loads_before_its_trace_counts_for_reuse():
    code = "import sys, harness.worker.warden, harness.worker.phases; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    files = (path.relative_to(PACKAGE.parent) for pattern in WORKER_FILES for path in PACKAGE.glob(f"{pattern}.py"))
    counted = {".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in files}
    assert {name for name in loaded if name.startswith("harness")} <= counted
    assert "msgspec" not in loaded
