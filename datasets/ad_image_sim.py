"""A simulation of ad-image: three sizes that are often unknown, sparse flags and repeated rows."""

import numpy as np
import pandas as pd

from harness import Dataset

AD_SHARE = 0.14
SIZES = {"height": ((4.0, 0.45), (3.8, 0.85)), "width": ((5.5, 0.65), (4.4, 0.85))}


def load(rows: int = 2000, flags: int = 200, seed: int = 0) -> Dataset:
    """Draws the class and then the features, so that Bayes' rule gives the true probability."""
    random = np.random.RandomState(seed)
    distinct = rows * 3 // 4
    y = random.rand(distinct) < AD_SHARE
    log_odds = np.full(distinct, np.log(AD_SHARE / (1 - AD_SHARE)))

    columns = {}
    known = random.rand(distinct) > 0.28
    for name, ((ad_mean, ad_spread), (mean, spread)) in SIZES.items():
        size = np.where(y, random.normal(ad_mean, ad_spread, distinct), random.normal(mean, spread, distinct))
        ratio = np.log(spread / ad_spread) + (((size - mean) / spread) ** 2 - ((size - ad_mean) / ad_spread) ** 2) / 2
        log_odds += known * ratio
        columns[name] = np.where(known, np.exp(size), np.nan)
    columns["aratio"] = columns["width"] / columns["height"]

    rate = np.exp(random.uniform(np.log(0.003), np.log(0.04), flags))
    ad_rate = rate * random.choice([10, 0.1, 1], flags, p=[0.14, 0.2, 0.66])
    present = random.rand(distinct, flags) < np.where(y[:, None], ad_rate, rate)
    log_odds += np.where(present, np.log(ad_rate / rate), np.log((1 - ad_rate) / (1 - rate))).sum(axis=1)
    columns |= {f"term_{i}": present[:, i] for i in range(flags)}

    drawn = np.concatenate([np.arange(distinct), random.randint(distinct, size=rows - distinct)])
    return Dataset(
        X=pd.DataFrame(columns).iloc[drawn],
        y=np.where(y, "ad", "nonad")[drawn],
        positive="ad",
        metric="kappa",
        copies=drawn,
        truth=1 / (1 + np.exp(-log_odds[drawn])),
        source="Simulated",
    )
