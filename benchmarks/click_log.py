"""Writes a seeded click log of any size in the six files of the DataDays layout, or in five of Outbrain's.

python benchmarks/click_log.py FOLDER ROWS [outbrain]
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

OUTBRAIN_ROWS = 87_000_000
_CHUNK = 500_000


def write(folder: Path, rows: int) -> None:
    """Ids have long tails. A click depends on the ad, on its advertiser, and on the advertiser's fit to the device."""
    random = np.random.RandomState(0)
    sizes = random.randint(2, 9, rows // 5)
    displays, display = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
    ads, pages = max(100, rows // 30), max(100, rows // 25)

    def tailed(levels: int, count: int) -> np.ndarray:
        return (levels * random.rand(count) ** 3).astype(int)

    ad, campaign, device = tailed(ads, len(display)), tailed(ads // 8, ads), tailed(3, displays)
    advertiser = campaign // 6
    fit = random.normal(0, 0.4, (advertiser.max() + 1, 3)) + random.normal(0, 0.6, (advertiser.max() + 1, 1))
    appeal = random.normal(0, 0.5, ads)[ad] + fit[advertiser[ad], device[display]] + random.gumbel(size=len(ad))
    clicks = pd.DataFrame({"displayId": display, "adId": ad})
    website = tailed(pages // 20, pages)
    tables = {
        "click_train": clicks.assign(clicked=(appeal == pd.Series(appeal).groupby(display).transform("max")) * 1),
        "click_test": clicks[:1000],
        "ad": {"adId": range(ads), "campaignId": campaign, "advertiserId": advertiser},
        "event": {
            "displayId": range(displays),
            "timestamp": np.sort(random.randint(0, 14 * 86_400_000, displays)),
            "pageId": tailed(pages, displays),
            "widgetId": tailed(1000, displays),
            "userId": random.randint(0, 2 * displays, displays),
            "device": device,
            "OS": tailed(6, displays),
            "browser": tailed(30, displays),
        },
        "page": {"pageId": range(pages), "website": website, "publisher": website // 4},
        "page_topic": {
            "pageId": np.repeat(np.arange(pages), 4),
            "topicId": tailed(300, 4 * pages),
            "confidence": random.rand(4 * pages).round(4),
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)


def write_outbrain(folder: Path, rows: int = OUTBRAIN_ROWS) -> None:
    """Every table has its real size, scaled by `rows`, and its real spellings. Clicks fall at random."""
    random = np.random.default_rng(0)
    real = (16_900_000, 23_000_000, 560_000, 3_000_000, 11_300_000)
    displays, events, ads, pages, topics = (max(1, size * rows // OUTBRAIN_ROWS) for size in real)
    regions = [f"{country}>{region:02}" for country in ("GB", "CA", "AU", "IN") for region in range(1, 100)]
    markets = [f"US>{state}>{market}" for state in ("CA", "TX", "NY", "FL", "SC") for market in range(500, 882)]
    locations, platforms = pa.array(["US", *markets, *regions, None]), pa.array(["2", "1", "3", "\\N"])

    def tailed(levels: int, count: int) -> np.ndarray:
        return 1 + (levels * random.random(count) ** 3).astype(int)

    def clicks(display: np.ndarray) -> dict[str, Any]:
        sizes = 2 + random.binomial(10, 0.315, len(display))
        clicked = np.zeros(sizes.sum(), np.int8)
        clicked[sizes.cumsum() - 1 - random.integers(sizes)] = 1
        return {"display_id": display.repeat(sizes), "ad_id": tailed(ads, len(clicked)), "clicked": clicked}

    def promoted(ad: np.ndarray) -> dict[str, Any]:
        page, campaign = random.integers(pages, size=len(ad)) + 1, tailed(35_000, len(ad))
        return {"ad_id": ad, "document_id": page, "campaign_id": campaign, "advertiser_id": campaign // 8 + 1}

    def event(display: np.ndarray) -> dict[str, Any]:
        count = len(display)
        # As in the real log, most users come once. An odd factor spreads their numbers over 14 hexadecimal digits.
        users = random.integers(3 * events, size=count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        digits = np.frombuffer(users.astype(">u8").tobytes().hex().encode(), "S2,S14")["f1"]
        return {
            "display_id": display,
            "uuid": pa.array(digits).cast(pa.string()),
            "document_id": tailed(pages, count),
            "timestamp": display * (15 * 86_400_000) // events,
            "platform": platforms.take(random.choice(4, count, p=[0.43, 0.42, 0.149999, 0.000001])),
            "geo_location": locations.take(tailed(len(locations), count) - 1),
        }

    def meta(page: np.ndarray) -> dict[str, Any]:
        source, unknown = tailed(14_000, len(page)), random.random(len(page))
        hours = np.datetime64("2016-06-28", "s") - 3600 * tailed(50_000, len(page))
        return {
            "document_id": page,
            "source_id": source,
            "publisher_id": pa.array(source // 11 + 1, mask=unknown < 0.02),
            "publish_time": pa.array(hours, mask=unknown < 0.3),
        }

    def topic(row: np.ndarray) -> dict[str, Any]:
        page, level = 1 + (row - 1) * pages // topics, random.uniform(0.008, 0.3, len(row)).round(16)
        return {"document_id": page, "topic_id": tailed(300, len(row)) - 1, "confidence_level": level}

    folder.mkdir(parents=True, exist_ok=True)
    _write_in_chunks(folder / "clicks_train.csv", displays, clicks)
    _write_in_chunks(folder / "promoted_content.csv", ads, promoted)
    _write_in_chunks(folder / "events.csv", events, event)
    _write_in_chunks(folder / "documents_meta.csv", pages, meta)
    _write_in_chunks(folder / "documents_topics.csv", topics, topic)


def _write_in_chunks(path: Path, count: int, columns: Callable[[np.ndarray], dict[str, Any]]) -> None:
    """Writes the columns that belong to the numbers 1 to `count`, without quotes."""
    with path.open("wb") as file:
        for first in range(1, count + 1, _CHUNK):
            table = pa.table(columns(np.arange(first, min(first + _CHUNK, count + 1))))
            if first == 1:
                file.write(f"{','.join(table.column_names)}\n".encode())
            csv.write_csv(table, file, csv.WriteOptions(include_header=False, batch_size=2**14, quoting_style="none"))


if __name__ == "__main__":
    (write_outbrain if sys.argv[3:] == ["outbrain"] else write)(Path(sys.argv[1]), int(sys.argv[2]))
