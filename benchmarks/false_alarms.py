"""How often `compare` cries wolf on `news`, and how often it catches a true drop in AUC.

python benchmarks/false_alarms.py [FOLDER]

Real fits of a noisy adapter go into FOLDER, where they are reused. Each comparison draws two runs from them.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import replace

import harness
from harness import Run

ADAPTER = Path(__file__).with_name("noisy_trees.py").resolve()
#: The share of the trees that costs about this much AUC. The drop that it really costs is printed.
EFFORT = {0.0: 1.0, 0.005: 0.47, 0.01: 0.3, 0.02: 0.12}
DRAWS = {0.0: 12, 0.005: 5, 0.01: 5, 0.02: 5}
SPLITS, REPEATS, COMPARISONS = 10, 5, 500


def names(drop: float) -> list[str]:
    first = round(drop * 1e5)
    return [f"draw={draw},effort={EFFORT[drop]}" for draw in range(first, first + DRAWS[drop])]


def assemble(pool: Run, splits: np.ndarray, rows: list[np.ndarray]) -> Run:
    """A run of the pool's fits. Each of `rows` gives the position in the pool of one fit for each split."""
    news, adapter = pool.meta.datasets["news"], next(iter(pool.meta.adapters.values()))
    meta = replace(
        pool.meta,
        adapters={f"row{row}": adapter for row in range(len(rows))},
        datasets={"news": replace(news, splits=[news.splits[split] for split in splits])},
    )
    jobs = [
        replace(pool.jobs[place], adapter=name, repeat=repeat)
        for name, places in zip(meta.adapters, rows, strict=True)
        for repeat, place in enumerate(places)
    ]
    return Run(pool.folder, meta, jobs)


def study(pool: Run, drop: float, rerun: int, repeats: int, random: np.random.RandomState) -> float:
    """With `rerun` rows, the first of which has the drop: the share of comparisons that find it, or that exit 1."""
    position = pool.scores.reset_index().pivot(index="repeat", columns="adapter", values="index")
    usual, worse = (position[[f"noisy_trees:{name}" for name in names(one)]].to_numpy() for one in (0.0, drop))
    alarms = 0
    for _ in range(COMPARISONS):
        splits = REPEATS * random.randint(SPLITS // REPEATS) + random.permutation(REPEATS)[:repeats]
        # No fit stands twice in a comparison.
        fits = list(np.array([random.choice(usual[split], 2 * rerun, replace=False) for split in splits]).T)
        if drop:
            fits[rerun] = np.array([random.choice(worse[split]) for split in splits])
        found = harness.compare(assemble(pool, splits, fits[:rerun]), assemble(pool, splits, fits[rerun:]))
        alarms += found.rows["verdict"][0] == "worse" if drop else found.regressed
    return alarms / COMPARISONS


def main(folder: Path) -> None:
    adapters = [f"{ADAPTER}:{name}" for drop in EFFORT for name in names(drop)]
    pool = harness.run("news", adapters, repeats=SPLITS, budget=60, cores=1, jobs=2, out=folder)
    assert set(pool.scores["status"]) == {"ok"}
    auc = pool.scores.pivot(index="repeat", columns="adapter", values="auc")
    levels = {drop: auc[[f"noisy_trees:{name}" for name in names(drop)]] for drop in EFFORT}
    random = np.random.RandomState(0)
    table = pd.DataFrame(
        {
            "measured drop": levels[0.0].mean(axis=None) - levels[drop].mean(axis=None),
            "sd between fits of one split": levels[drop].var(axis=1).mean() ** 0.5,
            **{f"{rerun} rerun": study(pool, drop, rerun, REPEATS, random) for rerun in (1, 3, 6)},
            **{f"3 rerun, {repeats} of {REPEATS}": study(pool, drop, 3, repeats, random) for repeats in (1, 2)},
        }
        for drop in EFFORT
    )
    print(f"{len(pool.scores)} fits; {COMPARISONS} comparisons of {REPEATS} repeats for each share")
    print(table.set_axis(list(EFFORT)).rename_axis("drop").round(4).to_string())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]) if sys.argv[1:] else Path(temporary, "pool"))
