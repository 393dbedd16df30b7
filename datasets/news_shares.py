"""How often will an article be shared? The natural log of the shares in UCI Online News Popularity."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from harness import Dataset
from harness.datasets import news


def missing(folder: Path) -> str | None:
    return news.missing(folder.with_name("news"))


def load(folder: Path) -> Dataset:
    articles = news.with_shares(folder.with_name("news"))
    # Rounded, since processors differ in a logarithm's last digit, and runs with other labels cannot be compared.
    return replace(articles, y=np.log(np.asarray(articles.y)).round(6), task="regression")
