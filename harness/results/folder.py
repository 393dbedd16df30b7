"""A run's committed files: `run.json` and `scores.csv`."""

import contextlib
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from harness import files
from harness.errors import UserError
from harness.results import formats, migrations
from harness.text import command

FORMAT = 2
RESULTS = Path("results")
FAILURES = ("timeout", "memory", "error", "invalid")
#: The status of a job that was disturbed and has no score. One that has a score is "ok", with `disturbed` filled in.
DISTURBED = "disturbed"
#: In the `job` column where nothing was run or kept.
NO_JOB = "none"
#: What names a job within a run.
KEY = ["dataset", "adapter", "budget", "repeat"]
COLUMNS: dict[str, type] = {
    "dataset": str,
    "adapter": str,
    "budget": float,
    "repeat": int,
    "status": str,
    **dict.fromkeys(("kappa", "kappa_argmax", "auc", "map", "logloss"), float),
    "fit_seconds": float,
    "predict_seconds": float,
    "peak_memory_mb": float,
    "message": str,
    "ap_at_k": float,
    "startup_seconds": float,
    "others_cpu": float,
    "reused": bool,
    "earlier_failures": str,
    "model": str,
    "missing": str,
    "provenance": str,
    "disturbed": str,
    "job": str,
}
#: The keys that each part of `run.json` must have.
_SHAPE = {
    "run": "started command commit dirty code used data loaders scoring",
    "settings": "budget grace repeats seed test_size split cores memory_mb fresh",
    "datasets": "source rows columns classes metric simulated labels features warnings splits",
    "splits": "fingerprint train test kappa_step constant",
    "adapters": "parameters source package shipped builds",
    "provenance": "python processor java packages files variables pinned",
}


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    #: The content of `run.json`.
    info: dict[str, Any]
    #: One row per job.
    scores: pd.DataFrame

    @classmethod
    def load(cls, folder: Path | str) -> "Run":
        folder = Path(folder)
        if not (folder / "run.json").is_file():
            raise UserError(f"{folder} is not a run's folder: it has no run.json. {describe_runs()}")
        info = read_info(folder)
        return cls(folder, info, _read_scores(folder / "scores.csv", info))

    def leaderboard(self, format: str = "markdown") -> str:
        """As "markdown", "csv", "json" or "latex"."""
        from harness.results import leaderboard

        return leaderboard.render(self, format)

    def save(self) -> None:
        # In this order, a kill between two files leaves no row that run.json cannot explain.
        files.write(self.folder / "run.json", json.dumps(self.info, indent=1, ensure_ascii=False) + "\n")
        scores = self.scores.assign(budget=[int(one) if one % 1 == 0 else one for one in self.scores["budget"]])
        files.write(self.folder / "scores.csv", formats.to_csv(scores))
        files.write(self.folder / "leaderboard.md", self.leaderboard())

    @property
    def planned(self) -> int:
        settings = self.info["settings"]
        return int(
            len(self.info["datasets"]) * len(self.info["adapters"]) * len(settings["budget"]) * settings["repeats"]
        )


def table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Rows in the columns, types and order of `scores.csv`."""
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS).sort_values(KEY, ignore_index=True)


def read_info(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        info: dict[str, Any] = json.loads(path.read_bytes())
        if info["format"] > FORMAT:
            raise UserError(
                f"{path} has results format {info['format']}, and this harness reads up to {FORMAT}. "
                "Upgrade the harness."
            )
        if info["format"] == 1:
            info = migrations.info_from_format_1(info)
        entries = {name: info[name].values() for name in ("datasets", "adapters", "provenance")}
        entries["splits"] = [split for dataset in entries["datasets"] for split in dataset["splits"]]
        entries |= {"run": [info], "settings": [info["settings"]]}
        for name, keys in _SHAPE.items():
            if lacking := [key for entry in entries[name] for key in keys.split() if key not in entry]:
                raise KeyError(lacking[0])
    except KeyError as error:
        raise _damaged(path, f"it lacks {error}") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise _damaged(path, str(error)) from None
    return info


def runs(root: Path = RESULTS) -> list[Path]:
    return sorted(path.parent for path in root.glob("*/run.json"))


def describe_runs() -> str:
    found = runs()
    return f"Runs here: {', '.join(map(str, found))}." if found else "There is no run under results/ here."


def latest() -> Path:
    if not (found := runs()):
        raise UserError(f"{describe_runs()} Make one with `{command('run')}`, or name its folder.")
    return max(found, key=last_used)


def mark_used(folder: Path) -> None:
    """Makes it the latest run, unless it has no jobs, as in a fresh clone."""
    if (folder / "jobs").is_dir():
        (folder / "jobs" / ".last-used").write_text(repr(time.time()))


def last_used(folder: Path) -> tuple[float, str]:
    """Orders runs by the last command that used them here, and else by their start."""
    with contextlib.suppress(OSError, ValueError):
        return float((folder / "jobs" / ".last-used").read_text()), ""
    return 0, read_info(folder)["started"]


def _read_scores(path: Path, info: dict[str, Any]) -> pd.DataFrame:
    blanks = {name: [""] for name, kind in COLUMNS.items() if kind is float}
    try:
        scores = pd.read_csv(path, dtype=COLUMNS, keep_default_na=False, na_values=blanks, float_precision="round_trip")
    except (OSError, ValueError) as error:
        raise _damaged(path, str(error).strip()) from None
    scores = migrations.scores_from_format_1(scores)
    if lacking := [name for name in COLUMNS if name not in scores]:
        raise _damaged(path, f"it lacks the column {lacking[0]}")
    for name in (name for name, kind in COLUMNS.items() if kind is str):
        scores[name] = formats.unguard(scores[name])

    faults = {
        "an unknown status": ~scores["status"].isin(("ok", "skipped", DISTURBED, *FAILURES)),
        "no score": (scores["status"] == "ok") & scores["logloss"].isna(),
        "no job": scores["job"] == "",
        "a job that an earlier row has too": scores.duplicated(KEY),
        "a job that run.json does not know": ~(
            scores["dataset"].isin(info["datasets"])
            & scores["adapter"].isin(info["adapters"])
            & scores["budget"].isin(info["settings"]["budget"])
            & scores["repeat"].isin(range(info["settings"]["repeats"]))
            & scores["provenance"].isin(["", *info["provenance"]])
        ),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise _damaged(path, f"row {rows.argmax() + 2} has {fault}")
    return scores


def _damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path} is damaged: {cause}. Restore it from git, or delete it and repeat the run's command.")
