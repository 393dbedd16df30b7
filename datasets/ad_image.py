"""Is an image on a web page an advertisement? UCI Internet Advertisements."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from harness import Dataset, UserError
from harness.data import Archive

ARCHIVE = Archive(
    "https://archive.ics.uci.edu/static/public/51/internet+advertisements.zip",
    {"ad.data": "4841bab145e0b2df2bc17893ecd9d62f8fbeac2c389b41ca59d77da682c0c4eb", "ad.names": None},
)
ROWS = 3279


def missing(folder: Path) -> str | None:
    return ARCHIVE.missing(folder)


def load(folder: Path) -> Dataset:
    data, names = ARCHIVE.fetch(folder)
    declarations = [line.partition("|")[0] for line in names.read_text("latin-1").splitlines()]
    features = [line.rpartition(":")[0].strip() for line in declarations if ":" in line]
    raw = data.read_bytes().replace(b" ", b"")
    damaged = f"{data} or {names.name} is damaged. Delete both to download them again."
    try:
        table = csv.read_csv(
            pa.BufferReader(raw),
            csv.ReadOptions(column_names=[*features, "label"], block_size=2**24),
            convert_options=csv.ConvertOptions(column_types=dict.fromkeys(features, pa.float32()), null_values=["?"]),
        )
    except pa.ArrowInvalid as error:
        raise UserError(f"{damaged} ({str(error)[:100]})") from error
    labels = pd.Series(table["label"].to_pylist()).map({"ad.": "ad", "nonad.": "nonad"})
    if labels.isna().any():
        raise UserError(f"{damaged} (A label is neither 'ad.' nor 'nonad.'.)")
    partial = f", partial copy ({len(labels):,} of {ROWS:,} rows)" if len(labels) < ROWS else ""
    return Dataset(
        X=table.drop_columns("label").to_pandas(),
        y=labels,
        positive="ad",
        metric="kappa",
        copies=[line.rpartition(b",")[0] for line in raw.splitlines() if line],
        source=f"UCI Internet Advertisements{partial}",
    )
