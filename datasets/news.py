"""Will an article be shared more than 3,400 times? UCI Online News Popularity."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import csv

from harness import Dataset, UserError
from harness.data import Archive

ARCHIVE = Archive(
    "https://archive.ics.uci.edu/static/public/332/online+news+popularity.zip",
    {
        "OnlineNewsPopularity/OnlineNewsPopularity.csv": (
            "b66d9088632308cc27fa35af847650d174a5a50503987c4e511de94a99d1c218"
        )
    },
    sha256="dba2ae526f62ccef6f2f8efb53b0268319f4d0d2719bb98d88958cfe31d58a22",
)
ROWS = 39_644
FEATURES = 58


def missing(folder: Path) -> str | None:
    return ARCHIVE.missing(folder)


def load(folder: Path, threshold: int = 3400) -> Dataset:
    articles = with_shares(folder)
    return replace(articles, y=(np.asarray(articles.y) > threshold).astype(int), metric="auc")


def with_shares(folder: Path) -> Dataset:
    """The articles, each labelled with its number of shares."""
    (path,) = ARCHIVE.fetch(folder)
    try:
        table = csv.read_csv(path).to_pandas().rename(columns=str.strip)
        X = table.drop(columns=["url", "timedelta"]).astype(float)
        shares = X.pop("shares")
        if X.shape[1] != FEATURES or shares.isna().any():
            raise ValueError(f"expected {FEATURES} features, and the shares of every article")
    except (ValueError, KeyError) as error:
        raise UserError(f"{path} is damaged. Delete it to download it again. ({str(error)[:100]})") from error
    partial = f", partial copy ({len(X):,} of {ROWS:,} rows)" if len(X) < ROWS else ""
    return Dataset(
        X=X,
        y=shares,
        copies=pd.util.hash_pandas_object(X, index=False),
        source=f"UCI Online News Popularity{partial}",
    )
