"""Is a classified ad prohibited? Kaggle's Avito Hunt for Prohibited Content."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from harness import Dataset, UserError
from harness.data import Unavailable

FILE = "avito_train.tsv"
#: Not `is_proved` or `close_hours`, which are known only after moderation.
FEATURES = {
    **dict.fromkeys(["category", "subcategory"], "category"),
    **dict.fromkeys(["title", "description", "attrs"], "string"),
    **dict.fromkeys(["price", "phones_cnt", "emails_cnt", "urls_cnt"], "float64"),
}
BLOCK_BYTES = 2**26
#: The contest's K, and that as a share of its test rows.
METRIC = "ap_at_k:share=0.0481,most=32500"


def missing(folder: Path) -> str | None:
    if (folder / FILE).is_file():
        return None
    contest = "https://www.kaggle.com/c/avito-prohibited-content"
    return f"Needs {FILE} from {contest} (with a login): unpack it into {folder}."


def load(folder: Path, rows: int | None = 200_000, seed: int = 0) -> Dataset:
    """Takes a sample of `rows` ads while reading, or all of them with `rows=none`."""
    if rows is not None and rows < 1:
        raise UserError("rows must be positive, or none for all rows.")
    if remedy := missing(folder):
        raise Unavailable(remedy)
    kept, total = [], 0
    random = np.random.RandomState(seed)
    for block in _blocks(folder / FILE, ["is_proved", "is_blocked"]):
        if not np.isin(block["is_blocked"], [0, 1]).all():
            raise UserError(f"{folder / FILE} is damaged: is_blocked must be 0 or 1.")
        total += len(block)
        kept.append(block.append_column("draw", pa.array(random.rand(len(block)))))
        if rows is not None and total > rows:
            # The rows with the lowest draws so far, which do not depend on where the blocks end.
            table = pa.concat_tables(kept)
            kept = [table.take(np.sort(np.argsort(table["draw"].to_numpy())[:rows]))]
    ads = pa.concat_tables(kept).to_pandas()
    X, sampled = ads[list(FEATURES)].astype(FEATURES), len(ads) < total
    return Dataset(
        X=X,
        y=ads["is_blocked"].astype(int),
        metric=METRIC,
        copies=pd.util.hash_pandas_object(X, index=False),
        side=ads["is_proved"].to_frame("confirmed"),
        source="Avito Prohibited Content" + (f", sample of {len(X):,} from {total:,} rows" if sampled else ""),
        notes=(f"Took {len(X):,} of the {total:,} rows. avito:rows=none takes all.",) if sampled else (),
    )


def load_new(path: Path) -> tuple[pd.DataFrame, pd.DataFrame, None]:
    """The ids and features of the ads to score, as in `avito_test.tsv`."""
    ads = pa.concat_tables(_blocks(path, [])).to_pandas()
    return ads[["itemid"]], ads[list(FEATURES)].astype(FEATURES), None


def _blocks(path: Path, outcomes: list[str]) -> Iterator[pa.Table]:
    kinds = {"itemid": "string", **FEATURES, **dict.fromkeys(outcomes, "float64")}
    types = {name: pa.float64() if kind == "float64" else pa.large_string() for name, kind in kinds.items()}
    # Only an empty cell is unknown: an ad may well be titled "NA".
    convert = csv.ConvertOptions(
        column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
    )
    parse, empty = csv.ParseOptions(delimiter="\t", newlines_in_values=True), True
    try:
        with csv.open_csv(path, csv.ReadOptions(block_size=BLOCK_BYTES), parse, convert) as reader:
            for batch in reader:
                empty &= not len(batch)
                yield pa.Table.from_batches([batch])
    except pa.ArrowException as error:
        raise UserError(f"{path} is not in the contest's layout. Unpack it again. ({str(error)[:150]})") from error
    if empty:
        raise UserError(f"No rows were read from {path}.")
