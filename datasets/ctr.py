"""Which ad of a display gets the click? The DataDays 2020 or Outbrain click log."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness import Dataset, UserError
from harness.data import Unavailable
from harness.tables.writing import to_csv


@dataclass(frozen=True)
class Table:
    file: str
    #: Our name for a column, to the file's. The first one is the key.
    columns: dict[str, str]


@dataclass(frozen=True)
class Layout:
    source: str
    clicks: Table
    #: In the order of the joins.
    joined: tuple[Table, ...]


LAYOUTS = (
    Layout(
        "DataDays 2020",
        Table("click_train.csv", {"display": "displayId", "ad": "adId", "clicked": "clicked"}),
        (
            Table("ad.csv", {"ad": "adId", "campaign": "campaignId", "advertiser": "advertiserId"}),
            Table(
                "event.csv",
                {"display": "displayId", "day_segment": "timestamp", "page": "pageId", "widget": "widgetId"}
                | {"user": "userId", "device": "device", "os": "OS", "browser": "browser"},
            ),
            Table("page.csv", {"page": "pageId", "website": "website", "publisher": "publisher"}),
            Table("page_topic.csv", {"page": "pageId", "topic": "topicId", "confidence": "confidence"}),
        ),
    ),
    Layout(
        "Outbrain Click Prediction",
        Table("clicks_train.csv", {"display": "display_id", "ad": "ad_id", "clicked": "clicked"}),
        (
            Table(
                "promoted_content.csv",
                {
                    "ad": "ad_id",
                    "landing_page": "document_id",
                    "campaign": "campaign_id",
                    "advertiser": "advertiser_id",
                },
            ),
            Table(
                "events.csv",
                {"display": "display_id", "day_segment": "timestamp", "page": "document_id", "user": "uuid"}
                | {"device": "platform", "location": "geo_location"},
            ),
            Table("documents_meta.csv", {"page": "document_id", "website": "source_id", "publisher": "publisher_id"}),
            Table(
                "documents_topics.csv", {"page": "document_id", "topic": "topic_id", "confidence": "confidence_level"}
            ),
        ),
    ),
)
ITEM_COLUMNS = {"ad", "landing_page", "campaign", "advertiser"}
CONTEST_ROWS = {"DataDays 2020": 3_642_244, "Outbrain Click Prediction": 87_000_000}
HOUR_MS = 3_600_000


def missing(folder: Path) -> str | None:
    if any((folder / layout.clicks.file).is_file() for layout in LAYOUTS):
        return None
    return (
        "Needs clicks_train.csv from https://www.kaggle.com/c/outbrain-click-prediction (with a login) or "
        f"click_train.csv from DataDays 2020: unpack it, and the contest's other tables, into {folder}."
    )


def load(folder: Path, rows: int | None = 1_000_000, seed: int = 0) -> Dataset:
    """Takes whole displays that add up to about `rows` rows, or all of them with `rows=none`."""
    if rows is not None and rows < 1:
        raise UserError("rows must be positive, or none for all rows.")
    layout = _layout(folder)
    path = folder / layout.clicks.file
    with _database() as database:
        _open(database, path, layout.clicks.columns)
        total = database.sql("SELECT count(*) FROM file").fetchall()[0][0]
        query, parameters = "FROM file", []
        if rows is not None and rows < total:
            # Unlike DuckDB's own hash and sampling, MD5 picks the same displays in every release, on any threads.
            query += " WHERE display IS NULL OR left(md5(? || display), 8) < ?"
            parameters = [f"{seed}:", f"{2**32 * rows // total:08x}"]
        X = _fetch(database.sql(query, params=parameters))
        _require_filled(X, path)
        clicked = X.pop("clicked")
        if strange := set(clicked.cat.categories) - {"0", "1"}:
            raise UserError(f"{path} is damaged: clicked must be 0 or 1, not {min(strange)!r}.")
        notes = _join(database, X, folder, layout)

    source = layout.source
    if len(X) < total:
        source += f", sample of {len(X):,} from {total:,} rows"
        notes.append(f"Took whole displays with {len(X):,} of the {total:,} rows. ctr:rows=none takes all.")
    elif total < CONTEST_ROWS[source]:
        source += f", sample of {total:,} rows"
    displays = X.pop("display").cat.codes
    roles = {name: "item" if name in ITEM_COLUMNS else "context" for name in X}
    return Dataset(X, clicked, metric="map", lists=displays, roles=roles, source=source, notes=tuple(notes))


def load_new(folder: Path, path: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """The ids, features and displays of the ads to rank."""
    layout = _layout(folder)
    names = {name: layout.clicks.columns[name] for name in ("display", "ad")}
    with _database() as database:
        _open(database, path, names)
        X = _fetch(database.sql("FROM file"))
        _require_filled(X, path)
        ids = X.rename(columns=names)
        _join(database, X, folder, layout)
    displays = X.pop("display")
    return ids, X, displays


def submission(table: pd.DataFrame) -> str:
    """DataDays takes each ad's rank, with no header. Outbrain takes each display's ads, the likeliest first."""
    if "displayId" in table:
        return to_csv(table[["displayId", "adId", "rank"]], header=False)
    ads = table.sort_values("rank", kind="stable").groupby("display_id", sort=False)["ad_id"].agg(" ".join)
    return to_csv(ads.reindex(table["display_id"].unique()).rename_axis("display_id").reset_index())


def _layout(folder: Path) -> Layout:
    present = [layout for layout in LAYOUTS if (folder / layout.clicks.file).is_file()]
    if not present:
        raise Unavailable(missing(folder))
    if len(present) > 1:
        raise UserError(f"{folder} holds both click_train.csv and clicks_train.csv. Keep one contest's files there.")
    return present[0]


@contextmanager
def _database() -> Iterator[duckdb.DuckDBPyConnection]:
    with tempfile.TemporaryDirectory() as spill:
        settings = {"autoinstall_known_extensions": False, "memory_limit": "700MB", "temp_directory": spill}
        # Each thread holds read buffers, which on a large machine would not fit in the limit.
        with duckdb.connect(config={**settings, "threads": min(4, pa.cpu_count())}) as database:  # type: ignore[dict-item]
            database.execute("SET enable_progress_bar = false")
            # A join then holds its right side, the wanted keys, in memory, and streams the file of unknown size.
            database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
            try:
                yield database
            except duckdb.Error as error:
                lines = [line.strip() for line in str(error).split("Possible")[0].splitlines() if line.strip()]
                files = [line.strip() for line in str(error).splitlines() if line.strip().startswith("file =")]
                raise UserError(f"A table of the click log cannot be read: {' '.join(lines[:4] + files)}") from error


def _open(database: duckdb.DuckDBPyConnection, path: Path, columns: dict[str, str]) -> None:
    """Makes the view `file`, with our column names. Ids stay text."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = [name.strip().strip('"') for name in file.readline().split(",")]
    if absent := [name for name in columns.values() if name not in header]:
        raise UserError(f"{path} lacks the column {absent[0]!r}. Its first line must name {list(columns.values())}.")
    # With the layout given, a ragged line is an error. A sniffer might skip all the lines above it.
    table = database.read_csv(
        glob.escape(str(path)),
        header=True,
        auto_detect=False,
        sep=",",
        columns={f"c{i}": "VARCHAR" for i in range(len(header))},
        na_values=["", "\\N"],
    )
    table.select(", ".join(f'c{header.index(name)} AS "{ours}"' for ours, name in columns.items())).create_view("file")


def _fetch(result: duckdb.DuckDBPyRelation) -> pd.DataFrame:
    """As categories, with no Python string per row."""
    table = result.to_arrow_table()
    columns = {}
    for name in table.column_names:
        values = pc.unique(table[name]).drop_null().sort()
        codes = pc.index_in(table[name], values).fill_null(-1).to_numpy()
        columns[name] = pd.Categorical.from_codes(codes, pd.Index(values.to_numpy(zero_copy_only=False), dtype=object))
    return pd.DataFrame(columns)


def _require_filled(clicks: pd.DataFrame, path: Path) -> None:
    if clicks.empty:
        raise UserError(f"No rows were read from {path}.")
    if clicks.isna().any(axis=None):
        raise UserError(f"{path} is damaged: it has empty cells.")


def _join(database: duckdb.DuckDBPyConnection, X: pd.DataFrame, folder: Path, layout: Layout) -> list[str]:
    """Adds columns to `X` by looking each row's key up, which can neither add rows nor reorder them. Returns notes."""
    notes, absent = [], []
    for table in layout.joined:
        key = next(iter(table.columns))
        if not (folder / table.file).is_file():
            absent.append(table.file)
            continue
        if key not in X:
            notes.append(f"{table.file} is not used, since the table of displays is absent.")
            continue
        _open(database, folder / table.file, table.columns)
        found = _lookup(database, table, X[key].cat.categories)
        places = np.full(len(X[key].cat.categories) + 1, -1, dtype=np.int32)
        places[found.pop("place").astype(int)] = np.arange(len(found))
        places = places[X[key].cat.codes]
        if repeated := int(found.pop("repeated").eq("true").sum()):
            notes.append(f"{table.file} repeats {repeated:,} of its keys. One row of each is used.")
        if unmatched := int((places < 0).sum()):
            if unmatched == len(X) and key != "page":
                raise UserError(f"No {table.columns[key]} of the clicks is in {folder / table.file}.")
            notes.append(f"{unmatched:,} rows have no entry in {table.file}.")
        for name, column in found.items():
            X[name] = column.array.take(places, allow_fill=True)
    return [f"Absent, so not joined: {', '.join(absent)}.", *notes] if absent else notes


def _lookup(database: duckdb.DuckDBPyConnection, table: Table, keys: pd.Index) -> pd.DataFrame:
    """At most one row per key, with the key's place in `keys`."""
    key, *names = table.columns
    database.register("wanted", pa.table({"key": pa.array(keys, pa.string()), "place": np.arange(len(keys))}))
    values = {name: f'"{name}"' for name in names if name != "confidence"}
    order, repeated = ", ".join(f'file."{name}"' for name in values), "count(*) OVER (PARTITION BY place) > 1"
    if "confidence" in names:
        order, repeated = f"confidence::DOUBLE DESC NULLS LAST, {order}", "false"
    if "day_segment" in names:
        # From the whole file's first timestamp, so that a sample and the rows to rank share one clock.
        elapsed = "day_segment::BIGINT - (SELECT min(day_segment::BIGINT) FROM file)"
        values["day_segment"] = f"(({elapsed}) // {HOUR_MS} % 24 // 6)::VARCHAR"
    selected = ", ".join(f'{value} AS "{name}"' for name, value in values.items())
    return _fetch(
        database.sql(
            f"""SELECT place, ({repeated})::VARCHAR AS repeated, {selected}
            FROM file JOIN wanted ON file."{key}" = wanted.key
            QUALIFY row_number() OVER (PARTITION BY place ORDER BY {order}) = 1"""
        )
    )
