"""Brings the files of earlier results formats up to the current one, as they are read.

The figures here say what a released harness did. They stay as they are when today's code changes.
"""

from typing import Any

from harness import plugins
from harness.results.store.schema import JobRow

COLUMNS_SINCE_FORMAT_2 = ("disturbed", "ignored_weights", "jackknife")
_FORMAT_1_METRICS = {
    "kappa": "kappa",
    "kappa_argmax": "kappa_argmax",
    "auc": "AUC",
    "map": "MAP",
    "logloss": "log loss",
    "ap_at_k": "AP@K",
}
_FORMAT_1_KAPPA = (
    "With two classes, kappa calls the top k test rows positive: k is the training rows' positive share of them."
)


def info_from_format_1(info: dict[str, Any]) -> dict[str, Any]:
    """Adds what format 1 did not record: the metrics, adapters' builds, which were shipped, and what a run used."""
    shipped = {path.stem.replace("_", "-") for path in plugins.shipped_adapters()}
    for name, adapter in info["adapters"].items():
        adapter |= {"shipped": name.partition(":")[0].partition("==")[0] in shipped, "builds": {}}
    for entry in info["provenance"].values():
        entry["variables"] = {}
    for dataset in info["datasets"].values():
        binary = len(dataset["classes"]) == 2
        metrics = {
            name: {
                "label": label,
                "direction": -1 if name == "logloss" else 1,
                "definition": "ap_at_k:most=32500,share=0.0481" if name == "ap_at_k" else name,
                "stepped": name.startswith("kappa"),
                "shown": name in ("kappa", "auc", "map", dataset["metric"]),
                "rule": _FORMAT_1_KAPPA if name == "kappa" else "",
            }
            for name, label in _FORMAT_1_METRICS.items()
            if binary or name != "ap_at_k" or name == dataset["metric"]
        }
        dataset |= {"task": "binary" if binary else "multiclass", "metrics": metrics}
    return info | {"format": 2, "used": None, "data": [], "loaders": []}


def mark_crowded_in_format_1(job: JobRow) -> None:
    """Marks a job as disturbed if it lost too much of its cores. Format 1 recorded that share, but no such mark."""
    if job.ok and job.fit_seconds >= max(2, job.budget / 2) and job.others_cpu > 0.2:
        job.disturbed = "other programs on its cores"
