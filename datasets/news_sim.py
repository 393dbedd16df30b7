"""A simulation of news: skewed, correlated columns with a weak, non-linear signal."""

import numpy as np
import pandas as pd

from harness import Dataset


def load(rows: int = 5000, seed: int = 0) -> Dataset:
    random = np.random.RandomState(seed)
    hidden = random.normal(size=(rows, 10))
    # Three readings of each hidden trait, as the real data has minima, means and maxima.
    z = 0.8 * np.repeat(hidden, 3, axis=1) + 0.6 * random.normal(size=(rows, 30))
    topics = random.dirichlet(np.full(5, 0.3), rows)
    channel, weekday = random.randint(6, size=rows), random.randint(7, size=rows)
    columns = {
        **{f"count_{i}": np.exp(3 + 1.2 * z[:, i]) for i in range(15)},
        **{f"rate_{i}": 1 / (1 + np.exp(-z[:, 15 + i])) for i in range(15)},
        **{f"noise_{i}": random.poisson(1 + i, rows) for i in range(9)},
        **{f"topic_{i}": topics[:, i] for i in range(5)},
        **{f"channel_{i}": channel == i for i in range(6)},
        **{f"weekday_{i}": weekday == i for i in range(7)},
        "weekend": weekday >= 5,
    }
    log_odds = (
        -2.05
        + 0.7 * np.tanh(1.5 * z[:, 0])
        + 0.5 * (z[:, 3] > 0.5)
        + 0.3 * z[:, 6] * z[:, 15]
        + 0.3 * np.abs(z[:, 18])
        + 0.2 * z[:, 21]
        - 0.7 * topics[:, 0]
        + np.array([0.4, -0.3, 0, 0.2, -0.4, 0.1])[channel]
        + 0.4 * (weekday >= 5)
    )
    truth = 1 / (1 + np.exp(-log_odds))
    y = (random.rand(rows) < truth).astype(int)
    return Dataset(pd.DataFrame(columns), y, metric="auc", copies=np.arange(rows), truth=truth, source="Simulated")
