"""Metrics and statistics, as pure functions."""

#: Each metric's column in `scores.csv`, and its name in a table.
METRICS = {
    "kappa": "kappa",
    "kappa_argmax": "kappa_argmax",
    "auc": "AUC",
    "map": "MAP",
    "logloss": "log loss",
    "ap_at_k": "AP@K",
}


def direction(metric: str) -> int:
    """1 where higher is better, and -1 where lower is."""
    return -1 if metric == "logloss" else 1


def allowed_seconds(budget: float) -> float:
    """The longest fit that counts as inside its budget."""
    return max(1.05 * budget, budget + 3)
