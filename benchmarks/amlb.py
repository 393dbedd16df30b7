"""Sets a run on AMLB's tasks beside the scores that AMLB published for the same folds at one hour.

python benchmarks/amlb.py RUN PUBLISHED

PUBLISHED is a run that `import` made of AMLB's results. Each cell has our mean and then theirs.
"""

import sys

import pandas as pd

import harness

#: Each of our adapters, and its name in AMLB's results.
NAMES = {"random-forest": "RandomForest", "autogluon": "AutoGluon_benchmark", "flaml": "flaml", "h2o": "H2OAutoML"}


def main_scores(run: harness.Run) -> pd.DataFrame:
    """Each job's score in its dataset's main metric, with the dataset's OpenML task."""
    infos = run.meta.datasets
    rows = [
        (job.dataset, infos[job.dataset].openml_task, job.repeat, job.adapter, job.score(infos[job.dataset].metric))
        for job in run.jobs
        if job.budget == min(run.meta.settings.budget)
    ]
    return pd.DataFrame(rows, columns=["dataset", "task", "repeat", "adapter", "score"])


def main(run: harness.Run, published: harness.Run) -> None:
    ours, theirs = main_scores(run), main_scores(published).drop(columns="dataset")
    paired = ours.assign(name=ours["adapter"].map(NAMES)).merge(
        theirs.rename(columns={"adapter": "name", "score": "published"}), on=["task", "repeat", "name"]
    )
    means = paired.groupby(["dataset", "adapter"])[["score", "published"]].agg(lambda folds: folds.mean(skipna=False))
    metric = pd.Series({name: info.metric for name, info in run.meta.datasets.items()}, name="metric")
    cells = means.apply(lambda row: " / ".join(f"{one:,.0f}" if one > 99 else f"{one:#.3g}" for one in row), axis=1)
    print(metric.to_frame().join(cells.unstack()[list(NAMES)]).sort_values("metric").to_markdown(), end="\n\n")

    is_auc = means.index.get_level_values("dataset").map(metric) == "auc"
    errors = means.copy()
    errors.loc[is_auc] = 1 - means.loc[is_auc]
    own, published_errors = errors["score"].unstack(), errors["published"].unstack()
    to_forest = own.div(published_errors["random-forest"], axis=0)
    ratios = {
        "median error against its own published one": (own / published_errors).median(),
        "against the published forest": to_forest.median(),
        "at worst": to_forest.max(),
        "tasks where it beats that forest": (to_forest < 1).sum(),
    }
    print(pd.DataFrame(ratios).loc[list(NAMES)].to_markdown(floatfmt=".3g"))


if __name__ == "__main__":
    main(*map(harness.load_run, sys.argv[1:]))
