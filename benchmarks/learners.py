"""Times the `c50` and `rda` learners beside the R originals, on the same splits of the ad images.

    python benchmarks/learners.py AD_DATA REFERENCE

AD_DATA is UCI's `ad.data`. The folder REFERENCE holds `ad-image-test-rows.csv` (split, row) and
`ad-image-r-scores.csv` (model, split, kappa, auc, fit_seconds).
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from scipy import sparse
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from harness.adapters.learners.boosted_trees import BoostedTrees
from harness.adapters.learners.hdrda import HDRDA


def main(ad_data: Path, reference: Path) -> None:
    X = pd.read_csv(ad_data, header=None, na_values="?", skipinitialspace=True)
    y = (X.pop(X.columns[-1]) == "ad.").to_numpy()
    results = []
    for split, rows in pd.read_csv(reference / "ad-image-test-rows.csv").groupby("split"):
        test = X.index.isin(rows["row"])
        matrix = sparse.csr_array(X.fillna(X[~test].median()).to_numpy())
        for name, model in {"c50": BoostedTrees(25, 7, 0.262, random_state=0), "hdrda": HDRDA(0.958, 0.00312)}.items():
            started = time.perf_counter()
            model.fit(matrix[~test], y[~test])
            seconds = time.perf_counter() - started
            kappa = cohen_kappa_score(y[test], model.predict(matrix[test]))
            auc = roc_auc_score(y[test], model.predict_proba(matrix[test])[:, 1])
            results.append({"model": name, "split": split, "kappa": kappa, "auc": auc, "fit_seconds": seconds})
    both = pd.concat({"ours": pd.DataFrame(results), "R": pd.read_csv(reference / "ad-image-r-scores.csv")})
    means = both.rename_axis(["by", None]).groupby(["model", "by"])[["kappa", "auc", "fit_seconds"]].mean()
    print(means.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ad_data", type=Path)
    parser.add_argument("reference", type=Path)
    main(**vars(parser.parse_args()))
