"""A simulation of ctr: long-tailed ids, in displays of 2 to 12 ads with one click each."""

import numpy as np
import pandas as pd

from harness import Dataset

ADS, CAMPAIGNS, ADVERTISERS, PAGES, WEBSITES, TOPICS = 2000, 400, 100, 600, 60, 8
DISPLAY_SIZES = {2: 0.12, 3: 0.13, 4: 0.25, 5: 0.1, 6: 0.21, 7: 0.04, 8: 0.06, 9: 0.04, 10: 0.04, 12: 0.01}


def load(displays: int = 3000, seed: int = 0) -> Dataset:
    random = np.random.RandomState(seed)

    def long_tail(levels: int, size: int, replace: bool = True) -> np.ndarray:
        weights = 1 / np.arange(3, levels + 3)
        return random.choice(levels, size, replace, weights / weights.sum())

    sizes = random.choice(list(DISPLAY_SIZES), displays, p=list(DISPLAY_SIZES.values()))
    display = np.repeat(np.arange(displays), sizes)
    ad = np.concatenate([long_tail(ADS, size, replace=False) for size in sizes])
    campaign = long_tail(CAMPAIGNS, ADS)[ad]
    advertiser = long_tail(ADVERTISERS, CAMPAIGNS)[campaign]
    page = long_tail(PAGES, displays)[display]
    topic = random.randint(TOPICS, size=PAGES)[page]
    item = {"ad": ad, "campaign": campaign, "advertiser": advertiser}
    context = {
        "user": random.randint(4 * displays, size=displays)[display],
        "page": page,
        "website": long_tail(WEBSITES, PAGES)[page],
        "topic": topic,
        "device": long_tail(3, displays)[display],
        "day_segment": random.randint(4, size=displays)[display],
    }

    appeal = np.exp(
        random.normal(0, 0.4, ADS)[ad]
        + random.normal(0, 0.5, CAMPAIGNS)[campaign]
        + random.normal(0, 0.5, ADVERTISERS)[advertiser]
        + random.normal(0, 0.3, (ADVERTISERS, TOPICS))[advertiser, topic]
    )
    truth = appeal / np.bincount(display, appeal)[display]
    # Exponential clocks: each ad's rings first with the probability `truth`.
    clock = pd.Series(random.exponential(1 / appeal))
    return Dataset(
        X=pd.DataFrame(item | context).astype("category"),
        y=(clock == clock.groupby(display).transform("min")).astype(int),
        metric="map",
        lists=display,
        roles=dict.fromkeys(item, "item") | dict.fromkeys(context, "context"),
        truth=truth,
        source="Simulated",
    )
