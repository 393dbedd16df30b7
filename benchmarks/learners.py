"""Times the `c50` and `rda` learners beside the R originals, on the same splits of the ad images.

python benchmarks/learners.py

The folder `reference` beside HARNESS_DATA holds `ad-image-test-rows.csv` (split, row) and `ad-image-r-scores.csv`
(model, split, kappa, auc, fit_seconds).
"""

import os
import time
from pathlib import Path
from typing import NamedTuple


class Means(NamedTuple):
    kappa: float
    auc: float
    seconds: float


def means(name: str) -> tuple[Means, Means]:
    """Ours and R's, for the model "c50" or "hdrda" with its published parameters."""
    import numpy as np
    import pandas as pd
    from scipy import sparse
    from sklearn.metrics import cohen_kappa_score, roc_auc_score

    from harness.adapters.learners.boosted_trees import BoostedTrees
    from harness.adapters.learners.hdrda import HDRDA

    data = Path(os.environ["HARNESS_DATA"])
    X = pd.read_csv(data / "ad-image" / "ad.data", header=None, na_values="?", skipinitialspace=True)
    y = (X.pop(X.columns[-1]) == "ad.").to_numpy()
    model = {"c50": BoostedTrees(25, 7, 0.262, random_state=0), "hdrda": HDRDA(0.958, 0.00312)}[name]
    ours = []
    for _, rows in pd.read_csv(data.parent / "reference" / "ad-image-test-rows.csv").groupby("split"):
        test = X.index.isin(rows["row"])
        matrix = sparse.csr_array(X.fillna(X[~test].median()).to_numpy())
        started = time.perf_counter()
        model.fit(matrix[~test], y[~test])
        seconds = time.perf_counter() - started
        kappa = cohen_kappa_score(y[test], model.predict(matrix[test]))
        ours.append((kappa, roc_auc_score(y[test], model.predict_proba(matrix[test])[:, 1]), seconds))
    original = pd.read_csv(data.parent / "reference" / "ad-image-r-scores.csv").query("model == @name")
    return Means(*np.mean(ours, axis=0).tolist()), Means(*original[["kappa", "auc", "fit_seconds"]].mean().tolist())


if __name__ == "__main__":
    for learner in ("c50", "hdrda"):
        for by, found in zip(("ours", "R"), means(learner), strict=True):
            print(f"{learner}, {by}: kappa {found.kappa:.3f}, AUC {found.auc:.3f}, {found.seconds:.2f} s")
