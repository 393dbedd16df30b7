"""Will a site's owner reject this text ad? UCI Farm Ads."""

from pathlib import Path

import pandas as pd

from harness import Dataset, UserError
from harness.data import Archive

ARCHIVE = Archive("https://archive.ics.uci.edu/static/public/218/farm+ads.zip", {"farm-ads": None})
LABELS = {"1": "accepted", "-1": "rejected"}
COUNTS = {"accepted": 2210, "rejected": 1933}


def missing(folder: Path) -> str | None:
    return ARCHIVE.missing(folder)


def load(folder: Path) -> Dataset:
    (path,) = ARCHIVE.fetch(folder)
    ads = [line.decode(errors="replace").strip().partition(" ") for line in path.read_bytes().splitlines() if line]
    labels = pd.Series([LABELS.get(label) for label, _, _ in ads], dtype=object)
    if labels.empty or labels.isna().any():
        raise UserError(f"{path} is damaged: every line must start with 1 or -1. Delete it to download it again.")
    text = pd.Series([words for _, _, words in ads], dtype="string")
    # No checksum is known, so the counts are all that tells of a wrong or cut-off file.
    counts = {label: int((labels == label).sum()) for label in COUNTS}
    warning = "This copy has {:,} accepted and {:,} rejected ads, where the published one has {:,} and {:,}."
    return Dataset(
        X=text.to_frame("text"),
        y=labels,
        positive="rejected",
        metric="auc",
        copies=text,
        source="UCI Farm Ads",
        warnings=() if counts == COUNTS else (warning.format(*counts.values(), *COUNTS.values()),),
    )
