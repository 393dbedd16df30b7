"""Brings the files of earlier results formats up to the current one, as they are read."""

from typing import Any

import pandas as pd

from harness import plugins


def info_from_format_1(info: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not record which adapters came with the harness, their builds, or what a run used."""
    shipped = {path.stem.replace("_", "-") for path in plugins.shipped_adapters()}
    adapters = {
        name: adapter | {"shipped": name.partition(":")[0].partition("==")[0] in shipped, "builds": {}}
        for name, adapter in info["adapters"].items()
    }
    provenance = {key: entry | {"variables": {}} for key, entry in info["provenance"].items()}
    return info | {"format": 2, "used": None, "data": [], "loaders": [], "adapters": adapters, "provenance": provenance}


def scores_from_format_1(scores: pd.DataFrame) -> pd.DataFrame:
    """Format 1 marked no job as disturbed, but did record the share of its cores that a job lost."""
    if "disturbed" in scores or not {"job", "others_cpu", "fit_seconds", "budget", "status"} <= set(scores):
        return scores
    timed = (scores["status"] == "ok") & (scores["fit_seconds"] >= (scores["budget"] / 2).clip(lower=2))
    crowded = timed & (scores["others_cpu"] > 0.2)
    scores.insert(
        scores.columns.get_loc("job"), "disturbed", crowded.map({True: "other programs on its cores", False: ""})
    )
    return scores
