"""Times a process, and takes its peak memory.

A child's peak starts from its parent's, so whatever needs memory is done `apart` from the process that measures.
"""

import csv
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOREST = Path(__file__).with_name("forest.py").resolve()


@dataclass(frozen=True)
class Cost:
    seconds: float
    #: The peak of the largest process.
    mb: float
    output: str


def python(folder: Path, *arguments: object, data: Path | None = None) -> Cost:
    """Runs Python with these arguments in `folder`, with `data` for the datasets' folder. It must succeed."""
    variables = os.environ | ({"HARNESS_DATA": str(data)} if data else {})
    command = [sys.executable, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0), errors.seek(0)
        if status:
            raise RuntimeError(f"{' '.join(command)} failed:\n{errors.read()}")
        return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output.read())


def command(folder: Path, *arguments: object, data: Path | None = None) -> Cost:
    return python(folder, "-m", "harness", *arguments, data=data)


def call(folder: Path, code: str, setup: str = "") -> Cost:
    """Times `code` alone, in a new process that has imported pandas and `harness` and has run `setup`."""
    lines = ["import time, pandas as pd, harness", setup, "began = time.perf_counter()", code]
    whole = python(folder, "-c", "\n".join([*lines, "print(time.perf_counter() - began)"]))
    return Cost(float(whole.output.split()[-1]), whole.mb, whole.output)


def median(measure: Callable[[], Cost], count: int = 5) -> float:
    """The median seconds of so many calls."""
    return statistics.median(measure().seconds for _ in range(count))


def bare() -> float:
    """The seconds of `python -c "import pandas, sklearn.ensemble"`, which stand for the machine's speed just now."""
    return median(lambda: python(Path(), "-c", "import pandas, sklearn.ensemble"), 3)


def column(run: Path, name: str, adapter: str | None = None) -> list[float]:
    """A column of a run's scores, for all jobs or for one adapter's. All of them must have succeeded."""
    with (run / "scores.csv").open(newline="") as file:
        jobs = [job for job in csv.DictReader(file) if adapter in (None, job["adapter"])]
    assert {job["status"] for job in jobs} == {"ok"}, jobs
    return [float(job[name]) for job in jobs]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
