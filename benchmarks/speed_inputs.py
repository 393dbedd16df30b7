"""Seeded inputs of any size for the speed measurements. Each function imports what it needs, and is called `apart`."""

import contextlib
import io
import os
import shutil
from pathlib import Path

SEED = "breast-cancer"


def table(path: Path, rows: int) -> None:
    """A CSV file with 20 columns: an id, numbers with gaps, counts, categories, a flag, a date and the label `y`."""
    import numpy as np
    import pandas as pd

    random = np.random.RandomState(rows)
    frame = pd.DataFrame({"id": np.arange(rows)})
    for number in range(8):
        frame[f"amount{number}"] = np.where(random.rand(rows) < 0.02, np.nan, random.randn(rows).round(2 + number % 4))
    for number in range(4):
        frame[f"count{number}"] = random.poisson(3**number, rows)
    for levels in (3, 12, 200, 5000):
        frame[f"kind{levels}"] = np.char.add("level ", (levels * random.rand(rows) ** 2).astype(int).astype(str))
    frame["member"] = random.rand(rows) < 0.3
    frame["day"] = np.datetime64("2020-01-01") + random.randint(0, 1500, rows)
    frame["y"] = np.where(frame["amount0"].fillna(0) + frame["member"] + random.randn(rows) > 1, "yes", "no")
    frame.to_csv(path, index=False)


def wide_run(folder: Path, datasets: int, draw: int = 0) -> None:
    """A run with so many copies of one real dataset, on which ten adapters differ by chance in ten repeats."""
    import numpy as np
    from msgspec.structs import replace

    import harness
    from harness.results.store.folder import StoredRun
    from harness.results.store.row_folder import RowFolder

    with contextlib.redirect_stderr(io.StringIO()):
        seed = harness.run(SEED, "logistic:C=1", budget=1, repeats=10, cores=1, out=folder.with_name("seed"))
    info, random = seed.meta.datasets[SEED], np.random.RandomState(draw)
    copies = {f"dataset{number}": info for number in range(datasets)}
    adapters = {f"adapter{10 * (draw > 1) + number}": seed.meta.adapters["logistic:C=1"] for number in range(10)}
    fits = [replace(job, job=f"{job.job}{draw or ''}") for job in seed.jobs]
    jobs = [
        replace(job, dataset=dataset, adapter=adapter, scores=job.scores | {"auc": random.normal(0.8, 0.01)})
        for dataset in copies
        for adapter in adapters
        for job in fits
    ]
    shutil.copytree(seed.folder, folder)
    for dataset in copies:
        shutil.copytree(RowFolder.of(folder, SEED, info).path, RowFolder.of(folder, dataset, info).path)
    StoredRun(folder, replace(seed.meta, datasets=copies, adapters=adapters), jobs).save()


def old_runs(run: Path, count: int) -> None:
    """Sets so many copies beside a run, each with jobs of other keys."""
    for number in range(count):
        old = run.with_name(f"20200101-{number:06}")
        shutil.copytree(run, old, copy_function=os.link)
        for job in list((old / "jobs").glob("*-*-*")):
            label, key, attempt = job.name.rsplit("-", 2)
            job.rename(job.with_name(f"{label}-{number:06}{key[6:]}-{attempt}"))


def published(path: Path, tasks: int) -> None:
    """Results in AMLB's trimmed layout: 15 frameworks on ten folds of each task."""
    import numpy as np
    import pandas as pd

    levels = {"framework": [f"framework{n}" for n in range(15)], "task_id": range(1, tasks + 1), "fold": range(10)}
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    fixed = {"version": "1.0", "type": "binary", "constraint": "1h8c", "budget_s": 3600, "metric": "auc"}
    fixed |= {"train_s": 3000, "predict_s": 1, "failed": 0, "error": ""}
    score = np.random.RandomState(0).normal(0.8, 0.01, len(frame))
    frame.assign(task="task" + frame["task_id"].astype(str), score=score, **fixed).to_csv(path, index=False)
