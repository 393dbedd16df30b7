"""Writes a seeded click log of any size in the six files of the DataDays layout.

python benchmarks/click_log.py FOLDER ROWS
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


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


if __name__ == "__main__":
    write(Path(sys.argv[1]), int(sys.argv[2]))
