"""The CPU time, memory and output of `report` and `predictions` on runs with 10 and 100 datasets.

python benchmarks/many_datasets.py

One real dataset's jobs stand for all, with 10 adapters and 10 repeats on each.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import harness
from harness.results.store.folder import StoredRun
from harness.results.store.row_folder import RowFolder

SEED = "breast-cancer"


def multiply(seed: StoredRun, folder: Path, count: int, draw: int = 0) -> None:
    """Saves a run with so many copies of the seed's dataset, on which ten adapters differ by chance."""
    info, random = seed.meta.datasets[SEED], np.random.RandomState(draw)
    datasets = {f"dataset{number}": info for number in range(count)}
    adapters = {f"adapter{number}": seed.meta.adapters["logistic"] for number in range(10)}
    fits = [replace(job, job=f"{job.job}{draw or ''}") for job in seed.jobs]
    jobs = [
        replace(
            job,
            dataset=dataset,
            adapter=adapter,
            scores=job.scores | {"auc": random.normal(0.8, 0.01)},
        )
        for dataset in datasets
        for adapter in adapters
        for job in fits
    ]
    shutil.copytree(seed.folder, folder)
    for dataset in datasets:
        shutil.copytree(RowFolder.of(folder, SEED, info).path, RowFolder.of(folder, dataset, info).path)
    StoredRun(folder, replace(seed.meta, datasets=datasets, adapters=adapters), jobs).save()


def measure(output: Path, *arguments: object) -> str:
    command = [sys.executable, "-m", "harness", *map(str, arguments), "--output", str(output)]
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    size = output.stat().st_size / 1e6
    return f"{usage.ru_utime + usage.ru_stime:.1f} CPU seconds, {peak:.0f} MB of memory, a file of {size:.1f} MB"


def main(folder: Path) -> None:
    seed = harness.run(SEED, "logistic", budget=1, repeats=10, cores=1, out=folder / "seed")
    for count in (10, 100):
        multiply(seed, run := folder / str(count) / "run", count)
        for command, file in (("report", "report.html"), ("predictions", "all.parquet")):
            print(f"{command} on {count} datasets: {measure(run.parent / file, command, run)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
