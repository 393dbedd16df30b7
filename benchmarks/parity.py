"""Sets each framework's adapter against a plain call of the framework, on real tables. Run it again to resume.

python benchmarks/parity.py OPENML_FOLDER TIME_FOLDER [--repeats 2] [--out results/parity]

The first folder holds OpenML's files as ID/dataset.arff. Without the folders, it prints the table of the finished run.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import harness
from harness.tables import reading
from harness.tables.options import TableOptions

FRAMEWORKS = ("autogluon", "flaml", "h2o")
#: Each table's file, its target, and what it covers.
TABLES = {
    "busy-hours": ("busy_hours_train.csv", "busy", "dates"),
    "flights": ("flights.csv", "late", "dates, many categories"),
    "churn": ("40701/dataset.arff", "class", "imbalance"),
    "credit-g": ("31/dataset.arff", "class", "categories"),
    "kc1": ("1067/dataset.arff", "defects", "imbalance, copies"),
    "bank-marketing": ("1461/dataset.arff", "Class", "45,211 rows, imbalance"),
    "cmc": ("23/dataset.arff", "Contraceptive_method_used", "3 classes"),
    "eucalyptus": ("188/dataset.arff", "Utility", "5 classes, gaps"),
}
PLAIN = Path(__file__).with_name("plain")


def run(openml: Path, time: Path, repeats: int, out: Path) -> None:
    tables = {}
    for name, (file, target, _) in TABLES.items():
        frame = reading.read((openml if "/" in file else time) / file, TableOptions(), [target]).frame
        tables[name] = frame.rename(columns={target: "target"})
    adapters = [one for name in FRAMEWORKS for one in (name, str(PLAIN / f"plain_{name}.py"))]
    # A plain call may overrun its budget. It keeps that advantage, and is not killed for it.
    options = {"budget": 30, "grace": 60, "cores": 1, "jobs": 2, "repeats": repeats, "out": out}
    # A plain call knows nothing of time order, so the dated tables are shuffled for both.
    harness.run(tables, adapters, target="target", metric="auc", split="grouped", **options)


def table(folder: Path) -> str:
    """The adapter's AUC less the plain call's, on the splits where both have one, with its standard error."""
    scores = harness.load_scores(folder)
    auc = scores.pivot(index=["dataset", "repeat"], columns="adapter", values="auc")
    gaps = pd.DataFrame({name: auc[name] - auc[f"plain_{name}"] for name in FRAMEWORKS})
    means = gaps.groupby("dataset").mean()
    seconds = scores.groupby("adapter")["fit_seconds"].mean()
    failed = (scores["status"] != "ok").groupby(scores["adapter"]).sum()
    rows = [["table", "has", *(f"`{name}`" for name in FRAMEWORKS)], ["---", "---", *["--:"] * len(FRAMEWORKS)]]
    for name, (*_, covers) in TABLES.items():
        rows.append([f"`{name}`", covers, *("" if np.isnan(gap) else f"{gap:+z.3f}" for gap in means.loc[name])])
    rows.append(["**pooled**", "", *(f"**{gaps[n].mean():+z.4f}** ({gaps[n].sem():.4f})" for n in FRAMEWORKS)])
    rows.append(
        ["mean fit s", "adapter, plain", *(f"{seconds[n]:.1f}, {seconds[f'plain_{n}']:.1f}" for n in FRAMEWORKS)]
    )
    rows.append(["failed jobs", "adapter, plain", *(f"{failed[n]}, {failed[f'plain_{n}']}" for n in FRAMEWORKS)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("results/parity"))
    arguments = parser.parse_args()
    if arguments.folders:
        run(*arguments.folders, arguments.repeats, arguments.out)
    print(table(arguments.out))
