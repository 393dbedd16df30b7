"""Agreement with the R originals on the real ad images."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import cohen_kappa_score

from harness.adapters.learners.boosted_trees import BoostedTrees
from harness.adapters.learners.hdrda import HDRDA

DATA = Path(os.environ.get("HARNESS_DATA", ""))
AD_DATA, REFERENCE = DATA / "ad-image" / "ad.data", DATA.parent / "reference"

pytestmark = pytest.mark.skipif(
    not ("HARNESS_DATA" in os.environ and AD_DATA.exists() and REFERENCE.is_dir()),
    reason="needs $HARNESS_DATA/ad-image, and R's results in a folder `reference` beside $HARNESS_DATA",
)


@pytest.fixture(scope="module")
def splits():
    X = pd.read_csv(AD_DATA, header=None, na_values="?", skipinitialspace=True)
    y = (X.pop(X.columns[-1]) == "ad.").to_numpy()
    tests = [X.index.isin(rows.row) for _, rows in pd.read_csv(REFERENCE / "ad-image-test-rows.csv").groupby("split")]
    return [(sparse.csr_array(X.fillna(X[~test].median()).to_numpy()), y, test) for test in tests]


def test_hdrda_gives_rs_log_odds(splits):
    X, y, test = splits[0]
    expected = pd.read_csv(REFERENCE / "ad-image-hdrda-split0.csv")
    found = HDRDA(pooling=0.958, gamma=0.00312).fit(X[~test], y[~test]).decision_function(X[expected.row.to_numpy()])
    assert np.abs(found - expected.log_odds).max() < 1e-5


def test_the_booster_reaches_rs_kappa(splits):
    kappas = [
        cohen_kappa_score(y[test], BoostedTrees(25, 7, 0.262, random_state=0).fit(X[~test], y[~test]).predict(X[test]))
        for X, y, test in splits
    ]
    expected = pd.read_csv(REFERENCE / "ad-image-r-scores.csv").query("model == 'c50'").kappa
    assert np.mean(kappas) == pytest.approx(expected.mean(), abs=0.015)
